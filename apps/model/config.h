// What a GGUF file's metadata says about a decoder-only transformer.
#pragma once

#include <tenon/formats.hpp>
#include <tenon/tenon.hpp>

#include <string>
#include <vector>

namespace tenon::model {

// The ways in which the architectures differ. Biases are used wherever a file has them.
struct Architecture {
  enum class Positions { rope_adjacent, rope_halves, learned };

  const char* name;
  Positions positions;
  bool layer_norm = false;  // else RMS norm
  bool gated = true;        // silu(gate) * up, else gelu(up)
  bool head_norms = false;  // an RMS norm on each head of q and k
};

struct Rope {
  double base = 10000;
  double scale = 1;            // of positions
  double magnitude = 1;        // of the turned elements
  int64_t rotated = 0;         // elements of a head
  std::vector<float> factors;  // that divide each pair's frequency; empty for none
};

struct Config {
  // Throws tn::Error for an unknown architecture, or sizes that are missing or do not fit together.
  explicit Config(const tn::File& file);

  Architecture architecture{};
  int64_t vocabulary = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_size = 0;
  int64_t hidden = 0;   // of the feed-forward network
  int64_t context = 0;  // that it was trained for
  double epsilon = 0;
  Rope rope;
};

}  // namespace tenon::model
