// Writes every case of the suite to stdout: a line of JSON, then the arrays that it lists.
#include <cstdio>

#include "apps/conform/cases/suite.h"
#include "apps/conform/harness/selection.h"
#include "apps/conform/harness/trial.h"
#include "apps/workloads/graph_json.h"

namespace tenon::conform {
namespace {

void dump_case(const Case& each, const Trial::Expectation& expectation) {
  cli::Json arrays = cli::Json::array();
  std::string payload;
  const auto add = [&](const char* role, const std::string& name, const auto& items) {
    const size_t bytes = items.size() * sizeof items[0];
    arrays.push(cli::Json::object({{"role", role}, {"name", name}, {"bytes", bytes}}));
    payload.append(reinterpret_cast<const char*>(items.data()), bytes);
  };
  for (const auto& [name, array] : expectation.leaves) add("leaf", name, array->values);
  for (const auto& [name, bytes] : expectation.leaf_bytes) {
    if (tn::is_quantized(expectation.leaves.at(name)->type)) add("blocks", name, bytes);
  }
  for (const auto& [name, array] : expectation.results.value_or(NamedArrays())) {
    add("result", name, array->values);
    add("allowed", name, Values{array->error});
  }
  const cli::Json header =
      cli::Json::object({{"name", each.name},
                         {"in_range", expectation.results.has_value()},
                         {"nodes", workloads::graph_json(expectation.sketch->graph())},
                         {"arrays", arrays}});
  std::string line = header.text();
  std::erase(line, '\n');
  std::puts(line.c_str());
  std::fwrite(payload.data(), 1, payload.size(), stdout);
}

}  // namespace
}  // namespace tenon::conform

int main(int argc, char** argv) try {
  using namespace tenon::conform;
  const Selection selection{{argv + 1, argv + argc}, {"^contract/", "unfused"}};
  for (const Case& each : select_cases(standard_suite().scenarios(), selection)) {
    dump_case(each, Trial(*each.scenario, tn::Device::open("cpu")).expect(each.run));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
