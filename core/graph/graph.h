// Graphs and their nodes.
#pragma once

#include <tenon/ops.h>

#include <deque>
#include <map>
#include <set>

#include "common/op_table.h"
#include "common/size.h"
#include "core/memory/tensor.h"

namespace tenon::core {

// What a run's symbols must satisfy: `slack` is not negative.
struct Condition {
  Size slack;
  std::string need;  // such as "the slice must end inside its axis"
};

struct CustomOp : Counted<CustomOp> {
  CustomOp(tn_device& owner, void* its_object) : device(&owner), object(its_object) {}
  ~CustomOp() {
    if (give_back != nullptr) give_back(object);
  }

  const Ref<tn_device> device;
  void* const object;
  tn_release_fn give_back = nullptr;
};

struct Symbols {
  std::vector<std::string> names;
  std::vector<int64_t> bounds;

  std::string text(const Size& size) const;
  std::string text(tn_type type, const Shape& shape) const;  // such as "F32 [tokens,64]"
};

}  // namespace tenon::core

struct tn_value {
  uint32_t rank() const { return shape.size(); }
  bool is_view() const { return tenon::find_op(op)->family == tenon::Family::view; }
  bool is_write() const { return tenon::find_op(op)->family == tenon::Family::write; }
  std::string text() const;   // its type and shape
  std::string title() const;  // its op, and its name if it has one

  tn_graph* graph = nullptr;
  uint32_t index = 0;
  tn_op op = 0;
  tn_type type = 0;
  int block_axis = -1;  // of a quantised value: the axis along which its blocks run
  tenon::Shape shape;
  std::vector<tn_dim> dims;
  tenon::core::Extent extent{};  // at the symbols' bounds
  std::vector<tn_value*> inputs;
  std::vector<tn_attr> attrs;
  std::vector<int64_t> integers;  // those of all the attributes, in order
  std::vector<tenon::core::Condition> conditions;
  std::string name;
  tenon::core::Ref<tn_device> hint;

  tn_value* root = nullptr;  // what it is a view of, through any number of views; else itself
  bool superseded = false;   // a version of state that has been written over

  tenon::core::Ref<tn_constant> constant;
  tenon::core::Ref<tn_tensor> state;  // in every version
  tenon::core::Ref<tenon::core::CustomOp> custom;
};

struct tn_graph : tenon::core::Counted<tn_graph> {
 public:
  using Size = tenon::Size;

  tn_graph();

  // Between sizes and the numbers that stand for them. size() throws for a number that does not.
  tn_dim dim(const Size& size);
  Size size(tn_dim dim) const;
  tenon::Shape shape(uint32_t rank, const tn_dim* dims) const;

  void check_name_is_free(const char* name) const;  // among symbols, inputs and outputs
  void rename(tn_value& value, std::string name);
  void check() const;  // throws the first error

  std::deque<tn_value> values;
  tenon::core::Symbols symbols;
  std::set<std::string, std::less<>> bound_names;
  std::set<std::pair<std::string, uint32_t>> named_values;
  std::map<std::pair<const void*, const char*>, const tn_value*> states;  // by space and address
  tenon::core::Ref<tn_device> hint;
  tenon::core::Outcome error;

 private:
  tn_dim first_dim_;
  std::vector<Size> sizes_;
  std::map<Size, tn_dim, Size::Order> dims_;
};
