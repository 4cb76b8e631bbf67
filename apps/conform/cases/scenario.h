// A scenario is one graph, planned once, and its runs. Each run is a case.
#pragma once

#include <tenon/tenon.hpp>

#include <map>
#include <optional>

#include "apps/conform/cases/data.h"

namespace tenon::conform {

// A run is words such as "n=17 strided". A word with a value sets a symbol, or a number that the
// scenario reads. These have one meaning everywhere:
//
//   unfused    plan without fusion
//   strided    bind inputs and outputs that are not contiguous
//   offset     bind ones that start off a 16-byte boundary
//   ties       usual data is a few whole numbers
//   nan        usual data has some NaNs and infinities
//   extreme    usual data is extreme_values(), and each element is judged by itself
//   stray=I    one of Sketch::indices() is I, or with 0 the first that is too large
using Runs = std::vector<std::string>;

std::optional<int64_t> setting(std::string_view run, std::string_view name);
Runs sweep(const char* name, tn::List<int64_t> values);
Runs operator+(Runs a, const Runs& b);
Runs operator*(const Runs& a, const Runs& b);  // every pair

class Sketch;

struct Scenario {
  std::string family;
  std::string name;
  Runs runs;
  std::function<void(Sketch&)> build;

  // In place of a graph, for the contracts of the device itself. It throws if one is broken.
  std::function<void(const tn::Device&)> check;
};

// How an operand reaches its op: as an input, or through views of one.
enum class Layout { plain, transposed, stepped, inset, reversed, broadcast };
const char* layout_name(Layout layout);

// An input, a constant or a state.
struct Leaf {
  std::string name;
  tn_op op;
  tn_type type;
  tn::Shape shape;
  Data data;
};

// What a scenario builds its graph on. It builds it once with symbols, for the backend, and again
// for each run with their values, for the reference.
class Sketch {
 public:
  enum class Dims { symbolic, fixed };

  // Adds a leaf to the graph. The harness knows where constants and state are kept.
  using AddLeaf = std::function<tn::Value(const tn::Graph& graph, const Leaf& leaf)>;

  Sketch(const Scenario& scenario, std::string run, Dims dims, AddLeaf add_leaf);

  // The bound is the largest value in any of the scenario's runs.
  tn::Dim symbol(const char* name);
  int64_t number(const char* name, int64_t otherwise = 0) const;
  bool has(const char* word) const { return setting(run_, word).has_value(); }

  // Without `data`, the values are the usual ones of the type and the run.
  tn::Value input(tn_type type, tn::Dims shape, Data data = {});
  tn::Value input(Layout layout, tn_type type, tn::Dims shape, Data data = {});
  tn::Value constant(tn_type type, tn::Dims shape, Data data = {});
  tn::Value state(tn_type type, tn::Dims shape, Data data = {});

  // `data`, which holds indices below `size`, with a stray one if the run asks for it.
  Data indices(int64_t size, Data data = {}) const;
  void output(tn::Value value);

  const tn::Graph& graph() const { return graph_; }
  const std::vector<Leaf>& leaves() const { return leaves_; }
  const std::map<std::string, tn::Dim>& symbols() const { return symbols_; }

 private:
  tn::Value leaf(tn_op op, tn_type type, tn::Dims shape, Data data);
  Data usual(tn_type type) const;

  const Scenario& scenario_;
  std::string run_;
  Dims dims_;
  AddLeaf add_leaf_;
  tn::Graph graph_;
  std::vector<Leaf> leaves_;
  std::map<std::string, tn::Dim> symbols_;
  int outputs_ = 0;
};

}  // namespace tenon::conform
