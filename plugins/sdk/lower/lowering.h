// What the rules that lower each op have to work with.
#pragma once

#include <map>

#include "plugins/sdk/lower/builder.h"
#include "plugins/sdk/passes.h"

namespace tenon::sdk {

class Lowering {
 public:
  Lowering(const tn_part& part, const Abilities& abilities);
  Lowered run() &&;

  const Abilities& abilities() const { return abilities_; }

  // ---- The node at hand ----

  const tn_node& node() const { return *node_; }
  const Shape& shape() const { return shape_; }
  const View& input(size_t i) const { return values_[node_->inputs[i]->index]; }

  // Equal values have one identity, and so do no two versions of a state.
  uint32_t input_identity(size_t i) const { return identities_[node_->inputs[i]->index]; }

  // An attribute that is absent gives nothing, or 0.
  std::span<const int64_t> integers(tn_attr_tag tag) const;
  int64_t integer(tn_attr_tag tag) const;
  double real(tn_attr_tag tag) const;
  Size size(tn_dim dim) const { return dim >= 0 ? Size(dim) : dims_[TN_DIM_INDEX(dim)]; }

  // ---- Making groups ----

  const Storage& storage(const View& view) const { return schedule_.storages[view.storage]; }
  View temporary(tn_type type, const Shape& shape);
  Builder program(const Shape& shape) const { return {schedule_.storages, shape}; }
  void add(decltype(Group::work) work);

  // Adds the program, with `value` stored in a new temporary of the node's type and shape.
  View yield(Builder& builder, Register value);

  void copy(const View& to, const View& from);
  View copied(const View& view, tn_type type);
  void fill(const View& view, double value);
  View filled(tn_type type, const Shape& shape, double value);

  // Each of these copies the view only if it has to.
  View reshape(const View& view, const Shape& shape);
  View contiguous(const View& view);
  View in_memory(const View& view, tn_type type);  // of that type, and not a packed constant
  View in_rows(const View& view, tn_type type);    // that, with stride 1 on the last axis

  // In memory, as F32 or I64 unless the plugin takes any types.
  View for_lines(const View& view);

  // Values that several nodes can share, under a key that spells out how they were made.
  std::map<std::string, std::vector<View>> shared;

 private:
  View lower_node();
  View leaf(Storage::Role role);
  View output();

  const tn_part& part_;
  Abilities abilities_;
  std::vector<uint32_t> identities_;
  Schedule schedule_;
  std::vector<Users> users_;
  std::vector<Size> dims_;
  std::vector<View> values_;
  const tn_node* node_ = nullptr;
  Shape shape_;
};

// The rules, a file for each family. Each returns the node's value, which is not empty.
View lower_view(Lowering& in);
View lower_copy(Lowering& in);  // CONTIGUOUS, CAST, CONCAT, PAD and REPEAT
View lower_elementwise(Lowering& in);
View lower_reduction(Lowering& in);
View lower_normalization(Lowering& in);
View lower_cumsum(Lowering& in);
View lower_sort(Lowering& in);
View lower_gather(Lowering& in);
View lower_scatter(Lowering& in);
View lower_write(Lowering& in);
View lower_matmul(Lowering& in);
View lower_matmul_indexed(Lowering& in);
View lower_attention(Lowering& in);
View lower_rope(Lowering& in);
View lower_convolution(Lowering& in);
View lower_pooling(Lowering& in);
View lower_resize(Lowering& in);

// Multiplies activations [batch..., rows..., depth...] by weights [batch..., columns, depth], and
// returns a contiguous [batch..., rows..., columns].
View add_matmul(Lowering& in, const PaddedView& activations, size_t depth_rank, const View& weights,
                const std::optional<Matmul::Experts>& experts = {});

// The elements of `view` at these strides and offset into its row-major order.
View window_on(Lowering& in, const View& view, const Shape& shape);

}  // namespace tenon::sdk
