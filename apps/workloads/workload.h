// A graph that is ready to be timed: planned, with random inputs and its outputs bound.
#pragma once

#include <tenon/tenon.hpp>

#include <functional>
#include <map>
#include <set>

namespace tenon::workloads {

// A graph whose inputs need no names.
class Builder {
 public:
  // Floats are normal with a deviation of 0.1, and BOOL is 0 or 1.
  tn::Value input(tn::Type type, tn::Dims shape);
  tn::Value positive(tn::Type type, tn::Dims shape);  // from 0.1 to 2
  tn::Value indices(tn::Dims shape, int64_t below);

  // The range of a whole-numbered input; nothing for a float one.
  const std::map<std::string, int64_t>& ranges() const { return ranges_; }
  const std::set<std::string>& positives() const { return positives_; }
  const tn::Graph& graph() const { return graph_; }

 private:
  tn::Graph graph_;
  std::map<std::string, int64_t> ranges_;
  std::set<std::string> positives_;
  int inputs_ = 0;
};

using Definition = std::function<tn::Value(Builder&)>;
Builder build(const Definition& definition);

class Workload {
 public:
  Workload(const Builder& builder, const tn::Device& device);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  void run_and_wait() const { plan_.run_into(bindings_); }
  const tn::Plan& plan() const { return plan_; }

 private:
  tn::Plan plan_;
  std::map<std::string, tn::Tensor> tensors_;
  std::vector<tn::Binding> bindings_;
};

// The bytes of a graph's inputs and outputs.
double bound_bytes(const tn::Graph& graph);

double seconds_of(const std::function<void()>& call);
double median(std::vector<double> values);

// The median wall time of warm calls, repeated for about `budget` seconds and at least five times.
double median_seconds(const std::function<void()>& call, double budget);

}  // namespace tenon::workloads
