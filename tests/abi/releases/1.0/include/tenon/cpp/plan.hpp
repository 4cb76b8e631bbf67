// Plans and their runs.
#pragma once

#include <tenon/plan.h>
#include <tenon/cpp/graph.hpp>

#include <exception>
#include <string_view>

namespace tn::inline TN_CPP_VERSION {

class Arena : public Handle<Arena, tn_arena, tn_arena_retain, tn_arena_release> {
 public:
  static Arena create() { return adopt(detail::result<tn_arena*>(tn_arena_create)); }
};

struct PlanOptions {
  bool fusion = true;
  Arena arena = {};
};

// {"x", tensor} or {"tokens", 5}. It owns neither the name nor the tensor.
class Binding {
 public:
  Binding(Text name, const Tensor& tensor) : raw_{name.get(), tensor.get(), 0} {}
  Binding(Text name, int64_t value) : raw_{name.get(), nullptr, value} {}
  const tn_binding& get() const { return raw_; }

 private:
  tn_binding raw_;
};

using Bindings = List<Binding>;

namespace detail {

inline const tn_binding* raw_bindings(Bindings bindings) {
  return reinterpret_cast<const tn_binding*>(bindings.data());
}

}  // namespace detail

// The tensors that a run created, as pairs of name and tensor in the graph's order.
class Results {
 public:
  Tensor operator[](std::string_view name) const {
    for (const auto& item : items_) {
      if (item.first == name) return item.second;
    }
    throw Error(TN_NOT_FOUND, "the run created no output named '" + std::string(name) + "'");
  }
  size_t size() const { return items_.size(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  friend class Plan;
  std::vector<std::pair<std::string, Tensor>> items_;
};

struct GroupProfile {
  Device device;
  std::string label;
  uint64_t bytes = 0;
  uint64_t operations = 0;
  double seconds = 0;
};

class Plan : public Handle<Plan, tn_plan, tn_plan_retain, tn_plan_release> {
 public:
  Plan() = default;
  Plan(const Graph& graph, List<Device> devices, const PlanOptions& options = {}) {
    const tn_plan_options raw{sizeof raw, options.fusion ? 0U : uint32_t{TN_PLAN_NO_FUSION},
                              options.arena.get()};
    check(tn_plan_create(graph.get(), detail::raw_handles(devices).data(), devices.size(), &raw,
                         out()));
  }
  template <std::same_as<Device> One>  // a template, so that {device} is plainly a list
  Plan(const Graph& graph, const One& device, const PlanOptions& options = {})
      : Plan(graph, List<Device>(&device, 1), options) {}

  // Runs, with a new tensor for each output that is not bound. If all are, it allocates nothing.
  Results run(Bindings bindings = {}, const Stream& stream = {}) const {
    uint32_t outputs = 0;
    bool all_bound = true;
    for (uint32_t place = 0; const char* name = tn_plan_output_name(get(), outputs); ++outputs) {
      all_bound = all_bound && seek(bindings, name, place);
    }
    if (all_bound) {
      run_into(bindings, stream);
      return {};
    }
    Results results = create_outputs(bindings, outputs);
    std::vector<Binding> all(bindings.begin(), bindings.end());
    for (const auto& item : results) all.emplace_back(item.first, item.second);
    run_into(all, stream);
    return results;
  }

  // Runs with every output bound: tn_plan_run() and no more.
  void run_into(Bindings bindings, const Stream& stream = {}) const {
    check(tn_plan_run(get(), detail::raw_bindings(bindings), bindings.size(), stream.get()));
  }

  // Runs with every output bound, and times each group.
  std::vector<GroupProfile> profile(Bindings bindings) const {
    struct Kept {
      std::vector<GroupProfile> groups;
      std::exception_ptr failure;  // which must not unwind through the library
    } kept;
    const auto keep = [](void* user, const tn_group_profile* group) noexcept {
      Kept& all = *static_cast<Kept*>(user);
      try {
        all.groups.push_back({Device::share(group->device), group->label, group->bytes,
                              group->operations, group->seconds});
      } catch (...) {
        all.failure = std::current_exception();
      }
    };
    check(tn_plan_profile(get(), detail::raw_bindings(bindings), bindings.size(), keep, &kept));
    if (kept.failure) std::rethrow_exception(kept.failure);
    return std::move(kept.groups);
  }

  Tensor create_output(Text name, Bindings bindings = {}) const {
    return Tensor::adopt(detail::result<tn_tensor*>(
        tn_plan_create_output, get(), name.get(), detail::raw_bindings(bindings), bindings.size()));
  }
  std::vector<std::string> output_names() const {
    std::vector<std::string> names;
    for (uint32_t i = 0; const char* name = tn_plan_output_name(get(), i); ++i) {
      names.emplace_back(name);
    }
    return names;
  }

  // The figures on one device, or on all.
  tn_plan_info info(const Device& device = {}) const {
    return detail::result<tn_plan_info>(tn_plan_describe, get(), device.get());
  }
  std::string explain(tn_explain_format format = TN_EXPLAIN_TEXT) const {
    return detail::result<const char*>(tn_plan_explain, get(), format);
  }

 private:
  // Moves `place` on, in a circle, to the binding of `name`. Names in order take one walk in all.
  static bool seek(Bindings bindings, std::string_view name, uint32_t& place) {
    for (uint32_t step = 0; step < bindings.size(); ++step, place = (place + 1) % bindings.size()) {
      const char* own = bindings.data()[place].get().name;
      if (own != nullptr && name == own) return true;
    }
    return false;
  }

  Results create_outputs(Bindings bindings, uint32_t outputs) const {
    std::vector<tn_tensor*> raw(outputs);
    std::vector<Tensor> owned(outputs);
    check(
        tn_plan_create_outputs(get(), detail::raw_bindings(bindings), bindings.size(), raw.data()));
    for (uint32_t i = 0; i < outputs; ++i) owned[i] = Tensor::adopt(raw[i]);
    Results results;
    for (uint32_t i = 0; i < outputs; ++i) {
      if (raw[i] != nullptr)
        results.items_.emplace_back(tn_plan_output_name(get(), i), std::move(owned[i]));
    }
    return results;
  }
};

// Plans the graph for one device, runs it once and waits.
inline Results compute(const Graph& graph, const Device& device, Bindings bindings = {}) {
  return Plan(graph, device).run(bindings);
}

// Computes a value of constants now, and makes it a constant on `device`.
inline Value precompute(Value x, const Device& device) {
  return detail::apply(tn_precompute, x, device.get());
}

}  // namespace tn::inline TN_CPP_VERSION
