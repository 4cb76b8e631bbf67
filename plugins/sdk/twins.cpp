#include "plugins/sdk/twins.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "plugins/sdk/accesses.h"

namespace tenon::sdk {
namespace {

// A group is compared with only so many of its label and size, which keeps the search linear.
constexpr size_t most_candidates = 4;

// Whether two things are equal but for their storages. The bindings stop compiling when a struct
// gains a field.
struct Alike {
  bool operator()(const View& a, const View& b) const {
    return a.shape == b.shape && a.layout == b.layout;
  }
  bool operator()(Instruction a, const Instruction& b) const {
    a.storage = b.storage;
    return a == b && std::signbit(a.numbers[0]) == std::signbit(b.numbers[0]);
  }
  bool operator()(const Program& a, const Program& b) const {
    const auto& [shape, outer_rank, code] = a;
    return shape == b.shape && outer_rank == b.outer_rank &&
           std::ranges::equal(code, b.code, *this);
  }
  bool operator()(const Matmul::Section& a, const Matmul::Section& b) const {
    const auto& [columns, weights, epilogue, pair_distance] = a;
    return columns == b.columns && pair_distance == b.pair_distance &&
           std::ranges::equal(weights, b.weights, *this) && (*this)(epilogue, b.epilogue);
  }
  bool operator()(const Matmul::Experts& a, const Matmul::Experts& b) const {
    const auto& [ids, stride, count] = a;
    return stride == b.stride && count == b.count && (*this)(ids, b.ids);
  }
  bool operator()(const Matmul& a, const Matmul& b) const {
    const auto& [batch, rows, depth, activation, sections, experts, tf32] = a;
    return batch == b.batch && rows == b.rows && depth == b.depth && tf32 == b.tf32 &&
           (*this)(experts, b.experts) && (*this)(activation, b.activation) &&
           std::ranges::equal(sections, b.sections, *this);
  }
  bool operator()(const Attention& a, const Attention& b) const {
    const auto& [queries, keys, values, lengths, mask, result, scale, soft_cap, window, causal] = a;
    return scale == b.scale && soft_cap == b.soft_cap && window == b.window && causal == b.causal &&
           (*this)(queries, b.queries) && (*this)(keys, b.keys) && (*this)(values, b.values) &&
           (*this)(lengths, b.lengths) && (*this)(mask, b.mask) && (*this)(result, b.result);
  }
  template <class Part>
  bool operator()(const std::optional<Part>& a, const std::optional<Part>& b) const {
    return a && b ? (*this)(*a, *b) : !a && !b;
  }
  template <class A, class B>
  bool operator()(const A& /*a*/, const B& /*b*/) const {
    return false;
  }
};

std::optional<Twin> as_twin(const Schedule& schedule, size_t original, const Group& group) {
  if (!std::visit(Alike(), schedule.groups[original].work, group.work)) return std::nullopt;
  const Accesses before = accesses(schedule.groups[original]);
  const Accesses now = accesses(group);
  Twin twin{original};
  for (size_t i = 0; i < now.size(); ++i) {
    const std::pair pair(before[i].storage, now[i].storage);
    const Storage& old = schedule.storages[pair.first];
    const Storage& storage = schedule.storages[pair.second];
    if (old.role != storage.role || old.type != storage.type || old.shape != storage.shape)
      return std::nullopt;
    // Two accesses share a storage in both groups, or in neither.
    const auto known = std::ranges::find_if(twin.replacements, [&](const auto& other) {
      return other.first == pair.first || other.second == pair.second;
    });
    if (known == twin.replacements.end()) {
      twin.replacements.push_back(pair);
    } else if (*known != pair) {
      return std::nullopt;
    }
  }
  return twin;
}

}  // namespace

StorageId Twin::in_place_of(StorageId storage) const {
  for (const auto& [old, replacement] : replacements) {
    if (old == storage) return replacement;
  }
  return storage;
}

std::vector<Twin> find_twins(const Schedule& schedule) {
  std::map<std::pair<uint64_t, std::string_view>, std::vector<size_t>> originals;
  std::vector<Twin> twins;
  for (const Group& group : schedule.groups) {
    std::vector<size_t>& candidates = originals[{group.bytes, group.label}];
    std::optional<Twin> twin;
    for (size_t i = 0; i < candidates.size() && !twin; ++i)
      twin = as_twin(schedule, candidates[i], group);
    if (!twin) {
      if (candidates.size() == most_candidates) candidates.erase(candidates.begin());
      candidates.push_back(twins.size());
    }
    twins.push_back(twin ? std::move(*twin) : Twin{twins.size()});
  }
  return twins;
}

}  // namespace tenon::sdk
