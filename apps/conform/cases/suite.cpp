#include "apps/conform/cases/suite.h"

#include <cmath>

#include "common/types.h"

namespace tenon::conform {
namespace {

constexpr int random_graphs = 120;

std::vector<tn_type> types_where(bool (*wanted)(tn_type)) {
  std::vector<tn_type> types;
  for (const TypeInfo& info : type_table) {
    if (wanted(info.type)) types.push_back(info.type);
  }
  return types;
}

Suite make_standard_suite() {
  Suite suite;
  // The slowest to compile come first, so that no core waits for the last of them.
  for (const auto add : {add_contracts, add_matmul_cases, add_attention_cases, add_fusion_cases,
                         add_image_cases, add_large_cases, add_row_cases, add_indexing_cases,
                         add_movement_cases, add_elementwise_cases}) {
    add(suite);
  }
  suite.family("random");
  for (int seed = 0; seed < random_graphs; ++seed) {
    Scenario scenario = random_scenario(seed, 3 + seed % 10);
    // Unfused, each op is a kernel for a GPU to compile.
    if (seed % 3 != 0) scenario.runs.pop_back();
    suite.add(scenario.name, scenario.runs, scenario.build);
  }
  return suite;
}

}  // namespace

void Suite::add(std::string name, Runs runs, std::function<void(Sketch&)> build) {
  scenarios_.push_back({family_, std::move(name), std::move(runs), std::move(build), {}});
}

void Suite::add_contract(std::string name, std::function<void(const tn::Device&)> check) {
  scenarios_.push_back({family_, std::move(name), {""}, {}, std::move(check)});
}

const Suite& standard_suite() {
  static const Suite suite = make_standard_suite();
  return suite;
}

const std::vector<tn_type>& quantized_types() {
  static const auto types = types_where(is_quantized);
  return types;
}

const std::vector<tn_type>& weight_types() {
  static const auto types =
      types_where([](tn_type type) { return is_float(type) || is_quantized(type); });
  return types;
}

std::string label(std::initializer_list<std::string> parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() || part.empty() ? "" : " ") + part;
  return text;
}

tn::Shape sized(Sketch& sketch, tn::Dims shape) {
  tn::Shape dims;
  for (const tn::Dim size : shape) dims.push_back(size == any_n ? sketch.symbol("n") : size);
  return dims;
}

Data weight_data(int64_t depth) {
  return normal(1 / std::sqrt(static_cast<double>(std::max<int64_t>(depth, 1))));
}

}  // namespace tenon::conform
