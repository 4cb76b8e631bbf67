// LoRA adapters applied to a loaded model, with the effect that merging them would have.
#pragma once

#include "apps/model/model.h"
#include "apps/tools/weights/merging.h"

namespace tenon::model {

// Low-rank updates stay beside the weights, so no rounding to the weights' type loses them. Only
// the tensors whose names `wanted` accepts are changed.
void apply_adapters(Model& model, const tn::File& file, const std::deque<tools::Adapter>& adapters,
                    const std::function<bool(const std::string&)>& wanted, const tn::Device& cpu);

}  // namespace tenon::model
