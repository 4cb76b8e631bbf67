#include "apps/model/config.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "apps/model/failure.h"
#include "apps/model/file_tensors.h"

namespace tenon::model {
namespace {

using Positions = Architecture::Positions;

constexpr int64_t largest_head = 256;  // that attention takes

constexpr Architecture architectures[] = {
    {.name = "llama", .positions = Positions::rope_adjacent},
    {.name = "qwen2", .positions = Positions::rope_halves},
    {.name = "qwen3", .positions = Positions::rope_halves, .head_norms = true},
    {.name = "gpt2", .positions = Positions::learned, .layer_norm = true, .gated = false},
};

Architecture find_architecture(const tn::File& file) {
  if (file.format() != TN_FILE_GGUF) {
    reject("{} is not a GGUF file; 'tenon convert' makes one from its folder", file.path());
  }
  const auto kind = file.get<std::string>("general.type", "model");
  if (kind != "model") reject("{} is not a model: its general.type is '{}'", file.path(), kind);
  const auto name = file.get<std::string>("general.architecture");
  std::string known;
  for (const Architecture& architecture : architectures) {
    if (name == architecture.name) return architecture;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", architecture.name);
  }
  reject("{}: the architecture '{}' is not one that Tenon runs ({})", file.path(), name, known);
}

// The metadata under an architecture's prefix.
struct Settings {
  const tn::File& file;
  std::string prefix;

  template <class T>
  T positive(const char* key, std::optional<T> fallback = {}) const {
    const T value = fallback ? file.get<T>(prefix + key, *fallback) : file.get<T>(prefix + key);
    if (!(value > 0) || !std::isfinite(static_cast<double>(value))) {
      reject("{}: {}{} is {}, and must be above 0", file.path(), prefix, key, value);
    }
    return value;
  }
};

// YaRN slows the pairs that turn less than once in the original context, leaves those that turn
// over 32 times, and blends the ones between.
void apply_yarn(Rope& rope, const Settings& settings, double factor, int32_t context) {
  const auto original = settings.positive<int32_t>("rope.scaling.original_context_length", context);
  const auto pair_that_turns = [&](double times) {
    return rope.rotated * std::log(original / (2 * std::numbers::pi * times)) /
           (2 * std::log(rope.base));
  };
  const double fast = settings.positive<double>("rope.scaling.yarn_beta_fast", 32);
  const double slow = settings.positive<double>("rope.scaling.yarn_beta_slow", 1);
  const double first = std::max(std::floor(pair_that_turns(fast)), 0.0);
  const double last = std::min(std::ceil(pair_that_turns(slow)), rope.rotated - 1.0);
  rope.factors.resize(rope.rotated / 2, 1);
  for (size_t pair = 0; pair < rope.factors.size(); ++pair) {
    const double slowed = std::clamp((pair - first) / std::max(last - first, 1e-3), 0.0, 1.0);
    rope.factors[pair] /= 1 - slowed + slowed / factor;
  }
  rope.magnitude *= 1 + 0.1 * std::log(std::max(factor, 1.0));
}

Rope read_rope(const Settings& settings, const Config& config) {
  const tn::File& file = settings.file;
  Rope rope;
  rope.base = settings.positive<double>("rope.freq_base", 10000);
  rope.rotated = settings.positive<int32_t>("rope.dimension_count", config.head_size);
  rope.magnitude = settings.positive<double>("rope.scaling.attn_factor", 1);
  if (rope.rotated > config.head_size || rope.rotated % 2 != 0) {
    reject("{}: RoPE cannot turn {} elements of a head of {}", file.path(), rope.rotated,
           config.head_size);
  }
  if (file.find_tensor("rope_freqs.weight")) {
    rope.factors = read_vector(file, "rope_freqs.weight", rope.rotated / 2);
  }
  const auto scaling = file.get<std::string>(settings.prefix + "rope.scaling.type", "linear");
  const auto factor = file.get<double>(settings.prefix + "rope.scaling.factor",
                                       file.get<double>(settings.prefix + "rope.scale_linear", 0));
  if (scaling != "none" && scaling != "linear" && scaling != "yarn") {
    reject("{}: RoPE scaling '{}' is not one that Tenon knows (linear, yarn)", file.path(),
           scaling);
  }
  if (factor > 0 && scaling == "linear") rope.scale = 1 / factor;
  if (factor > 0 && scaling == "yarn") apply_yarn(rope, settings, factor, config.context);
  if (rope.magnitude != 1 && rope.rotated != config.head_size) {
    reject("{}: RoPE that scales only part of a head is not supported", file.path());
  }
  return rope;
}

}  // namespace

Config::Config(const tn::File& file) : architecture(find_architecture(file)) {
  const Settings settings{file, std::string(architecture.name) + "."};
  if (file.get<int64_t>(settings.prefix + "expert_count", 0) > 0) {
    reject("{} is a mixture of experts, which Tenon's commands do not run", file.path());
  }
  width = settings.positive<int32_t>("embedding_length");
  layers = settings.positive<int32_t>("block_count");
  hidden = settings.positive<int32_t>("feed_forward_length");
  context = settings.positive<int32_t>("context_length");
  heads = settings.positive<int32_t>("attention.head_count");
  key_heads = settings.positive<int32_t>("attention.head_count_kv", heads);
  head_size = settings.positive<int32_t>("attention.key_length", width / heads);
  epsilon = settings.positive<double>(architecture.layer_norm ? "attention.layer_norm_epsilon"
                                                              : "attention.layer_norm_rms_epsilon");
  if (head_size > largest_head) {
    reject("{}: it claims heads of {} elements; the limit is {}", file.path(), head_size,
           largest_head);
  }
  if (heads % key_heads != 0) {
    reject("{}: {} heads cannot share {} key heads", file.path(), heads, key_heads);
  }
  const tn::FileTensor embedding = file.tensor("token_embd.weight");
  vocabulary = embedding.rank == 2 ? embedding.shape[0] : 1;
  if (architecture.positions != Positions::learned) rope = read_rope(settings, *this);
}

}  // namespace tenon::model
