// Tenon and ggml in one program: their headers, their symbols, their threads and the same memory.
// ggml quantises a matrix and writes it to a file, and then both multiply by it at the same time.
#include <ggml-cpu.h>
#include <ggml.h>
#include <gguf.h>

#include <cmath>
#include <cstdio>
#include <future>
#include <tenon/formats.hpp>
#include <tenon/tenon.hpp>

namespace {

constexpr int64_t rows = 8, inner = 512, columns = 96;
constexpr int rounds = 20;
constexpr const char* path = "with-ggml.gguf";

std::vector<float> waves(int64_t count, float step) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = std::sin(step * static_cast<float>(i));
  return values;
}

ggml_tensor* write_weights(ggml_context* context) {
  ggml_tensor* weights =
      ggml_set_name(ggml_new_tensor_2d(context, GGML_TYPE_Q4_K, inner, columns), "w");
  ggml_quantize_chunk(GGML_TYPE_Q4_K, waves(columns * inner, 0.3F).data(), weights->data, 0,
                      columns, inner, nullptr);
  gguf_context* file = gguf_init_empty();
  gguf_add_tensor(file, weights);
  gguf_write_to_file(file, path, false);
  gguf_free(file);
  return weights;
}

double relative_error(const std::vector<float>& ours, const float* theirs) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    error += std::pow(ours[i] - theirs[i], 2);
    size += std::pow(theirs[i], 2);
  }
  return std::sqrt(error / size);
}

}  // namespace

int main() try {
  ggml_context* context = ggml_init({.mem_size = 16 << 20});
  ggml_tensor* x = ggml_new_tensor_2d(context, GGML_TYPE_F32, inner, rows);
  std::ranges::copy(waves(rows * inner, 0.31F), static_cast<float*>(x->data));
  ggml_tensor* y = ggml_mul_mat(context, write_weights(context), x);
  ggml_cgraph* their_graph = ggml_new_graph(context);
  ggml_build_forward_expand(their_graph, y);

  const tn::Device cpu = tn::Device::open("cpu", "threads=2");
  const tn::Graph graph;
  graph.output("y", linear(graph.input("x", tn::f32, {rows, inner}),
                           graph.constant(tn::File(path).constant("w", cpu))));
  const tn::Plan plan(graph, cpu);
  const tn::Tensor shared = tn::Tensor::wrap(cpu, x->data, tn::f32, {rows, inner});

  auto ours = std::async(std::launch::async, [&] {
    std::vector<float> result;
    for (int i = 0; i < rounds; ++i) result = plan.run({{"x", shared}})["y"].read<float>();
    return result;
  });
  for (int i = 0; i < rounds; ++i) ggml_graph_compute_with_ctx(context, their_graph, 2);

  const double error = relative_error(ours.get(), static_cast<const float*>(y->data));
  std::printf("relative error %g\n", error);
  ggml_free(context);
  return error < 2e-2 ? 0 : 1;  // each rounds the activations to 8 bits
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
