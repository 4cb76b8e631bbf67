#include "apps/tools/weights/importance.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "apps/text/refuse.h"

namespace tenon::tools {
namespace {

constexpr std::string_view sums_suffix = ".in_sum2";
constexpr const char* counts_suffix = ".counts";

std::vector<float> statistics_in(const tn::File& file, const tn::FileTensor& tensor) {
  if (tensor.type != tn::f32 || tensor.bytes == 0)
    refuse(file.path(), "{} must hold F32 numbers", tensor.name);
  std::vector<float> values(tensor.elements());
  std::memcpy(values.data(), tensor.data, tensor.bytes);
  if (!std::all_of(values.begin(), values.end(),
                   [](float x) { return std::isfinite(x) && x >= 0; })) {
    refuse(file.path(), "{} holds a NaN, an infinity or a negative number", tensor.name);
  }
  return values;
}

}  // namespace

ImportanceMatrix ImportanceMatrix::read(const std::string& path) {
  const tn::File file(path);
  if (file.get<std::string_view>("general.type", "") != "imatrix") {
    refuse(path, "this is not an importance matrix: its general.type is not 'imatrix'");
  }
  ImportanceMatrix matrix{{},
                          file.get("imatrix.datasets", std::vector<std::string>()),
                          file.get<uint32_t>("imatrix.chunk_count", 0),
                          file.get<uint32_t>("imatrix.chunk_size", 0)};
  for (const tn::FileTensor& tensor : file.tensors()) {
    std::string name = tensor.name;
    if (!name.ends_with(sums_suffix)) continue;
    name.resize(name.size() - sums_suffix.size());
    const Entry& entry = matrix.entries[name] = {
        statistics_in(file, tensor), statistics_in(file, file.tensor(name + counts_suffix))};
    if (entry.sums.size() % entry.counts.size() != 0) {
      refuse(path, "{} has {} sums for {} counts", name, entry.sums.size(), entry.counts.size());
    }
  }
  if (matrix.entries.empty()) refuse(path, "the importance matrix has no entries");
  return matrix;
}

void ImportanceMatrix::write(tn::Writer& writer) const {
  writer.set("general.type", "imatrix");
  writer.set("imatrix.datasets", datasets);
  writer.set("imatrix.chunk_count", chunk_count);
  writer.set("imatrix.chunk_size", chunk_size);
  for (const auto& [name, entry] : entries) {
    const int64_t matrices = std::ssize(entry.counts);
    writer.add(name + std::string(sums_suffix), tn::f32,
               {matrices, std::ssize(entry.sums) / matrices});
    writer.add(name + counts_suffix, tn::f32, {matrices, 1});
  }
  for (const auto& [name, entry] : entries) {
    writer.write(entry.sums.data(), entry.sums.size() * sizeof(float));
    writer.write(entry.counts.data(), entry.counts.size() * sizeof(float));
  }
}

void ImportanceMatrix::add(const ImportanceMatrix& other, const std::string& origin) {
  for (const auto& [name, entry] : other.entries) {
    const auto [place, is_new] = entries.emplace(name, entry);
    if (is_new) continue;
    Entry& own = place->second;
    if (own.sums.size() != entry.sums.size() || own.counts.size() != entry.counts.size()) {
      refuse(origin, "it is of another model: {} has {} sums here and {} elsewhere", name,
             entry.sums.size(), own.sums.size());
    }
    std::transform(own.sums.begin(), own.sums.end(), entry.sums.begin(), own.sums.begin(),
                   std::plus());
    std::transform(own.counts.begin(), own.counts.end(), entry.counts.begin(), own.counts.begin(),
                   std::plus());
  }
  datasets.insert(datasets.end(), other.datasets.begin(), other.datasets.end());
  chunk_count += other.chunk_count;
  chunk_size = std::max(chunk_size, other.chunk_size);
}

std::vector<float> ImportanceMatrix::means(const std::string& name, const tn::Shape& shape) const {
  const auto found = entries.find(name);
  if (found == entries.end()) return {};
  const Entry& entry = found->second;
  const Extent extent(shape);
  if (std::ssize(entry.sums) != extent.matrices * extent.columns) {
    refuse(name, "the importance matrix is of another model: it has {} sums for the shape {}",
           entry.sums.size(), shape_text(shape));
  }
  std::vector<float> means(entry.sums.size());
  for (size_t i = 0; i < means.size(); ++i) {
    // An expert that no token reached weighs all of its inputs alike.
    const float count = entry.counts[i / (means.size() / entry.counts.size())];
    means[i] = count > 0 ? entry.sums[i] / count : 1;
  }
  return means;
}

}  // namespace tenon::tools
