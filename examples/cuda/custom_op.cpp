// Puts a kernel of one's own between built-in ops: the steps that Collatz's rule takes to reach 1.
#include <tenon/cuda.hpp>

#include <iostream>

namespace cuda = tn::cuda;

// By default an op's kernel gets its inputs, its result and the result's number of elements.
constexpr const char* source = R"(
extern "C" __global__ void collatz(const int* starts, float* steps, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  int taken = 0;
  for (long long n = starts[i]; n > 1; n = n % 2 ? 3 * n + 1 : n / 2) ++taken;
  steps[i] = taken;
})";

int main() try {
  const tn::Device device = tn::Device::open("cuda:0");
  const cuda::Kernel collatz(device, cuda::Program(source).compile(), "collatz");

  const tn::Graph graph;
  const tn::Dim count = graph.symbol("count", 1'000'000);
  const tn::Value steps = collatz.op(graph, tn::f32, {count}, {graph.arange(tn::i32, count, 1)});
  graph.output("most", max(steps, {0}));
  const tn::Plan plan(graph, device);

  for (const auto& [limit, record] : {std::pair{100, 118.0F}, {1'000'000, 524.0F}}) {
    const float most = plan.run({{"count", limit}})["most"].read<float>()[0];
    std::cout << "up to " << limit << ", the longest takes " << most << " steps\n";
    if (most != record) return 1;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
