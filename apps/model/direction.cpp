#include "apps/model/direction.h"

#include <algorithm>
#include <cmath>

#include "apps/model/eigenvector.h"
#include "apps/model/failure.h"

namespace tenon::model {

Differences::Differences(tn::Device device, int64_t width, Method method)
    : device_(std::move(device)), width_(width), method_(method), sum_(width) {}

void Differences::add(std::span<const float> rows) {
  for (size_t first = 0; first < rows.size(); first += width_) {
    for (int64_t i = 0; i < width_; ++i) sum_[i] += rows[first + i];
    if (method_ == Method::mean) continue;
    rows_.insert(rows_.end(), &rows[first], &rows[first] + width_);
    if (row_count() < width_) continue;

    const tn::Graph graph;
    const tn::Value kept = rows_in(graph);
    tn::Value moments = matmul(transpose(kept), kept);
    if (!moments_.empty()) {
      moments += graph.state(tn::Tensor(device_, tn::f32, {width_, width_}, moments_));
    }
    graph.output("moments", moments);
    moments_ = compute(graph, device_)["moments"].read<float>();
    rows_.clear();
  }
}

tn::Value Differences::rows_in(const tn::Graph& graph) const {
  return graph.state(tn::Tensor(device_, tn::f32, {row_count(), width_}, rows_));
}

Vector Differences::principal_axis() const {
  const tn::Graph graph;
  const tn::Value vector = graph.input("vector", tn::f32, {width_});
  const tn::Value rows = rows_in(graph);
  tn::Value product = matmul(linear(vector, rows), rows);
  if (!moments_.empty()) {
    product += linear(vector, graph.constant({device_, tn::f32, {width_, width_}, moments_}));
  }
  graph.output("product", product);
  const tn::Plan plan(graph, device_);
  const tn::Tensor input(device_, tn::f32, {width_});
  return top_eigenvector(width_, [&](const Vector& factor) {
    input.write(std::vector<float>(factor.begin(), factor.end()));
    const std::vector<float> result = plan.run({{"vector", input}})["product"].read<float>();
    return Vector(result.begin(), result.end());
  });
}

std::vector<float> Differences::direction() const {
  Vector axis = sum_;
  const double length = make_unit(axis);
  if (!std::isfinite(length)) reject("the model's activations are not finite");
  const auto is_zero = [](float element) { return element == 0; };
  const bool blank = std::all_of(rows_.begin(), rows_.end(), is_zero) &&
                     std::all_of(moments_.begin(), moments_.end(), is_zero);
  if (!blank) axis = principal_axis();
  if (dot(axis, sum_) < 0) {
    for (double& element : axis) element = -element;
  }
  return {axis.begin(), axis.end()};
}

}  // namespace tenon::model
