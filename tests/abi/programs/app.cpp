// app FILE PLUGIN...: as app.c, through the C++ wrapper of 1.0, with state, streams and errors.
#include <cstdio>
#include <tenon/formats.hpp>
#include <tenon/tenon.hpp>

#include "counter.h"

namespace {

using Floats = std::vector<float>;

void expect(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(std::string("failed: ") + what);
}
#define EXPECT(...) expect(__VA_ARGS__, #__VA_ARGS__)

void write_weights(const char* path) {
  const Floats weights{1, 0, 1, 1};
  tn::Writer writer(path);
  writer.set("limits", Floats{0, 8});
  writer.add("w", tn::f32, {2, 2});
  writer.write(weights.data(), weights.size() * sizeof(float));
  writer.commit();
}

void run_with(const tn::Device& device, const tn::Device& cpu, const tn::File& file) {
  const auto limits = file.get<Floats>("limits");
  const tn::Graph graph;
  tn::Value x = graph.input("x", tn::f32, {graph.symbol("rows", 8), 2});
  x = linear(clamp(scale(x, 2, 1), limits[0], limits[1]), graph.constant(file.constant("w", cpu)));
  x = rope(reshape(x, {-1, 1, 2}), graph.fill(tn::i32, {}, 0), {.halves = true});
  const tn::Value total = graph.state(tn::Tensor::zeros(cpu, tn::f32, {2}));
  graph.output("total", assign(total, total + sum(x, {0, 1})));

  const tn::Plan plan(graph, {device, cpu}, {.arena = tn::Arena::create()});
  const std::vector<tn::Tensor> set = tn::Tensor::create_set(device, {{tn::f32, {2, 2}}});
  set[0].write(Floats{1, 2, -3, 4});
  const tn::Stream stream(device);
  plan.run({{"x", set[0]}}, stream);
  stream.wait();
  EXPECT(plan.run({{"x", set[0]}})["total"].read<float>() == Floats{6, 32});

  uint64_t runs = 0;
  tn::check(device.extension<counter_table>(COUNTER_EXTENSION).runs(set[0].get(), &runs));
  EXPECT(runs == 2);
  try {
    const tn::Plan alone(graph, device);
    EXPECT(false);
  } catch (const tn::Error& error) {
    EXPECT(error.status() != TN_OK && *error.what() != 0);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  EXPECT(argc > 2);
  write_weights(argv[1]);
  const tn::Runtime runtime = tn::Runtime::create();
  const tn::Device cpu = tn::Device::open("cpu", "threads=1", runtime);
  for (int i = 2; i < argc; ++i) {
    std::puts(argv[i]);
    runtime.load_plugin(argv[i]);
    run_with(tn::Device::open(runtime.plugins().back().backend, {}, runtime), cpu,
             tn::File(argv[1]));
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
