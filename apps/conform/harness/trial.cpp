#include "apps/conform/harness/trial.h"

#include "apps/conform/harness/compare.h"

namespace tenon::conform {
namespace {

Placement placement_for(const Sketch& sketch) {
  if (sketch.has("strided")) return Placement::strided;
  return sketch.has("offset") ? Placement::offset : Placement::aligned;
}

Bytes draw_leaf(const Leaf& leaf, const std::string& seed) {
  Random random(seed);
  return draw_bytes(leaf.type, product(leaf.shape), leaf.data, random);
}

std::shared_ptr<const Array> array_of(const Leaf& leaf, const Bytes& bytes) {
  return std::make_shared<const Array>(Array{leaf.type, leaf.shape, decode(leaf.type, bytes)});
}

// Whether the run stayed in range.
bool run_and_wait(const tn::Plan& plan, tn::Bindings bindings, const tn::Stream& stream) {
  try {
    plan.run_into(bindings, stream);
    stream.wait();
    return true;
  } catch (const tn::Error& error) {
    if (error.status() != TN_OUT_OF_RANGE) throw;
    return false;
  }
}

}  // namespace

Trial::Trial(const Scenario& scenario, tn::Device device)
    : scenario_(scenario), device_(std::move(device)), stream_(device_) {}

Sketch Trial::build(const std::string& run, Sketch::Dims dims) {
  return {scenario_, run, dims,
          [this](const tn::Graph& graph, const Leaf& leaf) { return add_leaf(graph, leaf); }};
}

// A run and its unfused twin get the same data.
std::string Trial::seed(const std::string& run, const Leaf& leaf) const {
  std::string words = run.substr(0, run.find("unfused"));
  std::erase(words, ' ');
  return scenario_.name + words + leaf.name;
}

tn::Value Trial::add_leaf(const tn::Graph& graph, const Leaf& leaf) {
  if (leaf.op == TN_OP_INPUT) return graph.input(leaf.name, leaf.type, leaf.shape);
  if (leaf.op == TN_OP_STATE) {
    const auto state =
        states_.try_emplace(leaf.name, device_, leaf.type, leaf.shape, Placement::aligned).first;
    return graph.state(leaf.name, state->second.tensor());
  }
  if (!constants_.contains(leaf.name)) {
    const Bytes bytes = draw_leaf(leaf, seed("", leaf));
    constants_.emplace(leaf.name, tn::Constant(device_, leaf.type, leaf.shape, bytes));
    constant_values_[leaf.name] = array_of(leaf, bytes);
  }
  return graph.constant(leaf.name, constants_.at(leaf.name));
}

const tn::Plan& Trial::plan(bool fusion) {
  tn::Plan& made = plans_[fusion ? 1 : 0];
  if (!made) {
    const Sketch sketch = build(scenario_.runs.front(), Sketch::Dims::symbolic);
    made = tn::Plan(sketch.graph(), device_, {.fusion = fusion});
  }
  return made;
}

Trial::Expectation Trial::expect(const std::string& run) {
  Expectation expectation{run, std::make_unique<Sketch>(build(run, Sketch::Dims::fixed))};
  expectation.leaves = constant_values_;
  for (const Leaf& leaf : expectation.sketch->leaves()) {
    if (leaf.op == TN_OP_CONSTANT) continue;
    const Bytes& bytes = expectation.leaf_bytes[leaf.name] = draw_leaf(leaf, seed(run, leaf));
    expectation.leaves[leaf.name] = array_of(leaf, bytes);
  }
  try {
    expectation.results = run_reference(expectation.sketch->graph().get(), expectation.leaves);
  } catch (const IndexOutOfRange&) {
    expectation.results = std::nullopt;
  }
  return expectation;
}

Trial::Observation Trial::observe(const tn::Plan& plan, const Expectation& expectation) const {
  const Sketch& sketch = *expectation.sketch;
  std::map<std::string, GuardedTensor> tensors = states_;
  std::vector<tn::Binding> bindings;
  for (const auto& symbol : sketch.symbols()) bindings.emplace_back(symbol.first, symbol.second);
  for (const tn::Value value : sketch.graph().values()) {
    if (value.op() != TN_OP_INPUT && value.op() != TN_OP_OUTPUT) continue;
    const auto added = tensors.try_emplace(value.name(), device_, value.type(), value.shape(),
                                           placement_for(sketch));
    bindings.emplace_back(added.first->first, added.first->second.tensor());
  }

  std::map<std::string, Bytes> first_time;
  for (int time = 0; time < 2; ++time) {
    for (const auto& [name, tensor] : tensors) {
      const auto given = expectation.leaf_bytes.find(name);
      tensor.reset(given == expectation.leaf_bytes.end() ? Bytes() : given->second, stream_);
    }
    const bool in_range = run_and_wait(plan, bindings, stream_);
    if (in_range != expectation.results.has_value()) {
      throw std::runtime_error(in_range ? "an index out of range was not reported"
                                        : tn_last_error());
    }
    for (const auto& [name, tensor] : tensors) {
      const Bytes bytes = tensor.read(name, stream_);
      if (expectation.leaf_bytes.contains(name) && !states_.contains(name)) {
        if (bytes != expectation.leaf_bytes.at(name))
          throw std::runtime_error(name + " was changed");
      } else if (in_range && first_time.try_emplace(name, bytes).first->second != bytes) {
        const Observation second{{name, tensor.values_of(bytes)}};
        judge(expectation, second);
        throw std::runtime_error(name + ": a second run gave other bits");
      }
    }
  }
  Observation observation;
  for (const auto& [name, bytes] : first_time)
    observation[name] = tensors.at(name).values_of(bytes);
  return observation;
}

void Trial::judge(const Expectation& expectation, const Observation& observation) {
  const Judge how = expectation.sketch->has("extreme") ? Judge::each : Judge::whole;
  for (const auto& [name, values] : observation) {
    const std::string mismatch = find_mismatch(*expectation.results->at(name), values, how);
    if (!mismatch.empty()) throw std::runtime_error(name + ": " + mismatch);
  }
}

void Trial::run(const std::string& run) {
  const tn::Plan& planned = plan(!setting(run, "unfused"));
  const Expectation expectation = expect(run);
  judge(expectation, observe(planned, expectation));
}

}  // namespace tenon::conform
