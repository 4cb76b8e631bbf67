// Products in separate steps: activations, then cuBLASLt or kernels/matmul/general.cuh, then the
// epilogue. A step that would only copy is left out.
#include "common/types.h"
#include "plugins/cuda/plan/generate/matmul_programs.h"
#include "plugins/cuda/plan/generate/memory_order.h"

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

// The activations, if cuBLASLt can read them where they are.
std::optional<BlasOperand> blas_activations(const Blueprint& blueprint, const sdk::Matmul& matmul) {
  const sdk::Program& program = matmul.activation;
  const sdk::Instruction& load = program.code[0];
  if (program.code.size() != 1 || !only_reads(program)) return std::nullopt;
  return as_blas_operand(blueprint, {load.storage, program.shape, load.layout},
                         {product(matmul.batch), matmul.rows, matmul.depth});
}

// cuBLASLt multiplies faster, but with few columns that does not pay for a copy of the activations,
// and a small product gains more from having its epilogue in the same kernel.
bool beats_blas(const Blueprint& blueprint, const Product& product) {
  const sdk::Matmul& matmul = product.matmul;
  const bool exact = product.dense_type == TN_F32 && !matmul.tf32;
  Size columns = 0;
  for (const sdk::Matmul::Section* section : product.sections) columns += section->columns;
  const double work = static_cast<double>(largest(blueprint, product.all_rows() * columns)) *
                      static_cast<double>(largest(blueprint, matmul.depth));
  if (exact && work < 0x1p31 && largest(blueprint, matmul.rows) >= 32) return true;
  return only_reads(matmul.activation) && !blas_activations(blueprint, matmul) &&
         (exact || (product.dense_type != TN_F32 &&
                    matmul.activation.code.back().type == product.dense_type)) &&
         largest(blueprint, columns) <= 512;
}

// Computes the activations into scratch, as F32, and returns where they are.
sdk::View stage_activations(Blueprint& blueprint, const sdk::Matmul& matmul, Scratch& scratch,
                            std::vector<Step>& steps) {
  const sdk::Program& program = matmul.activation;
  const Shape shape{program.rows(), matmul.depth};
  const sdk::StorageId rows = scratch.name(scratch.take(product(shape) * 4), TN_F32, shape);
  const sdk::View points{rows, program.shape, sdk::Layout::contiguous(program.shape)};
  steps.push_back(generate(blueprint, storing(blueprint, program, points), scratch));
  return {rows, shape, sdk::Layout::contiguous(shape)};
}

Step multiply_without_blas(Blueprint& blueprint, const Product& product) {
  const sdk::Matmul& matmul = product.matmul;
  Scratch scratch(blueprint);
  std::vector<Step> steps;
  const sdk::Program activation =
      only_reads(matmul.activation)
          ? matmul.activation
          : reading(blueprint, stage_activations(blueprint, matmul, scratch, steps));
  for (const sdk::Matmul::Section* section : product.sections)
    steps.push_back(multiply_programs(blueprint, matmul, activation, *section, scratch));
  return in_turn(std::move(steps));
}

class BlasProduct {
 public:
  BlasProduct(Blueprint& blueprint, const Product& product)
      : blueprint_(blueprint), product_(product), matmul_(product.matmul) {}

  Step step() && {
    Scratch scratch(blueprint_);
    prepare_activations(scratch);
    workspace_ = scratch.name(scratch.take(blas_workspace_bytes), TN_U8, {blas_workspace_bytes});
    for (const sdk::Matmul::Section* section : product_.sections) add_section(*section, scratch);
    return in_turn(std::move(steps_));
  }

 private:
  void prepare_activations(Scratch& scratch) {
    const tn_type type = product_.dense_type;
    x_ = blas_activations(blueprint_, matmul_);
    if (x_ && blueprint_.schedule.storages[x_->storage].type == type) return;
    if (type == TN_F32) {
      x_ = {stage_activations(blueprint_, matmul_, scratch, steps_).storage, 0, matmul_.depth,
            matmul_.rows * matmul_.depth, true};
      return;
    }
    const Size rows = product_.all_rows();
    const Size pitch = round_up(largest(blueprint_, matmul_.depth), 8);
    const int64_t rows_at = scratch.take(rows * pitch * 2);
    const int64_t scales_at = scratch.take(rows * 4);
    if (type == TN_F16) scales_at_ = scales_at;
    const KernelId kernel =
        staging_kernel(blueprint_, matmul_, type, "RowMajorOrder", pitch.constant());
    steps_.emplace_back([=](Launcher& run) {
      run.launch(kernel, run(rows), {rows_at, scales_at, pitch.constant()});
    });
    x_ = {scratch.name(rows_at, type, {rows, pitch}), 0, pitch, matmul_.rows * pitch, true};
  }

  void add_section(const sdk::Matmul::Section& section, Scratch scratch) {
    const auto epilogue = as_blas_epilogue(blueprint_, section.epilogue, product_.dense_type);
    if (epilogue && !scales_at_) return add_blas_product(section.weights[0], *epilogue);
    const Size points = product_.all_rows() * section.columns;
    StoredProducts products{.scales_at = scales_at_};
    for (const sdk::View& weight : section.weights) {
      const int64_t at = products.places.emplace_back(scratch.take(points * 4));
      add_blas_product(weight, {{.storage = scratch.name(at, TN_F32, {points})}});
    }
    steps_.push_back(finish_products(blueprint_, matmul_, section, products));
  }

  void add_blas_product(const sdk::View& weight, const BlasEpilogue& epilogue) {
    steps_.emplace_back([epilogue = epilogue, &matmul = matmul_, x = x_.value(),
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

  Blueprint& blueprint_;
  const Product& product_;
  const sdk::Matmul& matmul_;
  std::vector<Step> steps_;
  std::optional<BlasOperand> x_;
  std::optional<int64_t> scales_at_;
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
  if (beats_blas(blueprint, product) || !suits_blas(blueprint, product))
    return multiply_without_blas(blueprint, product);
  return BlasProduct(blueprint, product).step();
}

}  // namespace tenon::cuda
