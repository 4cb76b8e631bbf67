// Small random models, and the files that go with them.
#pragma once

#include <tenon/formats.hpp>
#include <tenon/tenon.hpp>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace tenon::test {

struct Array {
  std::vector<int64_t> shape;
  std::vector<double> values;
};

// Every element is a multiple of 1/512 that F16, BF16 and Q8_0 all hold exactly.
Array random_array(const std::vector<int64_t>& shape, uint32_t seed);

using Metadata = std::function<void(tn::Writer&)>;

// Matrices are stored as `type`, and vectors as F32.
void write_gguf(const std::string& path, const Metadata& metadata,
                const std::map<std::string, Array>& tensors, tn::Type type = tn::f32);

// Its tokens are the 256 bytes in order, "\1\1", and two control tokens.
struct TinyModel {
  static constexpr int64_t vocabulary = 259, bos = 257, eos = 258;
  static constexpr int64_t width = 64, layers = 3, heads = 4, hidden = 96, context = 128;
  static constexpr double epsilon = 1.0 / 1024, rope_base = 500;

  // llama has RoPE factors and an output of its own, qwen2 has biases, and qwen3 has wide heads.
  explicit TinyModel(std::string name = "llama", uint32_t seed = 1);

  void write(const std::string& path, tn::Type type = tn::f32, const Metadata& more = {}) const;

  std::string architecture;
  int64_t key_heads;
  int64_t head_size;
  double rope_scale = 1;
  std::map<std::string, Array> tensors;
};

}  // namespace tenon::test
