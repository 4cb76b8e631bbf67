// A compiled part of a graph: groups to run in order, and the memory that they use. A plugin turns
// each group into a kernel or a pass. No group is empty, whatever the symbols are, and only loads
// and the weights of a Matmul read constants.
#pragma once

#include <tenon/plugin.h>

#include <string>
#include <variant>

#include "plugins/sdk/program.h"

namespace tenon::sdk {

// Row-major memory. Layouts count a constant's elements in row-major order too, however the plugin
// has packed it.
struct Storage {
  enum class Role { input, output, state, constant, temporary };

  Role role = Role::temporary;
  tn_type type = TN_F32;
  Shape shape;
  uint32_t slot = 0;         // input, output, state
  void* constant = nullptr;  // the plugin's own object
  int64_t arena_offset = 0;  // temporary: a multiple of 256

  // Where it is in a run. A constant is wherever the plugin put it.
  void* address(const tn_run& run) const {
    return role == Role::temporary ? static_cast<char*>(run.arena) + arena_offset
                                   : run.addresses[slot];
  }
};

// For each batch entry, activations [rows, depth] times the transposes of several weights
// [columns, depth]. The programs' rows count batch entries and rows together.
struct Matmul {
  // Weights that share an epilogue, such as the two sides of a gate. Each is a view
  // [batch..., columns, depth], and all have one type. Floats come with any strides. Quantised
  // weights are always whole matrices of a constant, whose last two axes are [columns, depth].
  struct Section {
    Size columns;
    std::vector<View> weights;  // two only if nothing is `paired`, else one
    Program epilogue;           // over rows and columns; it has no reductions
    int64_t pair_distance = 0;  // a power of two up to 64, or 0 if no product is `paired`
  };

  // For mixtures of experts: each batch entry's weights lie `id * stride` elements further on. An
  // id outside [0, count) fails the run with TN_OUT_OF_RANGE.
  struct Experts {
    View ids;  // I64 [batch...]
    Size stride;
    Size count;
  };

  Shape batch;  // empty if every row meets the same weights
  Size rows;
  Size depth;
  Program activation;  // over rows and depth; it stores nothing, and its last register is the value
  std::vector<Section> sections;
  std::optional<Experts> experts;  // then there is one section, with one weight
  bool tf32 = false;
};

// As tn_attention(). Each view has stride 1 on its last axis, but the mask may have any. A length
// outside [0, keys] fails the run with TN_OUT_OF_RANGE.
struct Attention {
  View queries;                 // F32 [batch, queries, heads, size]
  View keys;                    // [batch, keys, key heads, size], of a float type
  View values;                  // likewise, of the same type
  std::optional<View> lengths;  // I32 [batch]
  std::optional<View> mask;     // F32 [batch, heads, queries, keys]
  View result;                  // F32, contiguous, with the queries' shape
  double scale = 1;
  double soft_cap = 0;
  int64_t window = 0;
  bool causal = false;
};

// Running sums along the last axis. Both views have one shape, and are both F32 or both I64.
struct Scan {
  View source;
  View result;
};

// Stable argsort along the last axis of an F32 or I64 source, with NaN as the largest and the two
// zeros equal. The result is I32, and its last axis says how many indices to keep.
struct Sort {
  View source;
  View result;
  bool descending = false;
};

// target[..., indices[..., i]] = updates[..., i] for each i in order, or += if `accumulate`. The
// target and the updates are both F32 or both I64, and the indices are I64. An index outside the
// target's last axis is skipped and fails the run with TN_OUT_OF_RANGE.
struct Scatter {
  View indices;
  View updates;
  View target;
  bool accumulate = false;
};

// Encodes contiguous F32 [rows, columns] as blocks of the result's type, in GGUF's layout.
struct Quantize {
  View source;
  std::optional<View> importance;  // F32 [rows, columns], with stride 1 on the last axis
  StorageId result = no_storage;
};

// TN_OP_CUSTOM. Every view is contiguous.
struct Custom {
  void* object = nullptr;
  std::vector<View> inputs;
  View result;
};

struct Group {
  std::variant<Program, Matmul, Attention, Scan, Sort, Scatter, Quantize, Custom> work;
  SmallVector<uint32_t, 6> nodes;  // those of the tn_part that it computes

  // For tn_group_info.
  std::string label;
  uint64_t bytes = 0;
  uint64_t operations = 0;
};

struct Schedule {
  std::vector<int64_t> bounds;  // of the symbols
  std::vector<Storage> storages;
  std::vector<Group> groups;
  int64_t arena_bytes = 0;  // a multiple of 256; a plugin may put scratch memory after it

  // tn_plugin::plan_group, for a plugin that runs these groups.
  tn_status describe_group(uint32_t index, tn_group_info* out_info) const;
};

// Throws TN_UNSUPPORTED unless compile() knows the node's op, types and attributes. TN_OP_CUSTOM
// passes, since the core offers it only to the device that made it.
void check_supported(const tn_node& node);

// The forms that suit a plugin, where they are not the plainest ones.
struct Abilities {
  // Windows are read through guarded loads, and not from a padded copy.
  bool guarded_loads = false;

  // Storing every other element costs more than a further pass that interleaves them.
  bool dense_stores = false;

  // The source of a Scan or a Sort, and a Scatter's indices and updates, keep their own plain type.
  bool any_types = false;
  bool any_indices = false;  // the same for the indices alone

  // Picking elements one by one costs more than a further pass along rows. So an image is resized
  // an axis at a time, and a group norm first lays its operand out. A reduction over compact
  // windows that need padding is guarded on each of the image's axes, and its rows have stride 1.
  bool prefers_rows = false;
};

// Lowers the part, fuses it unless its flags say not to, and plans its arena.
Schedule compile(const tn_part& part, const Abilities& abilities = {});

}  // namespace tenon::sdk
