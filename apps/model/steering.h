// Control vectors: a direction for each block, added to its output to steer the text.
#pragma once

#include "apps/model/direction.h"
#include "apps/model/pass.h"

namespace tenon::model {

// An entry for each block. Files have no direction for block 0, so that entry is empty.
using ControlVector = std::vector<std::vector<float>>;

// Adds `scale` times the file's directions to `sum`. Throws tn::Error if they are another model's.
void add_control_vector(ControlVector& sum, const tn::File& file, double scale,
                        const Config& config);

void write_control_vector(tn::Writer& writer, const ControlVector& directions,
                          const Config& config);

void steer(Model& model, const ControlVector& directions);

// Measures, at each block's output, how positive prompts differ from their negative partners.
class Contrast {
 public:
  Contrast(const Model& model, int64_t context, int64_t batch, Method method);

  // The two have one length, and each position gives a difference.
  void add(std::span<const Token> positive, std::span<const Token> negative);

  std::vector<float> direction(size_t block) const { return blocks_[block - 1].direction(); }

 private:
  Cache cache_;
  Pass pass_;
  std::vector<Differences> blocks_;  // from block 1
};

}  // namespace tenon::model
