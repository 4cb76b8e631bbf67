// State and a symbol: one plan keeps the mean of every row that it has seen, in batches of any
// size.
#include <cstdio>
#include <tenon/tenon.hpp>

int main() try {
  const tn::Device device = tn::Device::best();
  tn::Graph graph;
  const tn::Dim rows = graph.symbol("rows", 1024);
  const tn::Value x = graph.input("x", tn::f32, {rows, 2});
  tn::Value total = graph.state("total", tn::Tensor::zeros(device, tn::f32, {2}));
  tn::Value count = graph.state("count", tn::Tensor::zeros(device, tn::f32, {}));
  total = assign(total, total + sum(x, 0));
  count = assign(count, count + sum(graph.fill(tn::f32, {rows}, 1)));
  graph.output("mean", total / count);
  const tn::Plan plan(graph, device);

  const tn::Tensor first(device, tn::f32, {1, 2}, std::vector<float>{1, 10});
  const tn::Tensor second(device, tn::f32, {3, 2}, std::vector<float>{2, 20, 3, 30, 6, 60});
  const tn::Tensor mean(device, tn::f32, {2});
  const tn::Stream stream(device);
  plan.run({{"x", first}, {"mean", mean}}, stream);
  plan.run({{"x", second}, {"mean", mean}}, stream);
  stream.wait();

  const std::vector<float> result = mean.read<float>();
  std::printf("mean = %g %g\n", result[0], result[1]);
  return result == std::vector<float>{3, 30} ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
