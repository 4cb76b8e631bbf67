#include "apps/conform/cases/scenario.h"

#include <array>
#include <cmath>

namespace tenon::conform {

std::optional<int64_t> setting(std::string_view run, std::string_view name) {
  const std::string words = " " + std::string(run) + " ";
  const std::string start = " " + std::string(name);
  if (words.find(start + " ") != std::string::npos) return 1;
  const size_t at = words.find(start + "=");
  if (at == std::string::npos) return std::nullopt;
  return std::stoll(words.substr(at + start.size() + 1));
}

Runs sweep(const char* name, tn::List<int64_t> values) {
  Runs runs;
  for (const int64_t value : values) runs.push_back(name + ("=" + std::to_string(value)));
  return runs;
}

Runs operator+(Runs a, const Runs& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Runs operator*(const Runs& a, const Runs& b) {
  Runs runs;
  for (const std::string& first : a) {
    for (const std::string& second : b) {
      runs.push_back(first + (first.empty() || second.empty() ? "" : " ") + second);
    }
  }
  return runs;
}

const char* layout_name(Layout layout) {
  constexpr std::array names{"plain", "transposed", "stepped", "inset", "reversed", "broadcast"};
  return names.at(static_cast<size_t>(layout));
}

Sketch::Sketch(const Scenario& scenario, std::string run, Dims dims, AddLeaf add_leaf)
    : scenario_(scenario), run_(std::move(run)), dims_(dims), add_leaf_(std::move(add_leaf)) {
  scenario.build(*this);
}

tn::Dim Sketch::symbol(const char* name) {
  if (!symbols_.contains(name)) {
    int64_t bound = 1;
    for (const std::string& run : scenario_.runs) {
      bound = std::max(bound, setting(run, name).value_or(1));
    }
    symbols_[name] = dims_ == Dims::symbolic ? graph_.symbol(name, bound) : number(name, 1);
  }
  return symbols_[name];
}

int64_t Sketch::number(const char* name, int64_t otherwise) const {
  return setting(run_, name).value_or(otherwise);
}

tn::Value Sketch::input(tn_type type, tn::Dims shape, Data data) {
  return leaf(TN_OP_INPUT, type, shape, std::move(data));
}

tn::Value Sketch::input(Layout layout, tn_type type, tn::Dims shape, Data data) {
  tn::Shape stored(shape.begin(), shape.end());
  const auto last = static_cast<int32_t>(stored.size()) - 1;
  const auto make = [&] { return input(type, stored, std::move(data)); };
  if (stored.empty()) return make();
  switch (layout) {
    case Layout::transposed:
      std::swap(stored[0], stored[last]);
      return transpose(make(), 0, last);
    case Layout::stepped:  // by way of another axis, since a symbolic one takes no steps
      stored.push_back(2);
      return reshape(slice(make(), -1, 1), shape);
    case Layout::inset:
      stored[last] = graph_.dim_add(stored[last], 3);
      return narrow(make(), last, 1, shape.data()[last]);
    case Layout::reversed: {
      const tn::Value x = slice(make(), last, tn::to_end, tn::to_end, -1);
      return last == 0 ? x : slice(x, 0, tn::to_end, tn::to_end, -1);
    }
    case Layout::broadcast:
      stored[0] = 1;
      return broadcast(make(), shape);
    default:
      return make();
  }
}

tn::Value Sketch::constant(tn_type type, tn::Dims shape, Data data) {
  return leaf(TN_OP_CONSTANT, type, shape, data ? std::move(data) : usual_data(type));
}

tn::Value Sketch::state(tn_type type, tn::Dims shape, Data data) {
  return leaf(TN_OP_STATE, type, shape, std::move(data));
}

Data Sketch::indices(int64_t size, Data data) const {
  if (!data) data = whole(0, size - 1);
  if (!has("stray")) return data;
  const auto stray = static_cast<double>(number("stray") == 0 ? size : number("stray"));
  return [=](Random& random, int64_t count) {
    Values values = data(random, count);
    values.at(random.whole(0, count - 1)) = stray;
    return values;
  };
}

void Sketch::output(tn::Value value) { graph_.output("y" + std::to_string(outputs_++), value); }

tn::Value Sketch::leaf(tn_op op, tn_type type, tn::Dims shape, Data data) {
  const char* prefix = op == TN_OP_INPUT ? "x" : op == TN_OP_CONSTANT ? "w" : "state";
  leaves_.push_back({prefix + std::to_string(leaves_.size()), op, type,
                     tn::Shape(shape.begin(), shape.end()), data ? std::move(data) : usual(type)});
  return add_leaf_(graph_, leaves_.back());
}

Data Sketch::usual(tn_type type) const {
  if (has("extreme")) return one_of(extreme_values(type));
  if (has("ties")) return whole(type == TN_U8 || type == TN_BOOL ? 0 : -2, 2);
  if (has("nan") && tn::is_float(type)) {
    return sprinkled(normal(), {NAN, HUGE_VAL, -HUGE_VAL, 0.0, -0.0}, 40);
  }
  return usual_data(type);
}

}  // namespace tenon::conform
