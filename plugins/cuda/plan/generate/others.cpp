// The groups that are one template each: scans, sorts, scatters, quantising and users' kernels.
#include "common/types.h"
#include "plugins/cuda/plan/generate/groups.h"
#include "plugins/cuda/plan/generate/writer.h"

namespace tenon::cuda {
namespace {

Size row_count(const sdk::View& view) {
  return product(std::span(view.shape).first(view.shape.size() - 1));
}

}  // namespace

Step generate(Blueprint& blueprint, const sdk::Scan& scan) {
  Writer out(blueprint, "scan.cuh");
  out.rows("Source", scan.source);
  out.rows("Result", scan.result);
  const int threads = power_of_two(largest(blueprint, scan.source.shape.back()) / 8, 32, 1024);
  const KernelId kernel =
      out.finish({threads}, fmt::format("scan<Source, Result, {}>(a);", threads));
  return [=, rows = row_count(scan.source)](Launcher& run) { run.launch(kernel, run(rows)); };
}

Step generate(Blueprint& blueprint, const sdk::Sort& sort) {
  const auto kernel = [&](int threads, const std::string& body) {
    Writer out(blueprint, "sort.cuh");
    out.rows("Source", sort.source);
    out.rows("Result", sort.result);
    return out.finish({threads}, body);
  };
  const Size rows = row_count(sort.source);
  const Size columns = sort.source.shape.back();
  const int64_t most_columns = largest(blueprint, columns);
  const int length = power_of_two(most_columns, 64, 2048);
  const KernelId sorter = kernel(
      length / 2, fmt::format("sort_runs<Source, Result, {}, {}>(a);", sort.descending, length));
  KernelId merger = sorter;
  std::array<int64_t, 2> buffers{};
  if (most_columns > length) {
    merger = kernel(256, "merge_runs<Source, Result>(a);");
    // Filling up the last run at most doubles the entries.
    const int64_t kept = std::min<int64_t>(largest(blueprint, sort.result.shape.back()), length);
    const int64_t entry_bytes =
        blueprint.schedule.storages[sort.source.storage].type == TN_F32 ? 8 : 16;
    Scratch scratch(blueprint);
    for (int64_t& buffer : buffers)
      buffer = scratch.take(rows * (2 * ceil_div(most_columns, length) * kept * entry_bytes));
  }
  return [=, wanted = sort.result.shape.back()](Launcher& run) {
    int64_t runs = ceil_div(run(columns), length);
    int64_t kept = std::min<int64_t>(run(wanted), length);
    run.launch(sorter, run(rows) * runs, {runs, kept, buffers[0]});
    for (size_t from = 0; runs > 1; from ^= 1) {
      const int64_t merged = ceil_div(runs, 32);
      const int64_t merged_length = std::min(run(wanted), kept * 32);
      run.launch(merger, ceil_div(run(rows) * runs * kept, 8),
                 {merged, merged_length, buffers[from ^ 1], runs, kept, buffers[from], run(rows)});
      runs = merged;
      kept = merged_length;
    }
  };
}

Step generate(Blueprint& blueprint, const sdk::Scatter& scatter) {
  constexpr int threads = 128;
  Writer out(blueprint, "scatter.cuh");
  out.rows("Indices", scatter.indices);
  out.rows("Updates", scatter.updates);
  out.rows("Target", scatter.target);
  const KernelId kernel = out.finish(
      {threads}, fmt::format("scatter<Indices, Updates, Target, {}>(a);", scatter.accumulate));
  return [=, rows = row_count(scatter.updates),
          wanted = blueprint.chip.sm_count * 256](Launcher& run) {
    const int64_t owners = power_of_two(wanted / run(rows), 1, 4096);
    run.launch(kernel, ceil_div(run(rows) * owners, threads), {owners});
  };
}

Step generate(Blueprint& blueprint, const sdk::Quantize& quantize) {
  constexpr int threads = 64;
  const TypeInfo& type = type_info(blueprint.schedule.storages[quantize.result].type);
  Writer out(blueprint, "quantize.cuh");
  out.rows("Source", quantize.source);
  out.rows("Importance", quantize.importance.value_or(quantize.source));
  const KernelId kernel = out.finish(
      {threads}, fmt::format("quantize<blocks::{}, Source, Importance, {}>(a, {});", type.name,
                             quantize.importance.has_value(), out.pointer(quantize.result)));
  return [=, elements = product(quantize.source.shape)](Launcher& run) {
    run.launch(kernel, ceil_div(run(elements), type.block_size * threads));
  };
}

Step generate(Blueprint& /*blueprint*/, const sdk::Custom& custom) {
  return [&custom](Launcher& run) { run.call(custom); };
}

}  // namespace tenon::cuda
