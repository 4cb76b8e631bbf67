#include "plugins/sdk/lower/lowering.h"

#include "common/op_table.h"
#include "common/types.h"
#include "plugins/sdk/accesses.h"
#include "plugins/sdk/lower/identities.h"

namespace tenon::sdk {
namespace {

const tn_attr* find_attr(const tn_node& node, tn_attr_tag tag) {
  for (const tn_attr& attr : std::span(node.attrs, node.attr_count)) {
    if (attr.tag == tag) return &attr;
  }
  return nullptr;
}

View lower_custom(Lowering& in) {
  Custom custom{reinterpret_cast<void*>(in.integer(TN_ATTR_OBJECT))};
  for (size_t i = 0; i < in.node().input_count; ++i) {
    const tn_type type = in.node().inputs[i]->type;
    if (is_quantized(type) && (in.storage(in.input(i)).role == Storage::Role::constant ||
                               !is_contiguous(in.input(i).shape, in.input(i).layout))) {
      fail(TN_UNSUPPORTED, "custom: a quantised operand must be contiguous and not a constant");
    }
    custom.inputs.push_back(in.contiguous(in.in_memory(in.input(i), type)));
  }
  View result = custom.result = in.temporary(in.node().type, in.shape());
  in.add(std::move(custom));
  return result;
}

}  // namespace

Lowered lower(const tn_part& part, const Abilities& abilities) {
  return Lowering(part, abilities).run();
}

Lowering::Lowering(const tn_part& part, const Abilities& abilities)
    : part_(part), abilities_(abilities), identities_(find_identities(part)) {
  schedule_.bounds.assign(part.symbol_bounds, part.symbol_bounds + part.symbol_count);
  for (const tn_sum_of_terms& dim : std::span(part.dims, part.dim_count)) {
    Size sum;
    for (const tn_term& term : std::span(dim.terms, dim.term_count)) {
      Size value = term.coefficient;
      for (const uint32_t symbol : std::span(term.symbols, term.symbol_count)) {
        if (schedule_.bounds[symbol] > 1) value *= Size::symbol(symbol);
      }
      sum += value;
    }
    dims_.push_back(sum);
  }
}

Lowered Lowering::run() && {
  schedule_.groups.reserve(part_.node_count);
  schedule_.storages.reserve(part_.node_count);
  users_.reserve(part_.node_count);
  values_.reserve(part_.node_count);
  for (const tn_node* node : std::span(part_.nodes, part_.node_count)) {
    node_ = node;
    shape_.clear();
    for (const tn_dim dim : std::span(node->shape, node->rank)) shape_.push_back(size(dim));
    const uint32_t identity = identities_[node->index];
    values_.push_back(identity == node->index ? lower_node() : values_[identity]);
  }
  return {std::move(schedule_), std::move(users_)};
}

View Lowering::lower_node() {
  const tn_op op = node().op;
  if (op == TN_OP_INPUT) return leaf(Storage::Role::input);
  if (op == TN_OP_STATE) return leaf(Storage::Role::state);
  if (op == TN_OP_CONSTANT) return leaf(Storage::Role::constant);
  if (find_op(op)->family == Family::write) return lower_write(*this);
  if (product(shape()) == 0) return temporary(node().type, shape());

  switch (op) {
    case TN_OP_OUTPUT:
      return output();
    case TN_OP_CUSTOM:
      return lower_custom(*this);
    case TN_OP_CONTIGUOUS:
    case TN_OP_CAST:
    case TN_OP_CONCAT:
    case TN_OP_PAD:
    case TN_OP_REPEAT:
      return lower_copy(*this);
    case TN_OP_CUMSUM:
      return lower_cumsum(*this);
    case TN_OP_ARGSORT:
    case TN_OP_TOP_K:
      return lower_sort(*this);
    case TN_OP_GATHER:
    case TN_OP_GATHER_ALONG:
      return lower_gather(*this);
    case TN_OP_SCATTER:
      return lower_scatter(*this);
    case TN_OP_MATMUL:
      return lower_matmul(*this);
    case TN_OP_MATMUL_INDEXED:
      return lower_matmul_indexed(*this);
    case TN_OP_ATTENTION:
      return lower_attention(*this);
    case TN_OP_ROPE:
      return lower_rope(*this);
    case TN_OP_CONV:
    case TN_OP_CONV_TRANSPOSE:
      return lower_convolution(*this);
    case TN_OP_MAX_POOL:
    case TN_OP_MEAN_POOL:
      return lower_pooling(*this);
    case TN_OP_RESIZE:
      return lower_resize(*this);
    default:
      break;
  }
  switch (find_op(op)->family) {
    case Family::view:
      return lower_view(*this);
    case Family::reduction:
      return lower_reduction(*this);
    case Family::normalization:
      return lower_normalization(*this);
    default:
      return lower_elementwise(*this);
  }
}

View Lowering::leaf(Storage::Role role) {
  View view = temporary(node().type, shape());
  Storage& storage = schedule_.storages.back();
  storage.role = role;
  storage.slot = node().slot;
  storage.constant = node().constant;
  return view;
}

View Lowering::output() {
  // A value that fills a temporary is computed straight into the output.
  const View& value = input(0);
  Storage& storage = schedule_.storages[value.storage];
  if (storage.role == Storage::Role::temporary && storage.type == node().type &&
      is_contiguous(value.shape, value.layout) && product(storage.shape) == product(shape())) {
    storage.role = Storage::Role::output;
    storage.slot = node().slot;
    return value;
  }
  if (is_quantized(node().type)) {
    fail(TN_UNSUPPORTED, "output '", node().name,
         "': a quantised output must come straight from a cast, and only once");
  }
  View result = leaf(Storage::Role::output);
  copy(result, value);
  return result;
}

std::span<const int64_t> Lowering::integers(tn_attr_tag tag) const {
  const tn_attr* attr = find_attr(node(), tag);
  return attr == nullptr ? std::span<const int64_t>() : std::span(attr->integers, attr->count);
}

int64_t Lowering::integer(tn_attr_tag tag) const {
  return integers(tag).empty() ? 0 : integers(tag)[0];
}

double Lowering::real(tn_attr_tag tag) const {
  const tn_attr* attr = find_attr(node(), tag);
  return attr == nullptr ? 0 : attr->real;
}

View Lowering::temporary(tn_type type, const Shape& shape) {
  schedule_.storages.push_back({.type = type, .shape = shape});
  users_.emplace_back();
  return {static_cast<StorageId>(schedule_.storages.size() - 1), shape, Layout::contiguous(shape)};
}

void Lowering::add(decltype(Group::work) work) {
  const auto* program = std::get_if<Program>(&work);
  if (program != nullptr && product(program->shape) == 0) return;
  schedule_.groups.push_back({std::move(work), {node().index}});
  for (const Access& access : accesses(schedule_.groups.back())) {
    Users& users = users_[access.storage];
    if (access.writes) {
      users.writers.push_back(schedule_.groups.size() - 1);
    } else {
      ++users.readers;
    }
  }
}

View Lowering::yield(Builder& builder, Register value) {
  View result = temporary(node().type, builder.shape());
  builder.store(result, value);
  add(builder.take());
  return {result.storage, shape(), Layout::contiguous(shape())};
}

void Lowering::copy(const View& to, const View& from) {
  Builder builder = program(to.shape);
  builder.store(to, builder.load(from));
  add(builder.take());
}

View Lowering::copied(const View& view, tn_type type) {
  View result = temporary(is_quantized(type) ? TN_F32 : type, view.shape);
  copy(result, view);
  return result;
}

void Lowering::fill(const View& view, double value) {
  Builder builder = program(view.shape);
  builder.store(view, builder.number(storage(view).type, value));
  add(builder.take());
}

View Lowering::filled(tn_type type, const Shape& shape, double value) {
  View result = temporary(type, shape);
  fill(result, value);
  return result;
}

View Lowering::reshape(const View& view, const Shape& shape) {
  if (auto layout = reshaped(view.shape, view.layout, shape)) return {view.storage, shape, *layout};
  return {copied(view, storage(view).type).storage, shape, Layout::contiguous(shape)};
}

View Lowering::contiguous(const View& view) {
  if (!is_contiguous(view.shape, view.layout)) return copied(view, storage(view).type);
  return {view.storage, view.shape, {contiguous_strides(view.shape), view.layout.offset}};
}

View Lowering::in_memory(const View& view, tn_type type) {
  const bool usable = storage(view).type == type && storage(view).role != Storage::Role::constant;
  return usable ? view : copied(view, type);
}

View Lowering::for_lines(const View& view) {
  const tn_type type = storage(view).type;
  return in_memory(view, abilities_.any_types ? type : is_float(type) ? TN_F32 : TN_I64);
}

View Lowering::in_rows(const View& view, tn_type type) {
  View result = in_memory(view, type);
  if (result.shape.back() == 1) result.layout.strides.back() = 1;
  return result.layout.strides.back() == 1 ? result : copied(result, type);
}

}  // namespace tenon::sdk
