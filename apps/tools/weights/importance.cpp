#include "apps/tools/weights/importance.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <functional>

#include "apps/text/refuse.h"
#include "apps/text/text_file.h"

namespace tenon::tools {
namespace {

constexpr std::string_view sums_suffix = ".in_sum2";
constexpr const char* counts_suffix = ".counts";

std::vector<float> statistics_from(const std::string& path, std::string_view name,
                                   std::string_view bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  if (values.empty()) refuse(path, "{} is empty", name);
  std::memcpy(values.data(), bytes.data(), bytes.size());
  if (!std::all_of(values.begin(), values.end(),
                   [](float x) { return std::isfinite(x) && x >= 0; })) {
    refuse(path, "{} holds a NaN, an infinity or a negative number", name);
  }
  return values;
}

std::vector<float> statistics_in(const tn::File& file, const tn::FileTensor& tensor) {
  if (tensor.type != tn::f32) refuse(file.path(), "{} must hold F32 numbers", tensor.name);
  return statistics_from(file.path(), tensor.name,
                         {static_cast<const char*>(tensor.data), tensor.bytes});
}

// llama.cpp's older format has no signature. It starts with two small numbers: the count of entries
// and the length of the first name.
bool is_dat_file(const std::string& path) {
  uint32_t start[2] = {};
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(start), sizeof start);
  return start[0] > 0 && start[0] < 1 << 20 && start[1] > 0 && start[1] < 256;
}

ImportanceMatrix read_dat_file(const std::string& path) {
  const std::string bytes = text::read_bytes(path);
  std::string_view rest = bytes;
  const auto take = [&](uint64_t count) {
    if (count > rest.size()) refuse(path, "the file is cut short, at {} bytes", bytes.size());
    rest.remove_prefix(count);
    return std::string_view(rest.data() - count, count);
  };
  const auto number = [&] {
    uint32_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  };
  ImportanceMatrix matrix;
  for (uint32_t left = number(); left > 0; --left) {
    const std::string name(take(number()));
    const auto calls = static_cast<float>(number());
    matrix.entries[name] = {statistics_from(path, name, take(number() * sizeof(float))), {calls}};
  }
  if (!rest.empty()) matrix.chunk_count = number();
  if (!rest.empty()) matrix.datasets.emplace_back(take(number()));

  // It counts chunks, not tokens, and does not tell their size: llama-imatrix's default is taken.
  matrix.chunk_size = 512;
  for (auto& [name, entry] : matrix.entries) {
    for (float& sum : entry.sums) sum *= static_cast<float>(matrix.chunk_size);
    entry.counts[0] *= static_cast<float>(matrix.chunk_size);
  }
  return matrix;
}

}  // namespace

ImportanceMatrix ImportanceMatrix::read(const std::string& path) {
  if (is_dat_file(path)) return read_dat_file(path);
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
