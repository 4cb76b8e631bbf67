#include "apps/workloads/general_graphs.h"

#include <fmt/core.h>

#include <algorithm>

#include "apps/cli/json.h"
#include "apps/cli/options.h"
#include "apps/workloads/workload.h"

namespace tenon::workloads {
namespace {

constexpr double seconds_for_each = 0.25;

struct GeneralGraph {
  std::string name;
  Definition define;
  double operations = 0;  // given where arithmetic is the limit, and not memory
  int passes = 1;         // over its inputs and outputs
};

tn::Value lora_merge(Builder& g) {
  const tn::Value w = g.input(tn::f16, {14336, 4096});
  const tn::Value b = g.input(tn::f16, {14336, 64});
  const tn::Value a = g.input(tn::f16, {64, 4096});
  return cast(cast(w, tn::f32) + 0.5 * matmul(b, a), tn::f16);
}

tn::Value column_squares(Builder& g) {
  const tn::Value x = g.input(tn::f32, {2048, 14336});
  return sum(x * x, 0);
}

constexpr int power_steps = 20;

tn::Value power_iteration(Builder& g) {
  const tn::Value m = g.input(tn::f32, {4096, 4096});
  tn::Value v = g.input(tn::f32, {4096});
  for (int step = 0; step < power_steps; ++step) {
    v = matmul(m, v);
    v /= sqrt(sum(v * v));
  }
  return v;
}

tn::Value elementwise_chain(Builder& g) {
  const tn::Value x = g.input(tn::f32, {8192, 4096});
  const tn::Value y = g.input(tn::f32, {8192, 4096});
  return cast(silu(0.5 * x + g.input(tn::f32, {4096})) * y + x, tn::f16);
}

std::vector<GeneralGraph> general_graphs(int64_t side) {
  const auto gemm = [side](tn::Type type, tn::Value (*multiply)(tn::Value, tn::Value)) {
    return [=](Builder& g) {
      const tn::Value a = g.input(type, {side, side});
      return cast(multiply(a, transpose(g.input(type, {side, side}))), type);
    };
  };
  const auto gemm_operations = static_cast<double>(2 * side * side * side);
  return {
      {"tiny-add",
       [](Builder& g) {
         return g.input(tn::f32, {4, 4}) + g.input(tn::f32, {4, 4});
       }},
      {"lora-merge", lora_merge, 2.0 * 14336 * 4096 * 64},
      {"imatrix", column_squares},
      {"power-iter", power_iteration, 0, power_steps},
      {"chain", elementwise_chain},
      {"transpose",
       [](Builder& g) {
         return transpose(g.input(tn::f32, {8192, 4096}));
       }},
      {"softmax",
       [](Builder& g) {
         return softmax(g.input(tn::f32, {8192, 4096}));
       }},
      {"gemm-f16", gemm(tn::f16, tn::matmul), gemm_operations},
      {"gemm-f32", gemm(tn::f32, tn::matmul), gemm_operations},
      {"gemm-tf32", gemm(tn::f32, tn::matmul_tf32), gemm_operations},
  };
}

void check_names(const std::vector<std::string>& names) {
  std::string known;
  for (const GeneralGraph& graph : general_graphs(1)) known += " " + graph.name;
  for (const std::string& name : names) {
    if ((known + " ").find(" " + name + " ") == std::string::npos) {
      throw cli::UsageError(fmt::format("there is no graph '{}'; there are:{}", name, known));
    }
  }
}

}  // namespace

void bench_graphs(cli::Context& context, const std::vector<std::string>& names) {
  check_names(names);
  const tn::Device& device = context.device();
  cli::Json rows = cli::Json::array();
  if (!context.json) fmt::print("graph          median us      GB/s   GFLOP/s  groups\n");
  for (const GeneralGraph& graph :
       general_graphs(device.info().kind == TN_DEVICE_CPU ? 1024 : 4096)) {
    if (!names.empty() && std::count(names.begin(), names.end(), graph.name) == 0) continue;
    const Builder builder = build(graph.define);
    const Workload workload(builder, device);
    if (context.verbose) cli::note(workload.plan().explain());
    const double seconds = median_seconds([&] { workload.run_and_wait(); }, seconds_for_each);
    const double gigabytes = bound_bytes(builder.graph()) * graph.passes / seconds / 1e9;
    const double gigaflops = graph.operations / seconds / 1e9;
    const uint64_t groups = workload.plan().info().groups;
    rows.push(cli::Json::object({{"name", graph.name},
                                 {"median_us", seconds * 1e6},
                                 {"gb_per_s", gigabytes},
                                 {"gflop_per_s", gigaflops},
                                 {"groups", groups}}));
    if (context.json) continue;
    fmt::print("{:<12}{:>12.2f}{:>10.1f}{:>10}{:>8}\n", graph.name, seconds * 1e6, gigabytes,
               gigaflops == 0 ? "" : fmt::format("{:.0f}", gigaflops), groups);
  }
  if (context.json) rows.print();
}

}  // namespace tenon::workloads
