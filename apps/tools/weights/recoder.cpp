#include "apps/tools/weights/recoder.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "apps/text/refuse.h"

namespace tenon::tools {
namespace {

constexpr int64_t longest_row = 1 << 22;

int64_t total_rank(const Recoding& recoding) {
  int64_t rank = 0;
  for (const LowRank& update : recoding.updates) rank += update.rank;
  return rank;
}

// One thread reads a mapped file several times slower than a GPU's bus carries it.
void copy_in_parallel(char* to, const char* from, uint64_t bytes) {
  const uint64_t share = std::max<uint64_t>(bytes / 12 + 1, 1 << 21);
  std::vector<std::future<void>> helpers;
  for (uint64_t at = share; at < bytes; at += share) {
    helpers.push_back(std::async(
        std::launch::async, [=] { std::copy_n(from + at, std::min(share, bytes - at), to + at); }));
  }
  std::copy_n(from, std::min(share, bytes), to);
}

std::string term_name(size_t index) { return "term" + std::to_string(index); }

}  // namespace

void check_computable(const Source& source) {
  if (!tn::is_float(source.type) && !tn::is_quantized(source.type)) {
    refuse(source.name, "Tenon cannot compute with weights of type {}", source.type_name);
  }
  if (Extent(source.shape).columns > longest_row) {
    refuse(source.name, "its rows are longer than the limit of {} elements", longest_row);
  }
}

Recoder::Recoder(tn::Device device)
    : device_(std::move(device)), is_host_((device_.info().flags & TN_DEVICE_HOST_MEMORY) != 0) {}

// Few enough for a CPU's cache. A GPU, with a thread for each block, needs far more, and gets as
// many as 192 MB of pinned memory hold.
int64_t Recoder::piece_rows(const Recoding& recoding) const {
  const int64_t columns = Extent(recoding.terms[0].source.shape).columns;
  uint64_t row_bytes = 2 * tn::type_bytes(recoding.type, {columns});
  for (const Term& term : recoding.terms) row_bytes += term.source.row_bytes();
  const int64_t rows =
      is_host_ ? (1 << 21) / columns : (192 << 20) / static_cast<int64_t>(row_bytes);
  return std::clamp<int64_t>(rows, 1, 8192);
}

void Recoder::prepare(const Recoding& recoding) {
  if (recoding.terms[0].source.bytes == 0) return;
  for (const Term& term : recoding.terms) check_computable(term.source);
  plan_for(recoding);
}

const std::shared_future<tn::Plan>& Recoder::plan_for(const Recoding& recoding) {
  const int64_t columns = Extent(recoding.terms[0].source.shape).columns;
  const int64_t rank = total_rank(recoding);
  const bool weighs = !recoding.importance.empty();
  std::string key = fmt::format("{} {} {} {}", recoding.type, columns, rank, weighs);
  for (const Term& term : recoding.terms)
    key += fmt::format(" {}*{}", term.weight, term.source.type);
  std::shared_future<tn::Plan>& plan = plans_[key];
  if (plan.valid()) return plan;

  const tn::Graph graph;
  const tn::Dim rows = graph.symbol("rows", piece_rows(recoding));
  tn::Value total;
  for (size_t i = 0; i < recoding.terms.size(); ++i) {
    const Term& term = recoding.terms[i];
    tn::Value value = cast(graph.input(term_name(i), term.source.type, {rows, columns}), tn::f32);
    if (term.weight != 1) value = scale(value, term.weight);
    total = total ? total + value : value;
  }
  if (rank > 0) {
    total +=
        matmul(graph.input("b", tn::f32, {rows, rank}), graph.input("a", tn::f32, {rank, columns}));
  }
  const tn::Value importance = weighs ? graph.input("importance", tn::f32, {columns}) : tn::Value();
  const tn::Value result = quantize(total, recoding.type, importance);
  graph.output("result", result);
  // A row's sum is finite only if all of its elements are.
  graph.output("sums", sum(tn::is_float(recoding.type) ? result : total, -1));
  return plan = std::async(is_host_ ? std::launch::deferred : std::launch::async,
                           [graph, this] { return tn::Plan(graph, device_, {.arena = arena_}); });
}

tn::Tensor Recoder::room(Slot& slot, tn::Type type, tn::Dims shape) const {
  const uint64_t bytes = tn::type_bytes(type, shape);
  if (!slot.device || slot.device.bytes() < bytes) {
    slot.device = tn::Buffer(device_, bytes);
    slot.host = is_host_ ? slot.device : tn::Buffer(device_, bytes, {.kind = TN_MEMORY_PINNED});
  }
  return tn::Tensor::view(slot.device, 0, type, shape);
}

tn::Tensor Recoder::input(Slot& slot, tn::Type type, tn::Dims shape, const void* data) const {
  if (is_host_) return tn::Tensor::wrap(device_, data, type, shape);
  tn::Tensor tensor = room(slot, type, shape);
  copy_in_parallel(static_cast<char*>(slot.host.address()), static_cast<const char*>(data),
                   tensor.bytes());
  tensor.write(0, slot.host.address(), tensor.bytes());
  return tensor;
}

const char* Recoder::output(const Slot& slot, const tn::Tensor& tensor) const {
  if (!is_host_) tensor.read(0, slot.host.address(), tensor.bytes());
  return static_cast<const char*>(slot.host.address());
}

// `first` counts rows through all matrices.
const char* Recoder::compute(const Recoding& recoding, int64_t matrix, int64_t first, int64_t count,
                             Slot& result) {
  const int64_t columns = Extent(recoding.terms[0].source.shape).columns;
  const int64_t rank = total_rank(recoding);
  std::deque<tn::Tensor> tensors;
  std::vector<tn::Binding> bindings;
  const auto bind = [&](const std::string& name, tn::Type type, tn::Dims shape, const void* data) {
    const auto slot = inputs_.try_emplace(name).first;
    bindings.emplace_back(slot->first,
                          tensors.emplace_back(input(slot->second, type, shape, data)));
  };

  for (size_t i = 0; i < recoding.terms.size(); ++i) {
    const Source& source = recoding.terms[i].source;
    bind(term_name(i), source.type, {count, columns},
         source.rows(first, count, inputs_[term_name(i)].scratch));
  }
  // Several updates are one product: the Bs side by side, times the As one under another.
  std::vector<float> a;
  std::vector<float> b;
  for (const LowRank& update : recoding.updates) {
    const float* start = update.a.data() + matrix * update.rank * columns;
    a.insert(a.end(), start, start + update.rank * columns);
  }
  for (int64_t row = first; row < first + count; ++row) {
    for (const LowRank& update : recoding.updates) {
      const float* start = update.b.data() + row * update.rank;
      b.insert(b.end(), start, start + update.rank);
    }
  }
  if (rank > 0) {
    bind("a", tn::f32, {rank, columns}, a.data());
    bind("b", tn::f32, {count, rank}, b.data());
  }
  if (!recoding.importance.empty()) {
    bind("importance", tn::f32, {columns}, &recoding.importance[matrix * columns]);
  }

  const tn::Tensor results = room(result, recoding.type, {count, columns});
  const tn::Tensor sums = room(sums_, tn::f32, {count});
  bindings.emplace_back("result", results);
  bindings.emplace_back("sums", sums);
  plan_for(recoding).get().run_into(bindings);

  const auto* sum = reinterpret_cast<const float*>(output(sums_, sums));
  const float* fault = std::find_if(sum, sum + count, [](float x) { return !std::isfinite(x); });
  if (fault != sum + count) {
    refuse(recoding.terms[0].source.name, "row {} holds a NaN or an infinity{}",
           first + (fault - sum), recoding.type == tn::f16 ? ", or a value too large for F16" : "");
  }
  return output(result, results);
}

void Recoder::run(const Recoding& recoding, const Sink& sink) {
  const Source& source = recoding.terms[0].source;
  if (source.bytes == 0) return;
  const Extent extent(source.shape);
  const bool copies = recoding.is_copy();
  if (!copies) prepare(recoding);
  const uint64_t row_bytes =
      copies ? source.row_bytes() : tn::type_bytes(recoding.type, {extent.columns});

  const int64_t most_rows =
      copies ? static_cast<int64_t>((8 << 20) / row_bytes + 1) : piece_rows(recoding);

  // Only updates and importances tell one matrix of a stack from the next.
  const bool is_uniform = recoding.updates.empty() && recoding.importance.empty();
  const int64_t all_rows = extent.matrices * extent.rows;
  for (int64_t first = 0, count = 0; first < all_rows; first += count) {
    const int64_t left = is_uniform ? all_rows - first : extent.rows - first % extent.rows;
    count = std::min(left, most_rows);
    Slot& result = results_[turn_++ % 2];
    sink(copies ? source.rows(first, count, result.scratch)
                : compute(recoding, first / extent.rows, first, count, result),
         count * row_bytes);
  }
}

std::vector<char> Recoder::bytes(const Recoding& recoding) {
  std::vector<char> all;
  run(recoding,
      [&](const char* data, uint64_t count) { all.insert(all.end(), data, data + count); });
  return all;
}

std::vector<float> Recoder::floats(const Recoding& recoding) {
  const Extent extent(recoding.terms[0].source.shape);
  std::vector<float> all;
  all.reserve(extent.matrices * extent.rows * extent.columns);
  run(recoding, [&](const char* data, uint64_t count) {
    const auto* values = reinterpret_cast<const float*>(data);
    all.insert(all.end(), values, values + count / sizeof(float));
  });
  return all;
}

}  // namespace tenon::tools
