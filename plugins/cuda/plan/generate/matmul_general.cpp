// Products in separate steps: activations, then cuBLASLt or kernels/matmul/general.cuh, then the
// epilogue. A step that would only copy is left out.
#include <utility>

#include "common/types.h"
#include "plugins/cuda/plan/generate/matmul.h"

namespace tenon::cuda {
namespace {

// Opening cuBLASLt takes longer than any product below this many multiplications.
constexpr int64_t least_blas_work = int64_t{1} << 22;

// A batch of matrices [rows, depth] as cuBLASLt can take it, with sizes still symbolic.
struct BlasOperand {
  sdk::StorageId storage;
  Size offset, pitch, batch_stride;
  bool along_depth;

  DenseProduct::Operand in(const Launcher& run) const {
    return {{storage, run(offset)}, run(pitch), run(batch_stride), along_depth};
  }
};

std::optional<BlasOperand> as_blas_operand(const Blueprint& blueprint, const sdk::View& view,
                                           const Shape& sizes) {
  const auto layout = sdk::reshaped(view.shape, view.layout, sizes);
  if (!layout) return std::nullopt;
  const auto at_least = [&](const Size& size, const Size& least) {
    return (size - least).smallest(blueprint.schedule.bounds) >= 0;
  };
  const Shape& strides = layout->strides;
  if (!at_least(strides[0], 0)) return std::nullopt;
  for (const size_t unit : {2, 1}) {
    const size_t other = 3 - unit;
    const Size pitch = sizes[other] == 1 ? sizes[unit] : strides[other];
    if ((strides[unit] == 1 || sizes[unit] == 1) && at_least(pitch, sizes[unit])) {
      return BlasOperand{view.storage, layout->offset, pitch, strides[0], unit == 2};
    }
  }
  return std::nullopt;
}

std::optional<BlasOperand> blas_weights(const Blueprint& blueprint, const sdk::Matmul& matmul,
                                        const sdk::View& weight) {
  return as_blas_operand(blueprint, weight,
                         {product(matmul.batch), weight.shape.end()[-2], matmul.depth});
}

// An epilogue that cuBLASLt can do itself: store(scale * product + addend).
struct BlasEpilogue {
  sdk::Instruction store;
  float scale = 1;
  std::optional<sdk::Instruction> addend;
};

std::optional<BlasEpilogue> as_blas_epilogue(const Blueprint& blueprint,
                                             const sdk::Program& program, tn_type operand_type) {
  using Kind = sdk::Instruction::Kind;
  BlasEpilogue epilogue{program.code.back()};
  const tn_type type = epilogue.store.type;
  const auto is_plain = [&](const sdk::Instruction& access) {
    return access.args[0] == sdk::no_register &&
           blueprint.schedule.storages[access.storage].type == type &&
           sdk::is_contiguous(program.shape, access.layout);
  };
  if (!is_plain(epilogue.store) || (type != TN_F32 && type != operand_type)) return std::nullopt;

  // If the value is `op` of an instruction of this kind and something else, moves on to the latter.
  const sdk::Instruction* value = &program.code[epilogue.store.args[1]];
  const auto peel = [&](tn_op op, Kind kind) -> const sdk::Instruction* {
    for (size_t side = 0; side < 2 && value->op == op; ++side) {
      const sdk::Instruction* operand = &program.code[value->args[side]];
      if (operand->kind != kind) continue;
      value = &program.code[value->args[1 - side]];
      return operand;
    }
    return nullptr;
  };
  if (value->kind == Kind::cast && value->type == type) value = &program.code[value->args[0]];
  if (const sdk::Instruction* addend = peel(TN_OP_ADD, Kind::load)) epilogue.addend = *addend;
  if (const sdk::Instruction* scale = peel(TN_OP_MUL, Kind::number))
    epilogue.scale = static_cast<float>(scale->numbers[0]);
  // With a scale of 0, cuBLASLt would not compute the product, and so lose its NaNs.
  const bool fits = value->kind == Kind::product && !value->paired && epilogue.scale != 0 &&
                    (!epilogue.addend || is_plain(*epilogue.addend));
  return fits ? std::optional(epilogue) : std::nullopt;
}

class GeneralProduct {
 public:
  GeneralProduct(Blueprint& blueprint, const Product& product)
      : blueprint_(blueprint),
        product_(product),
        matmul_(product.matmul),
        blas_(suits_blas(blueprint, product)) {}

  std::vector<Step> steps() && {
    Scratch scratch(blueprint_);
    prepare_activations(scratch);
    if (blas_)
      workspace_ = scratch.name(scratch.take(blas_workspace_bytes), TN_U8, {blas_workspace_bytes});
    for (const sdk::Matmul::Section* section : product_.sections)
      add_section(*section, Scratch(blueprint_, scratch.taken()));
    return std::move(steps_);
  }

 private:
  void prepare_activations(Scratch& scratch) {
    const sdk::Program& program = matmul_.activation;
    const tn_type type = blas_ ? product_.dense_type : TN_F32;
    const Shape sizes{product(matmul_.batch), matmul_.rows, matmul_.depth};
    const sdk::Instruction& load = program.code[0];
    if (blas_ && program.code.size() == 1 && load.kind == sdk::Instruction::Kind::load &&
        blueprint_.schedule.storages[load.storage].type == type) {
      x_ = as_blas_operand(blueprint_, {load.storage, program.shape, load.layout}, sizes);
      if (x_) return;
    }

    const Size rows = product_.all_rows();
    const Size pitch =
        type == TN_F32 ? matmul_.depth : round_up(largest(blueprint_, matmul_.depth), 8);
    if (type == TN_F32) {
      // A stand-alone program may keep totals at the start of the scratch, so the rows go after
      // those.
      const sdk::StorageId rows_storage = scratch.name(0, TN_F32, {rows, pitch});
      sdk::Program storing = program;
      storing.code.push_back(
          {.kind = sdk::Instruction::Kind::store,
           .args = {sdk::no_register, static_cast<int>(program.code.size() - 1), sdk::no_register},
           .storage = rows_storage,
           .layout = sdk::Layout::contiguous(program.shape)});
      const int64_t others = std::exchange(blueprint_.scratch_bytes, 0);
      steps_.push_back(generate(blueprint_, storing));
      scratch.take(std::exchange(blueprint_.scratch_bytes, others));
      rows_at_ = scratch.take(rows * pitch * 4);
      blueprint_.schedule.storages[rows_storage].arena_offset += rows_at_;
      x_ = {rows_storage, 0, pitch, matmul_.rows * pitch, true};
      return;
    }
    rows_at_ = scratch.take(rows * pitch * 2);
    scales_at_ = scratch.take(rows * 4);
    scaled_ = type == TN_F16;
    const KernelId kernel =
        staging_kernel(blueprint_, matmul_, type, "RowMajorOrder", pitch.constant());
    steps_.emplace_back([=, rows_at = rows_at_, scales_at = scales_at_](Launcher& run) {
      run.launch(kernel, run(rows), {rows_at, scales_at, pitch.constant()});
    });
    x_ = {scratch.name(rows_at_, type, {rows, pitch}), 0, pitch, matmul_.rows * pitch, true};
  }

  void add_section(const sdk::Matmul::Section& section, Scratch scratch) {
    if (const auto epilogue =
            blas_ && !scaled_ ? as_blas_epilogue(blueprint_, section.epilogue, product_.dense_type)
                              : std::nullopt) {
      return add_blas_product(section.weights[0], *epilogue);
    }
    const Size points = product_.all_rows() * section.columns;
    std::vector<int64_t> places;
    for (const sdk::View& weight : section.weights) {
      places.push_back(scratch.take(points * 4));
      if (blas_) {
        add_blas_product(weight, {{.storage = scratch.name(places.back(), TN_F32, {points})}});
      } else {
        add_own_product(weight, places.back());
      }
    }
    constexpr int threads = 256;
    const int width = widest_span(section.epilogue, 4);
    Writer out(blueprint_, "matmul/general.cuh");
    write_program(out, "P", section.epilogue, width);
    const KernelId kernel = out.finish(
        {threads}, fmt::format("finish_products<P, {}, {}>(a);", section.pair_distance, scaled_));
    steps_.emplace_back([=, scales_at = scales_at_](Launcher& run) {
      run.launch(kernel, ceil_div(run(points), threads * width),
                 {places.front(), scales_at, places.back()});
    });
  }

  void add_blas_product(const sdk::View& weight, const BlasEpilogue& epilogue) {
    steps_.emplace_back([=, &matmul = matmul_, x = x_.value(),
                         weights = blas_weights(blueprint_, matmul_, weight).value(),
                         batch = product(matmul_.batch), columns = weight.shape.end()[-2],
                         workspace = workspace_](Launcher& run) {
      const auto place = [&](const sdk::Instruction& access) {
        return Place{access.storage, run(access.layout.offset)};
      };
      run.multiply({run(batch),
                    run(matmul.rows),
                    run(columns),
                    run(matmul.depth),
                    x.in(run),
                    weights.in(run),
                    place(epilogue.store),
                    {workspace},
                    matmul.tf32,
                    epilogue.scale,
                    epilogue.addend ? std::optional(place(*epilogue.addend)) : std::nullopt});
    });
  }

  void add_own_product(const sdk::View& weight, int64_t products_at) {
    const Size& columns = weight.shape.end()[-2];
    const Shape& strides = weight.layout.strides;
    Writer out(blueprint_, "matmul/general.cuh");
    out.line("struct W {{\n  static constexpr bool along_depth = {};", strides.end()[-2] != 1);
    out.line("  static TN_INLINE i64 rows(const Arguments& a) {{ return {}; }}",
             out.size(matmul_.rows));
    out.line("  static TN_INLINE i64 columns(const Arguments& a) {{ return {}; }}",
             out.size(columns));
    out.line("  static TN_INLINE i64 depth(const Arguments& a) {{ return {}; }}",
             out.size(matmul_.depth));
    out.line("  static TN_INLINE i64 offset(const Arguments& a, u32 batch) {{ {} }}",
             batch_offset(out, matmul_, weight));
    out.line(
        "  static TN_INLINE float element(const Arguments& a, i64 offset, i64 column, i64 depth) "
        "{{");
    out.line(
        "    float value;\n    {}::load<1, false>(&value, {}, offset + column * {} + depth * {}, "
        "i64(1));",
        out.element_type(weight.storage), out.pointer(weight.storage), out.size(strides.end()[-2]),
        out.size(strides.back()));
    out.line("    return value;\n  }}\n}};");
    const KernelId kernel = out.finish({256}, "multiply_general<W>(a);");
    steps_.emplace_back([=, &matmul = matmul_, batch = product(matmul_.batch),
                         rows_at = rows_at_](Launcher& run) {
      run.launch(kernel, run(batch) * ceil_div(run(matmul.rows), 64) * ceil_div(run(columns), 64),
                 {rows_at, products_at, run(matmul.depth)});
    });
  }

  Blueprint& blueprint_;
  const Product& product_;
  const sdk::Matmul& matmul_;
  bool blas_;
  std::vector<Step> steps_;
  std::optional<BlasOperand> x_;
  int64_t rows_at_ = 0;
  int64_t scales_at_ = 0;
  bool scaled_ = false;
  sdk::StorageId workspace_ = sdk::no_storage;
};

}  // namespace

bool suits_blas(const Blueprint& blueprint, const Product& product) {
  const sdk::Matmul& matmul = product.matmul;
  if (product.dense_type == 0 || matmul.experts ||
      (product.dense_type == TN_BF16 && blueprint.chip.capability < 80))
    return false;
  double work = 0;
  for (const sdk::Matmul::Section* section : product.sections) {
    for (const sdk::View& weight : section->weights) {
      if (!blas_weights(blueprint, matmul, weight)) return false;
      work += static_cast<double>(largest(blueprint, product.all_rows() * section->columns)) *
              static_cast<double>(largest(blueprint, matmul.depth));
    }
  }
  return work >= least_blas_work && blueprint.chip.has_blas();
}

Step multiply_generally(Blueprint& blueprint, const Product& product) {
  return [steps = GeneralProduct(blueprint, product).steps()](Launcher& run) {
    for (const Step& step : steps) step(run);
  };
}

}  // namespace tenon::cuda
