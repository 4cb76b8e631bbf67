#include "core/plan/signature.h"

namespace tenon::core {

Signature::Signature(const tn_graph& graph, const std::vector<const tn_value*>& live)
    : symbols(graph.symbols), symbol_used_(graph.symbols.names.size()) {
  symbols.bounds.resize(symbols.names.size());
  for (const tn_value* value : live) {
    for (const Size& size : value->shape) add_size(size);
    for (const tn_attr& attr : value->attrs) {
      for (uint32_t i = 0; i < attr.count && holds_dims(attr); ++i)
        add_size(graph.size(attr.integers[i]));
    }
    for (const Condition& condition : value->conditions) {
      conditions_.try_emplace(condition.slack, value->title() + ": " + condition.need);
    }
    if (value->op != TN_OP_INPUT && value->op != TN_OP_OUTPUT) continue;

    Port port{value->name, value->op == TN_OP_OUTPUT, value->type, value->shape, {}, {}};
    for (uint32_t axis = 0; axis < value->rank(); ++axis) {
      const Size& size = value->shape[axis];
      port.dims.push_back(dim(size));
      if (size.fixed()) continue;
      const uint32_t symbol = size.terms()[0].symbols[0];
      if (size == Size::symbol(symbol)) port.symbol_axes.emplace_back(axis, symbol);
    }
    if (port.output) outputs.push_back(ports.size());
    ports.push_back(std::move(port));
  }
  for (uint32_t entry = 0; entry < ports.size() + symbols.names.size(); ++entry)
    entries_[name_of(entry)] = entry;
}

void Signature::add_size(const Size& size) {
  if (size.fixed() ||
      !dims_.try_emplace(size, TN_DIM_INDEX(static_cast<int64_t>(sizes.size()))).second)
    return;
  sizes.push_back(size);
  for (const Size::Term& term : size.terms()) {
    for (const uint32_t symbol : term.symbols) symbol_used_[symbol] = true;
  }
}

tn_dim Signature::dim(const Size& size) const {
  return size.fixed() ? size.constant() : dims_.at(size);
}

const std::string& Signature::name_of(uint32_t entry) const {
  return entry < ports.size() ? ports[entry].name : symbols.names[entry - ports.size()];
}

uint32_t Signature::look_up(std::string_view name) const {
  if (const auto found = entries_.find(name); found != entries_.end()) return found->second;
  std::string known;
  for (uint32_t entry = 0; entry < std::min<size_t>(entries_.size(), 12); ++entry)
    known += cat(" '", name_of(entry), "'");
  fail(TN_NOT_FOUND, "the plan has no input, output or symbol named '", name, "'; it has",
       known.empty() ? " none" : known, entries_.size() > 12 ? " and more" : "");
}

uint32_t Signature::port(std::string_view name) const {
  const uint32_t entry = look_up(name);
  if (entry >= ports.size()) fail(TN_INVALID_ARGUMENT, "'", name, "' is a symbol");
  return entry;
}

Bound Signature::prepare() const {
  Bound bound;
  bound.tensors.resize(ports.size());
  bound.symbols.resize(symbols.names.size());
  bound.checked_symbols.resize(symbols.names.size());
  bound.dims.resize(sizes.size());
  bound.last_order.resize(entries_.size());
  return bound;
}

void Signature::take(const tn_binding& binding, uint32_t entry, Bound& bound) const {
  const char* name = binding.name;
  if (entry < ports.size()) {
    if (binding.tensor == nullptr) fail(TN_INVALID_ARGUMENT, "the tensor for '", name, "' is NULL");
    if (std::exchange(bound.tensors[entry], binding.tensor) == nullptr) return;
  } else {
    const size_t symbol = entry - ports.size();
    if (binding.tensor != nullptr)
      fail(TN_INVALID_ARGUMENT, "'", name, "' is a symbol, and takes a value and no tensor");
    if (binding.value < 1 || binding.value > symbols.bounds[symbol]) {
      fail(TN_INVALID_ARGUMENT, "the symbol '", name, "' must be from 1 to ",
           symbols.bounds[symbol], ", not ", binding.value);
    }
    if (std::exchange(bound.symbols[symbol], binding.value) == 0) return;
  }
  fail(TN_INVALID_ARGUMENT, "'", name, "' is bound twice");
}

void Signature::infer_symbols(const Port& port, const tn_tensor& tensor, Bound& bound) const {
  if (tensor.type != port.type || tensor.rank != port.dims.size()) mismatch(port, tensor, bound);
  for (const auto& [axis, symbol] : port.symbol_axes) {
    if (bound.symbols[symbol] != 0) continue;
    const int64_t size = tensor.sizes[axis];
    if (size < 1 || size > symbols.bounds[symbol]) {
      fail(TN_INVALID_ARGUMENT, "'", port.name, "' is bound to ", tensor.text(),
           ", but the symbol '", symbols.names[symbol], "' must be from 1 to ",
           symbols.bounds[symbol]);
    }
    bound.symbols[symbol] = size;
  }
}

void Signature::evaluate(Bound& bound) const {
  for (size_t symbol = 0; symbol < bound.symbols.size(); ++symbol) {
    if (bound.symbols[symbol] != 0) continue;
    if (symbol_used_[symbol])
      fail(TN_INVALID_ARGUMENT, "the symbol '", symbols.names[symbol], "' is not bound");
    bound.symbols[symbol] = 1;
  }
  if (bound.symbols == bound.checked_symbols) return;
  for (const auto& [slack, need] : conditions_) {
    if (slack.at(bound.symbols) < 0)
      fail(TN_INVALID_ARGUMENT, need, " does not hold", symbol_values(bound));
  }
  for (size_t i = 0; i < sizes.size(); ++i) bound.dims[i] = sizes[i].at(bound.symbols);
  bound.checked_symbols = bound.symbols;
}

void Signature::bind(std::span<const tn_binding> bindings, bool complete, Bound& bound) const {
  std::ranges::fill(bound.tensors, nullptr);
  std::ranges::fill(bound.symbols, 0);
  for (size_t i = 0; i < bindings.size(); ++i) {
    const char* name = given_text(bindings[i].name, "a binding's name");
    const bool remembered = i < bound.last_order.size();
    const bool as_before =
        remembered && std::strcmp(name_of(bound.last_order[i]).c_str(), name) == 0;
    const uint32_t entry = as_before ? bound.last_order[i] : look_up(name);
    if (remembered) bound.last_order[i] = entry;
    take(bindings[i], entry, bound);
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (bound.tensors[i] != nullptr) {
      infer_symbols(ports[i], *bound.tensors[i], bound);
    } else if (complete) {
      fail(TN_INVALID_ARGUMENT, "the ", ports[i].output ? "output '" : "input '", ports[i].name,
           "' is not bound");
    }
  }
  evaluate(bound);
  for (size_t i = 0; i < ports.size(); ++i) {
    const tn_tensor* tensor = bound.tensors[i];
    for (uint32_t axis = 0; tensor != nullptr && axis < tensor->rank; ++axis) {
      if (tensor->sizes[axis] != value(ports[i].dims[axis], bound))
        mismatch(ports[i], *tensor, bound);
    }
  }
}

void Signature::mismatch(const Port& port, const tn_tensor& tensor, const Bound& bound) const {
  fail(TN_INVALID_ARGUMENT, "'", port.name, "' is ", symbols.text(port.type, port.shape),
       symbol_values(bound), ", but is bound to ", tensor.text());
}

std::string Signature::symbol_values(const Bound& bound) const {
  std::string text;
  for (size_t symbol = 0; symbol < bound.symbols.size(); ++symbol) {
    if (!symbol_used_[symbol] || bound.symbols[symbol] == 0) continue;
    text +=
        cat(text.empty() ? " with " : ", ", symbols.names[symbol], " = ", bound.symbols[symbol]);
  }
  return text;
}

}  // namespace tenon::core
