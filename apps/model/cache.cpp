#include "apps/model/cache.h"

#include "apps/model/failure.h"

namespace tenon::model {

Cache::Cache(const Model& model, int64_t context_tokens, int64_t sequence_count)
    : context(context_tokens) {
  const Config& config = model.config;
  if (model.position_embedding.weight && context > config.context) {
    reject("a context of {} tokens is more than the {} positions that the model has", context,
           config.context);
  }
  constexpr int64_t most_rows = std::numeric_limits<int32_t>::max();
  if (context > most_rows / sequence_count) {
    reject("{} sequences of {} tokens are more than a cache's limit of {} tokens", sequence_count,
           context, most_rows);
  }
  const tn::Shape shape{sequence_count * context, config.key_heads, config.head_size};
  try {
    for (const Block& block : model.blocks) {
      layers.push_back({tn::Tensor(block.device, model.cache_type, shape),
                        tn::Tensor(block.device, model.cache_type, shape)});
    }
  } catch (const tn::Error& error) {
    reject("a cache of {} tokens does not fit, so choose a shorter context: {}", shape[0],
           error.what());
  }
  lengths.resize(sequence_count);
}

}  // namespace tenon::model
