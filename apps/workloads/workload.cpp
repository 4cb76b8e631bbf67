#include "apps/workloads/workload.h"

#include <algorithm>
#include <chrono>

#include "apps/conform/cases/data.h"

namespace tenon::workloads {
namespace {

// Drawing every element of a large input would take longer than timing it, so a stretch repeats.
// Its length is a prime, so that rows differ.
constexpr int64_t stretch_elements = 262147;

void fill_randomly(const tn::Tensor& tensor, const conform::Data& data, const std::string& seed) {
  conform::Random random(seed);
  const conform::Bytes stretch =
      draw_bytes(tensor.type(), std::min(stretch_elements, tensor.elements()), data, random);
  for (uint64_t at = 0; at < tensor.bytes(); at += stretch.size()) {
    tensor.write(at, stretch.data(), std::min<uint64_t>(stretch.size(), tensor.bytes() - at));
  }
}

}  // namespace

tn::Value Builder::input(tn::Type type, tn::Dims shape) {
  const tn::Value value = graph_.input("x" + std::to_string(inputs_++), type, shape);
  if (type == TN_BOOL) ranges_[value.name()] = 2;
  return value;
}

tn::Value Builder::positive(tn::Type type, tn::Dims shape) {
  const tn::Value value = input(type, shape);
  positives_.insert(value.name());
  return value;
}

tn::Value Builder::indices(tn::Dims shape, int64_t below) {
  const tn::Value value = input(TN_I32, shape);
  ranges_[value.name()] = below;
  return value;
}

Builder build(const Definition& definition) {
  Builder builder;
  builder.graph().output("y", definition(builder));
  return builder;
}

Workload::Workload(const Builder& builder, const tn::Device& device)
    : plan_(builder.graph(), device) {
  for (const tn::Value value : builder.graph().values()) {
    if (value.op() != TN_OP_INPUT && value.op() != TN_OP_OUTPUT) continue;
    const auto& [name, tensor] =
        *tensors_.try_emplace(value.name(), device, value.type(), value.shape()).first;
    bindings_.emplace_back(name, tensor);
    if (value.op() == TN_OP_OUTPUT) continue;
    const auto range = builder.ranges().find(name);
    const bool whole = range != builder.ranges().end();
    const conform::Data real =
        builder.positives().contains(name) ? conform::uniform(0.1, 2) : conform::normal(0.1);
    fill_randomly(tensor, whole ? conform::whole(0, range->second - 1) : real, name);
  }
}

double bound_bytes(const tn::Graph& graph) {
  uint64_t bytes = 0;
  for (const tn::Value value : graph.values()) {
    if (value.op() == TN_OP_INPUT || value.op() == TN_OP_OUTPUT) bytes += value.bytes();
  }
  return static_cast<double>(bytes);
}

double seconds_of(const std::function<void()>& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

double median_seconds(const std::function<void()>& call, double budget) {
  const auto repeat = [&](double seconds, size_t fewest) {
    std::vector<double> times;
    for (double spent = 0; spent < seconds || times.size() < fewest; spent += times.back()) {
      times.push_back(seconds_of(call));
    }
    return times;
  };
  repeat(budget / 5, 2);
  return median(repeat(budget, 5));
}

}  // namespace tenon::workloads
