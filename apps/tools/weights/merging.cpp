#include "apps/tools/weights/merging.h"

#include <algorithm>
#include <cmath>

namespace tenon::tools {
namespace {

bool is_changed(const std::deque<Adapter>& adapters, const std::string& name) {
  return std::any_of(adapters.begin(), adapters.end(), [&](const Adapter& adapter) {
    return adapter.scale() != 0 && adapter.changes().contains(name);
  });
}

// Rows of the first matrix, evenly spread over those that may change.
std::vector<int64_t> sample_rows(const Recoding& whole) {
  std::vector<int64_t> changed;
  for (int64_t row = 0; row < Extent(whole.terms[0].source.shape).rows; ++row) {
    const auto changes_row = [&](const LowRank& update) {
      const float* factors = update.b.data() + row * update.rank;
      return std::any_of(factors, factors + update.rank, [](float x) { return x != 0; });
    };
    if (whole.terms.size() > 1 ||
        std::any_of(whole.updates.begin(), whole.updates.end(), changes_row)) {
      changed.push_back(row);
    }
  }
  std::vector<int64_t> sample(std::min<size_t>(changed.size(), 16));
  for (size_t i = 0; i < sample.size(); ++i)
    sample[i] = changed[i * changed.size() / sample.size()];
  return sample;
}

double squared_distance(const std::vector<float>& one, const std::vector<float>& other) {
  double sum = 0;
  for (size_t i = 0; i < one.size(); ++i) sum += std::pow(one[i] - other[i], 2);
  return sum;
}

}  // namespace

void add_changes(Recoding& recoding, const std::deque<Adapter>& adapters, const std::string& name) {
  for (const Adapter& adapter : adapters) {
    const auto found = adapter.changes().find(name);
    if (found == adapter.changes().end() || adapter.scale() == 0) continue;
    const Adapter::Change& change = found->second;
    if (change.a) recoding.updates.push_back(adapter.low_rank(change));
    if (change.replacement) {
      recoding.terms[0].weight -= adapter.scale();
      recoding.terms.push_back({*change.replacement, adapter.scale()});
    }
  }
}

std::vector<OutputTensor> merged_tensors(const tn::File& model,
                                         const std::deque<Adapter>& adapters) {
  std::vector<OutputTensor> tensors = unchanged_tensors(model);
  if (can_untie(model) &&
      (is_changed(adapters, "token_embd.weight") || is_changed(adapters, "output.weight"))) {
    cli::note(
        "An adapter changes the tied embeddings, so the input and the output get a matrix each.");
    tensors.push_back({"output.weight", Source(model.tensor("token_embd.weight"))});
  }
  for (OutputTensor& tensor : tensors) {
    if (!is_changed(adapters, tensor.name)) continue;
    check_computable(tensor.source);
    tensor.change = [&adapters, name = tensor.name](Recoding& recoding) {
      add_changes(recoding, adapters, name);
    };
  }
  return tensors;
}

double rounding_loss(const Recoding& whole, Recoder& recoder) {
  const std::vector<int64_t> rows = sample_rows(whole);
  if (rows.empty()) return 0;
  const tn::Shape shape{std::ssize(rows), Extent(whole.terms[0].source.shape).columns};

  Recoding sample;
  std::deque<std::vector<char>> copies;
  std::vector<char> scratch;
  for (const Term& term : whole.terms) {
    std::vector<char>& copy = copies.emplace_back();
    for (const int64_t row : rows) {
      const char* bytes = term.source.rows(row, 1, scratch);
      copy.insert(copy.end(), bytes, bytes + term.source.row_bytes());
    }
    sample.terms.push_back(
        {Source(term.source.name, term.source.type, shape, copy.data()), term.weight});
  }
  for (const LowRank& update : whole.updates) {
    LowRank& part = sample.updates.emplace_back(LowRank{update.rank, {}, update.a});
    for (const int64_t row : rows) {
      part.b.insert(part.b.end(), update.b.data() + row * update.rank,
                    update.b.data() + (row + 1) * update.rank);
    }
  }

  const std::string& name = sample.terms[0].source.name;
  const std::vector<float> before = recoder.floats({{{sample.terms[0].source}}});
  const std::vector<float> exact = recoder.floats(sample);
  const std::vector<char> encoded = recoder.bytes(
      {{{Source(name, tn::f32, shape, exact.data())}}, whole.type, {}, whole.importance});
  const std::vector<float> rounded =
      recoder.floats({{{Source(name, whole.type, shape, encoded.data())}}});
  const double change = squared_distance(exact, before);
  return change == 0 ? 0 : std::sqrt(squared_distance(rounded, exact) / change);
}

}  // namespace tenon::tools
