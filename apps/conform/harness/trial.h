// Holds one scenario to the reference on one device.
#pragma once

#include <array>
#include <memory>

#include "apps/conform/cases/scenario.h"
#include "apps/conform/harness/guarded_tensor.h"
#include "apps/conform/reference/reference.h"

namespace tenon::conform {

// Every step fails by throwing: tn::Error with TN_UNSUPPORTED if the device declines the graph.
class Trial {
 public:
  // One run's data, and what the reference makes of it.
  struct Expectation {
    std::string run;
    std::unique_ptr<Sketch> sketch;
    NamedArrays leaves;
    std::map<std::string, Bytes> leaf_bytes;
    std::optional<NamedArrays> results;  // none if an index is out of range
  };

  // The values of outputs and state.
  using Observation = std::map<std::string, Values>;

  Trial(const Scenario& scenario, tn::Device device);

  const tn::Plan& plan(bool fusion);
  Expectation expect(const std::string& run);

  // Runs the plan twice, and checks all that needs no reference: the same bits both times, inputs
  // intact, no stray write, and an error if and only if an index is out of range.
  Observation observe(const tn::Plan& plan, const Expectation& expectation) const;
  static void judge(const Expectation& expectation, const Observation& observation);

  // All of the above.
  void run(const std::string& run);

 private:
  Sketch build(const std::string& run, Sketch::Dims dims);
  tn::Value add_leaf(const tn::Graph& graph, const Leaf& leaf);
  std::string seed(const std::string& run, const Leaf& leaf) const;

  const Scenario& scenario_;
  tn::Device device_;
  tn::Stream stream_;
  std::map<std::string, tn::Constant> constants_;
  NamedArrays constant_values_;
  std::map<std::string, GuardedTensor> states_;
  std::array<tn::Plan, 2> plans_;
};

}  // namespace tenon::conform
