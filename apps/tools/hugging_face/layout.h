// How the modules of Hugging Face's models map to GGUF's tensors.
#pragma once

#include <optional>

#include "apps/tools/weights/source.h"

namespace tenon::tools {

// The size of an axis.
enum class Size { none, width, queries, keys, three_widths, hidden, head, tokens, positions };

enum class Bias { no, optional, yes };

struct Module {
  std::string_view theirs;  // with {} for the layer, and without "model." or "transformer."
  std::string_view ours;
  Size rows;
  Size columns = Size::none;
  Bias bias = Bias::no;
};

// Empty for an unknown architecture.
std::vector<Module> modules_of(std::string_view architecture);

std::string_view without_model_prefix(std::string_view name);

// GGUF's name for a module such as "model.layers.3.mlp.up_proj", if it has one.
std::optional<std::string> gguf_module_name(std::string_view architecture, std::string_view theirs);

// The rows, or the bias, of the module with GGUF's `name`, in GGUF's order.
Source in_gguf_order(std::string_view architecture, std::string_view name, const Source& source,
                     int64_t head_size);

// Whether the module's matrix is saved as [in, out].
bool is_saved_transposed(std::string_view architecture, std::string_view name);

}  // namespace tenon::tools
