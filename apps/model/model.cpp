#include "apps/model/model.h"

#include <algorithm>
#include <set>

#include "apps/model/failure.h"
#include "apps/model/file_tensors.h"

namespace tenon::model {
namespace {

// Collects the constants that a model needs, so that a faulty file fails before any is made.
class Loader {
 public:
  explicit Loader(const tn::File& file) : file_(file) {}

  bool has(const std::string& name) const { return file_.find_tensor(name).has_value(); }
  void place(const tn::Device& device) { device_ = device; }

  void norm(Module& norm, const std::string& stem, int64_t size) {
    norm.name = stem;
    want(norm.weight, stem + ".weight", {size}, 0, size);
    if (has(stem + ".bias")) want(norm.bias, stem + ".bias", {size}, 0, size);
  }

  void linear(Module& linear, const std::string& stem, int64_t out, int64_t in) {
    rows(linear, stem, out, in, 0, out);
  }

  void rows(Module& linear, const std::string& stem, int64_t out, int64_t in, int64_t first,
            int64_t count) {
    linear.name = stem;
    linear.first_row = first;
    want(linear.weight, stem + ".weight", {out, in}, first, count);
    if (has(stem + ".bias")) want(linear.bias, stem + ".bias", {out}, first, count);
  }

  void load(const char* architecture, const std::function<void(uint64_t)>& on_loaded) const {
    for (const tn::FileTensor& tensor : file_.tensors()) {
      if (used_.contains(tensor.name)) continue;
      reject("{}: the tensor {} has no place in a {} model of this size", file_.path(), tensor.name,
             architecture);
    }
    for (const Wanted& wanted : wanted_) {
      const uint64_t bytes = tn::type_bytes(wanted.type, wanted.shape);
      *wanted.constant = tn::Constant(wanted.device, wanted.type, wanted.shape, wanted.data, bytes);
      if (on_loaded) on_loaded(bytes);
    }
  }

 private:
  struct Wanted {
    tn::Constant* constant;
    tn::Device device;
    tn::Type type;
    tn::Shape shape;
    const char* data;
  };

  void want(tn::Constant& constant, const std::string& name, tn::Shape shape, int64_t first,
            int64_t count) {
    const tn::FileTensor tensor = checked_tensor(file_, name, shape);
    const char* data = static_cast<const char*>(tensor.data) + tensor.bytes / shape[0] * first;
    shape[0] = count;
    wanted_.push_back({&constant, device_, tensor.type, std::move(shape), data});
    used_.insert(name);
  }

  const tn::File& file_;
  tn::Device device_;
  std::vector<Wanted> wanted_;
  std::set<std::string> used_{"rope_freqs.weight"};  // which Config reads
};

void want_block(Loader& loader, Block& block, const Config& config, const std::string& prefix) {
  const int64_t width = config.width;
  const int64_t queries = config.heads * config.head_size;
  const int64_t keys = config.key_heads * config.head_size;
  loader.place(block.device);
  loader.norm(block.attention_norm, prefix + "attn_norm", width);
  if (const std::string fused = prefix + "attn_qkv"; loader.has(fused + ".weight")) {
    const int64_t all = queries + 2 * keys;
    loader.rows(block.query, fused, all, width, 0, queries);
    loader.rows(block.key, fused, all, width, queries, keys);
    loader.rows(block.value, fused, all, width, queries + keys, keys);
  } else {
    loader.linear(block.query, prefix + "attn_q", queries, width);
    loader.linear(block.key, prefix + "attn_k", keys, width);
    loader.linear(block.value, prefix + "attn_v", keys, width);
  }
  if (config.architecture.head_norms) {
    loader.norm(block.query_norm, prefix + "attn_q_norm", config.head_size);
    loader.norm(block.key_norm, prefix + "attn_k_norm", config.head_size);
  }
  loader.linear(block.attention_output, prefix + "attn_output", width, queries);
  loader.norm(block.feed_forward_norm, prefix + "ffn_norm", width);
  if (config.architecture.gated)
    loader.linear(block.gate, prefix + "ffn_gate", config.hidden, width);
  loader.linear(block.up, prefix + "ffn_up", config.hidden, width);
  loader.linear(block.down, prefix + "ffn_down", width, config.hidden);
}

// Blocks on one device share one constant, so that their rotations are plainly the same.
void add_rope_factors(std::vector<Block>& blocks, const std::vector<float>& factors) {
  tn::Constant shared;
  for (Block& block : blocks) {
    if (!shared || shared.device() != block.device) {
      shared = tn::Constant(block.device, tn::f32, {std::ssize(factors)}, factors);
    }
    block.rope_factors = shared;
  }
}

}  // namespace

Model::Model(const tn::File& file, const Placement& placement,
             const std::function<void(uint64_t)>& on_loaded)
    : config(file) {
  // Before memory is sized by a count that the file only claims.
  for (int64_t i = 0; i < config.layers; ++i)
    file.tensor(fmt::format("blk.{}.attn_norm.weight", i));
  blocks.resize(config.layers);

  Loader loader(file);
  for (int64_t i = 0; i < config.layers; ++i) {
    blocks[i].device = config.layers - i <= placement.main_layers ? placement.main : placement.rest;
    want_block(loader, blocks[i], config, fmt::format("blk.{}.", i));
  }
  devices = {blocks.back().device};
  if (blocks.front().device != devices.front()) devices.push_back(blocks.front().device);

  const bool tied = !loader.has("output.weight");
  loader.place(devices.front());
  loader.norm(output_norm, "output_norm", config.width);
  if (!tied) loader.linear(output, "output", config.vocabulary, config.width);
  loader.place(tied ? devices.front() : devices.back());
  loader.linear(embedding, "token_embd", config.vocabulary, config.width);
  if (config.architecture.positions == Architecture::Positions::learned) {
    loader.linear(position_embedding, "position_embd", config.context, config.width);
  }
  loader.load(config.architecture.name, on_loaded);

  if (tied) output = {.name = "output", .weight = embedding.weight};
  if (!config.rope.factors.empty()) add_rope_factors(blocks, config.rope.factors);
  if (blocks.front().key.weight.type() == tn::f32) cache_type = tn::f32;
}

std::vector<Module*> Model::modules(const std::string& name) {
  std::vector<Module*> all{&embedding, &position_embedding, &output_norm, &output};
  for (Block& block : blocks) {
    all.insert(all.end(), {&block.attention_norm, &block.query_norm, &block.key_norm,
                           &block.feed_forward_norm, &block.query, &block.key, &block.value,
                           &block.attention_output, &block.gate, &block.up, &block.down});
  }
  std::erase_if(all, [&](const Module* module) { return module->name != name; });
  return all;
}

}  // namespace tenon::model
