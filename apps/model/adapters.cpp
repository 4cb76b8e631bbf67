#include "apps/model/adapters.h"

#include <set>

#include "apps/model/failure.h"

namespace tenon::model {
namespace {

std::vector<Module*> modules_of_tensor(Model& model, const std::string& name) {
  std::vector<Module*> modules = model.modules(name.substr(0, name.rfind('.')));
  if (modules.empty()) reject("an adapter changes {}, which only lora-merge can do", name);
  return modules;
}

void add_update(Module& module, const tools::LowRank& update) {
  const tn::Device device = module.weight.device();
  const tn::Shape shape = module.weight.shape();
  const auto rows =
      std::span(update.b).subspan(module.first_row * update.rank, shape[0] * update.rank);
  module.updates.push_back({{device, tn::f32, {update.rank, shape[1]}, update.a},
                            {device, tn::f32, {shape[0], update.rank}, rows}});
}

void replace_tensor(Model& model, const std::string& name, const tools::Recoding& recoding,
                    const tn::Device& cpu) {
  const std::vector<char> bytes = tools::Recoder(cpu).bytes(recoding);
  const size_t row_bytes = bytes.size() / recoding.terms.front().source.shape[0];
  for (Module* module : modules_of_tensor(model, name)) {
    tn::Constant& constant = name.ends_with(".bias") ? module->bias : module->weight;
    const tn::Shape shape = constant.shape();
    constant = {constant.device(), recoding.type, shape, &bytes[module->first_row * row_bytes],
                shape[0] * row_bytes};
  }
}

}  // namespace

void apply_adapters(Model& model, const tn::File& file, const std::deque<tools::Adapter>& adapters,
                    const std::function<bool(const std::string&)>& wanted, const tn::Device& cpu) {
  std::set<std::string> names;
  for (const tools::Adapter& adapter : adapters) {
    for (const auto& change : adapter.changes()) names.insert(change.first);
  }
  for (const std::string& name : names) {
    if (!wanted(name)) continue;
    // Only a tied output is missing from the file.
    const tools::Source base(file.tensor(file.find_tensor(name) ? name : "token_embd.weight"));
    tools::Recoding sum{{{base}}, tn::is_float(base.type) ? base.type : tn::f16};
    tools::add_changes(sum, adapters, name);
    for (const tools::LowRank& update : std::exchange(sum.updates, {})) {
      for (Module* module : modules_of_tensor(model, name)) add_update(*module, update);
    }
    if (sum.terms.size() > 1) replace_tensor(model, name, sum, cpu);
  }
}

}  // namespace tenon::model
