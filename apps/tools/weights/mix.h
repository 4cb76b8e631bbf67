// The types that a name such as Q4_K_M gives a model's tensors. They are llama-quantize's, so that
// files of one name have one size.
#pragma once

#include "apps/tools/weights/source.h"

namespace tenon::tools {

struct Mix {
  const char* name;
  uint32_t file_type;        // general.file_type
  tn::Type type;             // of most matrices
  tn::Type promoted = type;  // of attn_v and ffn_down, in the layers that matter most
};

std::vector<std::string> mix_names();
const Mix& mix_named(const std::string& name);

// NULL if there is none.
const Mix* mix_numbered(uint32_t file_type);
const Mix* mix_mostly(tn::Type type);

struct ModelFacts {
  int64_t layers = 0;
  int64_t experts = 0;
  bool is_tied = false;
  bool has_importance = false;
};

// The number in "blk.12.attn_q.weight"; -1 outside the layers.
int64_t layer_of(const std::string& name);

// Whether runtimes take this tensor in any type. Others, such as norms, keep theirs.
bool is_quantizable(const std::string& name, const tn::Shape& shape);

tn::Type type_in_mix(const Mix& mix, const ModelFacts& model, const std::string& name);

// `type`, or a more precise one if rows of this length are not whole blocks of it.
tn::Type type_that_fits(tn::Type type, int64_t columns);

}  // namespace tenon::tools
