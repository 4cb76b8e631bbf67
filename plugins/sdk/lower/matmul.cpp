// Matrix products.
#include <algorithm>
#include <numeric>

#include "common/types.h"
#include "plugins/sdk/lower/lowering.h"

namespace tenon::sdk {
namespace {

View transposed_matrices(const View& view) { return with_axis_last(view, view.shape.size() - 2); }

// Plugins multiply quantised weights only as they packed them; any others are decoded first.
View usable_weights(Lowering& in, const View& weights) {
  const Storage& storage = in.storage(weights);
  if (!is_quantized(storage.type)) return weights;
  const size_t batch_rank = weights.shape.size() - 2;
  const Size& columns = weights.shape[batch_rank];
  const Size& depth = weights.shape.back();
  const Shape& strides = weights.layout.strides;
  const auto whole = [&](const Size& step) { return step.divided_by(columns * depth).has_value(); };
  const bool packed = storage.role == Storage::Role::constant && storage.shape.size() >= 2 &&
                      storage.shape.back() == depth && storage.shape.end()[-2] == columns &&
                      strides.back() == 1 && (columns == 1 || strides[batch_rank] == depth) &&
                      whole(weights.layout.offset) &&
                      std::all_of(strides.begin(), strides.begin() + batch_rank, whole);
  return packed ? weights : in.copied(weights, TN_F32);
}

// How much a product gains from treating this operand as its weights.
int weight_rank(const Lowering& in, const View& view) {
  const Storage& storage = in.storage(view);
  return (is_quantized(storage.type) ? 4 : 0) + (storage.role == Storage::Role::constant ? 2 : 0) +
         (view.shape.end()[-2] != 1 ? 1 : 0);
}

}  // namespace

View add_matmul(Lowering& in, const PaddedView& activations, size_t depth_rank, const View& weights,
                const std::optional<Matmul::Experts>& experts) {
  const size_t batch_rank = weights.shape.size() - 2;
  const Shape& points = activations.view.shape;
  Shape shape(points.begin(), points.end() - depth_rank);
  Matmul matmul{.batch = Shape(shape.begin(), shape.begin() + batch_rank),
                .rows = product(std::span(shape).subspan(batch_rank)),
                .depth = weights.shape.back(),
                .experts = experts,
                .tf32 = in.integer(TN_ATTR_TF32) != 0};
  Matmul::Section section{weights.shape[batch_rank], {broadcast_to(weights, weights.shape)}};
  shape.push_back(section.columns);
  if (matmul.depth == 0) return in.filled(TN_F32, shape, 0);

  View& matrix = section.weights[0];
  Shape& strides = matrix.layout.strides;
  if (section.columns == 1) strides[batch_rank] = matmul.depth;
  if (matmul.depth == 1) strides.back() = 1;
  if (!experts &&
      std::count(strides.begin(), strides.begin() + batch_rank, 0) == std::ssize(matmul.batch)) {
    matmul.rows *= product(matmul.batch);
    matmul.batch.clear();
    strides.erase(strides.begin(), strides.begin() + batch_rank);
    matrix.shape = {section.columns, matmul.depth};
  }

  Builder activation = in.program(points);
  activation.load(activations);
  matmul.activation = activation.take();

  View result = in.temporary(TN_F32, shape);
  Builder epilogue = in.program(shape);
  epilogue.store(result, epilogue.matmul_result());
  section.epilogue = epilogue.take();
  matmul.sections.push_back(std::move(section));
  in.add(std::move(matmul));
  return result;
}

View lower_matmul(Lowering& in) {
  View rows = in.input(0);
  View weights = transposed_matrices(in.input(1));
  const bool swapped = weight_rank(in, rows) > weight_rank(in, weights);
  if (swapped) std::swap(rows, weights);
  const auto batched = [&](const View& view) {
    Shape shape = in.shape();
    std::copy(view.shape.end() - 2, view.shape.end(), shape.end() - 2);
    return broadcast_to(view, shape);
  };
  const View result = add_matmul(in, {batched(rows)}, 1, batched(usable_weights(in, weights)));
  return swapped ? transposed_matrices(result) : result;
}

View lower_matmul_indexed(Lowering& in) {
  const View all = usable_weights(in, in.input(1));
  const View ids = in.in_memory(in.input(2), TN_I64);
  View one = all;
  one.layout.strides[0] = 0;
  const View rows = broadcast_to(in.input(0), {ids.shape[0], ids.shape[1], all.shape[2]});
  return add_matmul(in, {rows}, 1, with_axis_split(one, 0, ids.shape),
                    Matmul::Experts{ids, all.layout.strides[0], all.shape[0]});
}

}  // namespace tenon::sdk
