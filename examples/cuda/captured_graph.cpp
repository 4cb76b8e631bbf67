// Captures a loop as one CUDA graph: Newton's method runs until it settles, without the host.
#include <tenon/cuda.hpp>

#include <cmath>
#include <iostream>

namespace cuda = tn::cuda;

constexpr const char* source = R"(
extern "C" __device__ void cudaGraphSetConditional(unsigned long long, unsigned);

extern "C" __global__ void improve(const float* square, float* root, unsigned long long again) {
  const float better = (*root + *square / *root) / 2;
  cudaGraphSetConditional(again, fabsf(better - *root) > 1e-6f * better);
  *root = better;
})";

int main() try {
  const tn::Device device = tn::Device::open("cuda:0");
  const cuda::Kernel improve(device, cuda::Program(source).compile(), "improve");
  const tn::Tensor square(device, tn::f32, {}), root(device, tn::f32, {});

  const cuda::Builder builder(device);
  cuda::fill(builder.stream(), root.buffer(), 1.0F);
  const uint64_t again = builder.condition(1);
  improve.launch({.grid = 1, .block = 1}, {square, root, again},
                 builder.while_loop(again).stream());
  const cuda::Graph graph(builder);

  for (const float value : {2.0F, 144.0F, 1e10F}) {
    square.write(std::vector{value});
    graph.launch();
    const float found = root.read<float>()[0];
    std::cout << "the root of " << value << " is " << found << '\n';
    if (std::abs(found / std::sqrt(value) - 1) > 1e-6) return 1;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
