// Merges a LoRA adapter into an F16 weight on the best device, and checks the result on the host.
#include <cmath>
#include <cstdio>
#include <tenon/tenon.hpp>

namespace {

constexpr int64_t rows = 512, columns = 256, rank = 16;

// Multiples of 1/64, which F16 holds exactly.
std::vector<float> pattern(int64_t count, int64_t step) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(i * step % 61 - 30) / 64;
  return values;
}

tn::Tensor converted(const tn::Tensor& tensor, tn::Type type) {
  tn::Graph graph;
  graph.output("y", cast(graph.input("x", tensor.type(), tensor.shape()), type));
  return tn::compute(graph, tensor.device(), {{"x", tensor}})["y"];
}

}  // namespace

int main() try {
  tn::Device device = tn::Device::best();
  tn::Graph graph;
  auto w = graph.input("w", tn::f16, {rows, columns});
  auto b = graph.input("b", tn::f16, {rows, rank});
  auto a = graph.input("a", tn::f16, {rank, columns});
  graph.output("merged", cast(cast(w, tn::f32) + 0.5F * matmul(b, a), tn::f16));

  tn::Plan plan(graph, device);  // fused, memory planned, compiled: once
  std::printf("%s", plan.explain().c_str());

  const std::vector<float> ws = pattern(rows * columns, 7);
  const std::vector<float> bs = pattern(rows * rank, 11);
  const std::vector<float> as = pattern(rank * columns, 13);
  const tn::Tensor weights = converted({device, tn::f32, w.shape(), ws}, tn::f16);
  const tn::Tensor lora_b = converted({device, tn::f32, b.shape(), bs}, tn::f16);
  const tn::Tensor lora_a = converted({device, tn::f32, a.shape(), as}, tn::f16);
  auto results = plan.run({{"w", weights}, {"b", lora_b}, {"a", lora_a}});

  const std::vector<float> merged = converted(results["merged"], tn::f32).read<float>();
  int64_t wrong = 0;
  for (int64_t i = 0; i < rows * columns; ++i) {
    double exact = ws[i];
    for (int64_t k = 0; k < rank; ++k)
      exact += 0.5 * bs[i / columns * rank + k] * as[k * columns + i % columns];
    if (!(std::abs(merged[i] - exact) <= 1e-3 * std::abs(exact) + 1e-6)) ++wrong;
  }
  std::printf("Merged %ld weights on %s; %ld differ from the host's by more than F16's rounding.\n",
              rows * columns, device.id().c_str(), wrong);
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
