// Encoding floats as quantised blocks.
#include <optional>

#include "common/types.h"
#include "plugins/cpu/passes/lines.h"
#include "plugins/cpu/passes/pass.h"

namespace tenon::cpu {
namespace {

class QuantizePass final : public Pass {
 public:
  QuantizePass(const sdk::Quantize& quantize, const Setup& setup)
      : source_(quantize.source, setup),
        result_(setup.storage(quantize.result)),
        type_(type_info(result_.type)),
        encode_(setup.target.encode.encoder(result_.type)) {
    if (quantize.importance) importance_.emplace(*quantize.importance, setup);
  }

  int64_t scratch_bytes() const override { return 0; }

  void resize(Symbols symbols) override {
    source_.resize(symbols);
    if (importance_) importance_->resize(symbols);
  }

  void run(const Context& context) const override {
    const int64_t per_row = source_.length() / type_.block_size;
    const Range all{0, source_.count() * per_row};
    const int64_t per_task = 4096 / type_.block_size;
    run_tasks(context, all.pieces(per_task), all.count * type_.block_size * 8,
              [&](int64_t task, int /*thread*/) {
                const Range piece = all.piece(task, per_task);
                for (int64_t block = piece.first; block < piece.end(); ++block) {
                  const auto in = [&](const ViewLines& view) {
                    return view.line<float>(context, block / per_row).data +
                           block % per_row * type_.block_size;
                  };
                  encode_(in(source_), importance_ ? in(*importance_) : nullptr,
                          context.address(result_) + block * type_.block_bytes);
                }
              });
  }

 private:
  ViewLines source_;
  std::optional<ViewLines> importance_;
  const sdk::Storage& result_;
  const TypeInfo& type_;
  EncodeKernels::Encode encode_;
};

}  // namespace

std::unique_ptr<Pass> make_pass(const sdk::Quantize& work, const Setup& setup) {
  return std::make_unique<QuantizePass>(work, setup);
}

}  // namespace tenon::cpu
