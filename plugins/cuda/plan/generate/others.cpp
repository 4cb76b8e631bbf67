// The groups that are one template each: quantising and users' kernels.
#include "common/types.h"
#include "plugins/cuda/plan/generate/groups.h"
#include "plugins/cuda/plan/generate/writer.h"

namespace tenon::cuda {

Step generate(Blueprint& blueprint, const sdk::Quantize& quantize) {
  constexpr int threads = 64;
  const TypeInfo& type = type_info(blueprint.schedule.storages[quantize.result].type);
  Writer out(blueprint, "quantize.cuh");
  out.rows("Source", quantize.source);
  out.rows("Importance", quantize.importance.value_or(quantize.source));
  const KernelId kernel = out.finish(
      {threads}, fmt::format("quantize<blocks::{}, Source, Importance, {}>(a, {});", type.name,
                             quantize.importance.has_value(), out.pointer(quantize.result)));
  return [=, elements = product(quantize.source.shape)](Launcher& run) {
    run.launch(kernel, ceil_div(run(elements), type.block_size * threads));
  };
}

Step generate(Blueprint& /*blueprint*/, const sdk::Custom& custom) {
  return [&custom](Launcher& run) { run.call(custom); };
}

}  // namespace tenon::cuda
