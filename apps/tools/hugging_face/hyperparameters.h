// What config.json says of a model.
#pragma once

#include "apps/tools/hugging_face/layout.h"
#include "apps/tools/hugging_face/settings.h"

namespace tenon::tools {

struct Hyperparameters {
  std::string architecture;
  uint32_t layers = 0;
  uint32_t width = 0;
  uint32_t hidden = 0;
  uint32_t heads = 0;
  uint32_t key_heads = 0;
  uint32_t head_size = 0;
  uint32_t tokens = 0;
  uint32_t positions = 0;
  bool is_tied = false;
  std::vector<float> rope_factors;  // what each frequency is divided by; may be empty

  int64_t size_of(Size size) const;
};

// Sets the architecture's keys. A setting that GGUF cannot express is refused by name.
Hyperparameters convert_config(const Settings& config, tn::Writer& writer);

}  // namespace tenon::tools
