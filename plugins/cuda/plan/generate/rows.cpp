// Chooses the kernels for scans, sorts and scatters.
#include <utility>

#include "common/types.h"
#include "plugins/cuda/plan/generate/groups.h"
#include "plugins/cuda/plan/generate/memory_order.h"
#include "plugins/cuda/plan/generate/writer.h"

namespace tenon::cuda {
namespace {

Size row_count(const sdk::View& view) {
  return product(std::span(view.shape).first(view.shape.size() - 1));
}

bool rows_are_neighbours(const Blueprint& blueprint, const sdk::View& view) {
  const sdk::Program program = reading(blueprint, view);
  return program.outer_rank > 0 && runs_down(blueprint, program, program.code.data());
}

int64_t element_bytes(const Blueprint& blueprint, const sdk::View& view) {
  return type_info(blueprint.schedule.storages[view.storage].type).block_bytes;
}

Step generate_sort(Blueprint& blueprint, const sdk::Sort& sort, Scratch scratch) {
  const auto kernel = [&](int threads, const std::string& body) {
    Writer out(blueprint, "sort.cuh");
    out.rows("Source", sort.source);
    out.rows("Result", sort.result);
    return out.finish({threads}, body);
  };
  constexpr int held = 8;
  const Size rows = row_count(sort.source);
  const Size columns = sort.source.shape.back();
  const Size wanted = sort.result.shape.back();
  const int64_t most_columns = largest(blueprint, columns);
  const int entry_bytes = element_bytes(blueprint, sort.source) <= 4 ? 8 : 16;
  const int length = power_of_two(most_columns, held, 32768 / entry_bytes);
  const int threads = std::max(length / held, 128);
  const auto sorter = [&](bool again) {
    return kernel(threads, fmt::format("sort_runs<Source, Result, {}, {}, {}, {}>(a);",
                                       sort.descending, length, threads, again));
  };
  const auto kept_of = [](int64_t count) {
    return static_cast<int64_t>(std::bit_ceil(std::max<uint64_t>(count, held)));
  };

  // Where few of a run's entries are kept, a block can sort the survivors of many runs.
  const int64_t most_kept = std::min<int64_t>(kept_of(largest(blueprint, wanted)), length);
  const bool sorts_again = most_kept * 8 <= length;
  const KernelId first = sorter(false);
  KernelId later = first;
  std::array<int64_t, 2> buffers{};
  if (most_columns > length) {
    later = sorts_again ? sorter(true) : kernel(threads, "merge_runs<Source, Result>(a);");
    // Filling up the last run at most doubles the entries.
    for (int64_t& buffer : buffers)
      buffer = scratch.take(rows * (2 * ceil_div(most_columns, length) * most_kept * entry_bytes));
  }
  return [=](Launcher& run) {
    const int64_t limit = kept_of(run(wanted));
    int64_t runs = ceil_div(run(columns), length);
    int64_t kept = std::min<int64_t>(limit, length);
    run.launch(first, ceil_div(run(rows) * runs * length, threads * held),
               {runs, kept, buffers[0]});
    for (size_t from = 0; runs > 1; from ^= 1) {
      const int64_t entries = runs * kept;
      const int64_t earlier = std::exchange(kept, std::min(limit, 2 * kept));
      runs = sorts_again ? ceil_div(entries, length) : ceil_div(runs, 2);
      run.launch(later, ceil_div(run(rows) * runs * (sorts_again ? length : kept), threads * held),
                 {runs, kept, buffers[from ^ 1], entries, buffers[from], earlier});
    }
  };
}

KernelId scatter_kernel(Blueprint& blueprint, const sdk::Scatter& scatter,
                        const Writer::Block& block, std::string_view method,
                        const sdk::View* order = nullptr) {
  Writer out(blueprint, "scatter.cuh");
  out.rows("Indices", scatter.indices);
  out.rows("Updates", scatter.updates);
  out.rows("Target", scatter.target);
  if (order != nullptr) out.rows("Order", *order);
  return out.finish(block, fmt::format("Scatter<Indices, Updates, Target, {}>{{a}}.{}();",
                                       scatter.accumulate, method));
}

Step scatter_in_sorted_order(Blueprint& blueprint, const sdk::Scatter& scatter) {
  constexpr int threads = 128;
  constexpr int64_t section = 128;
  const Size rows = row_count(scatter.updates);
  const Size count = scatter.updates.shape.back();
  // Rows that share their indices are sorted once.
  sdk::View indices = scatter.indices;
  for (size_t axis = 0; axis + 1 < indices.shape.size(); ++axis) {
    if (indices.layout.strides[axis] == 0) indices.shape[axis] = 1;
  }
  Scratch scratch(blueprint);
  const sdk::View sorted{
      scratch.name(scratch.take(product(indices.shape) * 4), TN_I32, indices.shape), indices.shape,
      sdk::Layout::contiguous(indices.shape)};
  const sdk::View order = sdk::broadcast_to(sorted, scatter.indices.shape);
  std::vector<Step> steps{generate_sort(blueprint, {indices, sorted}, scratch)};
  const int64_t sums_at = scratch.take(rows * (ceil_div(largest(blueprint, count), section) * 8));
  const auto add = [&](const std::string& method, int64_t ranks_each) {
    const KernelId kernel = scatter_kernel(blueprint, scatter, {threads}, method, &order);
    steps.emplace_back([=](Launcher& run) {
      run.launch(kernel, ceil_div(run(rows) * ceil_div(run(count), ranks_each), threads),
                 {sums_at, section});
    });
  };
  if (scatter.accumulate) add("sum_sections<Order>", section);
  add(fmt::format("in_sorted_order<Order, {}>", rows_are_neighbours(blueprint, scatter.target)), 1);
  return in_turn(std::move(steps));
}

}  // namespace

Step generate(Blueprint& blueprint, const sdk::Scan& scan) {
  const Size rows = row_count(scan.source);
  const Size columns = scan.source.shape.back();
  const int64_t most_columns = largest(blueprint, columns);
  const bool by_threads = most_columns <= 16 || rows_are_neighbours(blueprint, scan.result);
  std::vector<Step> steps;
  sdk::View source = scan.source;
  if (!by_threads && rows_are_neighbours(blueprint, source)) {
    steps.push_back(
        generate_map(blueprint, storing(blueprint, reading(blueprint, source), scan.result)));
    source = scan.result;
  }

  const int threads = by_threads ? 128 : power_of_two(most_columns / 8, 32, 256);
  const int64_t members = by_threads ? 1 : threads;
  const int64_t wanted_teams = blueprint.chip.sm_count * 1024 / members;
  const int64_t shortest = by_threads ? 64 : 4 * 8 * threads;
  const auto piece_count = [=](int64_t row_total, int64_t length) {
    return std::clamp<int64_t>(std::min(wanted_teams / row_total, length / shortest), 1, 512);
  };
  const auto kernel = [&](bool only_totals) {
    Writer out(blueprint, "scan.cuh");
    out.rows("Source", source);
    out.rows("Result", scan.result);
    return out.finish({threads},
                      fmt::format("scan_by_{}<Source, Result, {}, {}>(a);",
                                  by_threads ? "threads" : "blocks", only_totals, threads));
  };
  const KernelId scanner = kernel(false);
  const bool may_split = piece_count(smallest(blueprint, rows), most_columns) > 1;
  const KernelId adder = may_split ? kernel(true) : scanner;
  const int64_t totals_at = Scratch(blueprint).take(may_split ? wanted_teams * 8 : 0);
  steps.emplace_back([=](Launcher& run) {
    const int64_t length =
        round_up(ceil_div(run(columns), piece_count(run(rows), run(columns))), members * 8);
    const int64_t pieces = ceil_div(run(columns), length);
    const int64_t blocks = ceil_div(run(rows) * pieces * members, threads);
    if (pieces > 1) run.launch(adder, blocks, {pieces, length, totals_at});
    run.launch(scanner, blocks, {pieces, length, totals_at});
  });
  return in_turn(std::move(steps));
}

Step generate(Blueprint& blueprint, const sdk::Sort& sort) {
  return generate_sort(blueprint, sort, Scratch(blueprint));
}

Step generate(Blueprint& blueprint, const sdk::Scatter& scatter) {
  const Size rows = row_count(scatter.updates);
  const int64_t count = largest(blueprint, scatter.updates.shape.back());
  const bool down = rows_are_neighbours(blueprint, scatter.target);
  if (count <= 32 || (down && smallest(blueprint, rows) >= blueprint.chip.sm_count * 512)) {
    constexpr int threads = 128;
    const KernelId kernel = scatter_kernel(blueprint, scatter, {threads}, "in_turn");
    return [=](Launcher& run) { run.launch(kernel, ceil_div(run(rows), threads)); };
  }

  // Updates of one index take a round each, so there must not be too many.
  const int64_t columns = largest(blueprint, scatter.target.shape.back());
  const int64_t row_bytes = round_up(columns * (element_bytes(blueprint, scatter.target) + 4), 8);
  if (down || count > 16384 || row_bytes > blueprint.chip.shared_bytes)
    return scatter_in_sorted_order(blueprint, scatter);
  const int threads = power_of_two(std::max(count, columns) / 8, 32, 512);
  const KernelId kernel = scatter_kernel(blueprint, scatter, {threads, static_cast<int>(row_bytes)},
                                         fmt::format("by_bids<{}, {}>", threads, columns));
  return [=](Launcher& run) { run.launch(kernel, run(rows)); };
}

}  // namespace tenon::cuda
