// Importance matrices: how large each input of each weight matrix was on some text.
#pragma once

#include <map>

#include "apps/tools/weights/source.h"

namespace tenon::tools {

struct ImportanceMatrix {
  struct Entry {
    std::vector<float> sums;    // [matrices, columns]: of the inputs' squares
    std::vector<float> counts;  // [matrices]: of the tokens that were summed
  };

  std::map<std::string, Entry> entries;  // by the weights' names, such as "blk.0.attn_q.weight"
  std::vector<std::string> datasets;
  uint32_t chunk_count = 0;
  uint32_t chunk_size = 0;

  // From GGUF or llama.cpp's older .dat format. Throws if the file is no importance matrix, or
  // holds a number that is negative or not finite.
  static ImportanceMatrix read(const std::string& path);

  // Declares and writes everything; the caller commits.
  void write(tn::Writer& writer) const;

  // Pools the statistics. `origin` names `other` in errors.
  void add(const ImportanceMatrix& other, const std::string& origin);

  // The mean squares for weights of this name and shape; empty if it has none.
  std::vector<float> means(const std::string& name, const tn::Shape& shape) const;
};

}  // namespace tenon::tools
