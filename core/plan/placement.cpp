#include "core/plan/placement.h"

#include <bit>

#include "core/plan/nodes.h"

namespace tenon::core {
namespace {

using DeviceSet = uint64_t;

DeviceSet only(int device) { return device < 0 ? 0 : DeviceSet{1} << device; }

bool is_leaf(const tn_value& value) { return find_op(value.op)->family == Family::leaf; }

bool is_rebuildable(const tn_value& value) {
  return value.is_view() || value.op == TN_OP_FILL || value.op == TN_OP_ARANGE;
}

class Placer {
 public:
  Placer(const tn_graph& graph, const Signature& signature, std::span<tn_device* const> devices)
      : signature_(signature), devices_(devices), facts_(graph.values.size()) {}

  // In the graph's order: who supports the value, and where it would go.
  void propose(const tn_value& value) {
    Facts& facts = facts_[value.index];
    Inputs inputs;
    for (const tn_value* input : value.inputs) inputs.push_back(facts_[input->index].node);
    facts.node = &nodes_.add(signature_, value, value.op, inputs);

    for (size_t device = 0; device < devices_.size(); ++device) {
      if (!objection(value, static_cast<int>(device))) facts.able |= only(static_cast<int>(device));
    }
    if (value.constant) facts.device = listed(*value.constant->device);
    if (value.op == TN_OP_STATE) facts.device = reaching(*value.state->buffer);
    if (is_leaf(value)) return;
    if (facts.able == 0) refuse(value);
    if (value.is_view()) {
      facts.device = facts_[value.inputs[0]->index].device;
    } else if (value.op == TN_OP_OUTPUT) {
      const Facts& source = facts_[value.inputs[0]->index];
      facts.able &= source.able;
      facts.device = first_able(facts, {source.device});
    } else if (!is_rebuildable(value)) {
      facts.device = first_able(facts, {hinted(value), resident(value)});
    }
  }

  // In reverse, once the value's readers are settled.
  int settle(const tn_value& value) {
    if (is_leaf(value)) return beside_readers;
    const Facts& facts = facts_[value.index];
    int device = facts.device;
    if (is_rebuildable(value)) {
      const bool rebuilt =
          is_quantized(value.type) || ((facts.readers & ~facts.able) == 0 && !saves_a_copy(value));
      device = rebuilt ? beside_readers : first_able(facts, {facts.device});
    }
    for (const tn_value* input : value.inputs) {
      facts_[input->index].readers |= device == beside_readers ? facts.readers : only(device);
    }
    return device;
  }

 private:
  struct Facts {
    const tn_node* node = nullptr;
    DeviceSet able = 0;
    DeviceSet readers = 0;
    int device = -1;
  };

  // Why the device cannot run the value's op, if it cannot.
  std::optional<std::string> objection(const tn_value& value, int index) const {
    if (is_leaf(value) || (value.op == TN_OP_OUTPUT && !is_leaf(*value.inputs[0]))) return {};
    const tn_device& device = *devices_[index];
    if (value.custom && value.custom->device.get() != &device)
      return "the op belongs to " + value.custom->device->id();
    if (value.is_write() && !value.state->buffer->reachable_from(device)) {
      return "the state is on " + value.state->buffer->device->id();
    }
    for (const tn_value* input : value.inputs) {
      // A view of blocks has no dense form to hand over.
      if (input->is_view() && is_quantized(input->type) &&
          (facts_[input->index].able & only(index)) == 0) {
        return "it lacks the " + input->title() + " of its quantised operand";
      }
    }
    Outcome answer =
        attempt([&] { call(device.plugin.supports, device.object, facts_[value.index].node); });
    if (answer.status == TN_OK) return {};
    if (answer.status != TN_UNSUPPORTED) throw Error(answer.status, answer.message);
    return std::move(answer.message);
  }

  [[noreturn]] void refuse(const tn_value& value) const {
    std::string text = "no listed device supports " + value.title() + " (";
    for (size_t i = 0; i < value.inputs.size(); ++i)
      text += (i > 0 ? ", " : "") + value.inputs[i]->text();
    text += ") -> " + value.text();
    for (size_t device = 0; device < devices_.size(); ++device) {
      text += "\n  " + devices_[device]->id() + ": " +
              objection(value, static_cast<int>(device)).value_or("");
    }
    fail(TN_UNSUPPORTED, text);
  }

  template <class Test>
  int first_device(Test test) const {
    const auto found = std::find_if(devices_.begin(), devices_.end(), test);
    return found != devices_.end() ? static_cast<int>(found - devices_.begin()) : -1;
  }

  // The device itself, or else the same hardware opened with other options.
  int listed(const tn_device& wanted) const {
    const int same = first_device([&](const tn_device* device) { return device == &wanted; });
    if (same >= 0) return same;
    return first_device(
        [&](const tn_device* device) { return &device->hardware == &wanted.hardware; });
  }

  int reaching(const tn_buffer& buffer) const {
    const int own = listed(*buffer.device);
    if (own >= 0) return own;
    return first_device([&](const tn_device* device) { return buffer.reachable_from(*device); });
  }

  int hinted(const tn_value& value) const {
    if (!value.hint) return -1;
    const int device = listed(*value.hint);
    if (device < 0) {
      fail(TN_INVALID_ARGUMENT, value.title(), " is placed on ", value.hint->id(),
           ", which is not among the plan's devices");
    }
    return device;
  }

  // The device of the largest constant or state that the op reads.
  int resident(const tn_value& value) const {
    const tn_value* largest = nullptr;
    for (const tn_value* input : value.inputs) {
      const tn_value* root = input->root;
      if (!root->constant && !root->state) continue;
      if (largest == nullptr || root->extent.bytes > largest->extent.bytes) largest = root;
    }
    return largest != nullptr ? facts_[largest->index].device : -1;
  }

  static int first_able(const Facts& facts, std::initializer_list<int> preferred) {
    for (const int device : preferred) {
      if ((facts.able & only(device)) != 0) return device;
    }
    return std::countr_zero(facts.able);
  }

  // Whether the view picks out less than its source, which lies in another memory than a reader.
  bool saves_a_copy(const tn_value& value) const {
    const Facts& facts = facts_[value.index];
    if (!value.is_view() || value.root->constant || (facts.able & only(facts.device)) == 0 ||
        value.extent.bytes >= value.inputs[0]->extent.bytes) {
      return false;
    }
    for (size_t reader = 0; reader < devices_.size(); ++reader) {
      if ((facts.readers & only(static_cast<int>(reader))) != 0 &&
          !devices_[reader]->shares_memory_with(*devices_[facts.device]))
        return true;
    }
    return false;
  }

  const Signature& signature_;
  std::span<tn_device* const> devices_;
  std::vector<Facts> facts_;
  NodeList nodes_;
};

}  // namespace

std::vector<const tn_value*> live_values(const tn_graph& graph) {
  std::vector<bool> needed(graph.values.size());
  std::vector<const tn_value*> live;
  for (size_t index = graph.values.size(); index-- > 0;) {
    const tn_value& value = graph.values[index];
    if (!needed[index] && value.op != TN_OP_INPUT && value.op != TN_OP_OUTPUT && !value.is_write())
      continue;
    live.push_back(&value);
    for (const tn_value* input : value.inputs) needed[input->index] = true;
  }
  std::ranges::reverse(live);
  return live;
}

std::vector<int> place_values(const tn_graph& graph, const std::vector<const tn_value*>& live,
                              const Signature& signature, std::span<tn_device* const> devices) {
  Placer placer(graph, signature, devices);
  for (const tn_value* value : live) placer.propose(*value);
  std::vector<int> placement(graph.values.size(), beside_readers);
  for (auto value = live.rbegin(); value != live.rend(); ++value)
    placement[(*value)->index] = placer.settle(**value);
  return placement;
}

}  // namespace tenon::core
