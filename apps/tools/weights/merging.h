// Folding adapters into a model's tensors.
#pragma once

#include <deque>

#include "apps/tools/weights/adapter.h"
#include "apps/tools/weights/model_writer.h"

namespace tenon::tools {

// Adds what the adapters do to the tensor `name` to a recoding whose first term is that tensor.
void add_changes(Recoding& recoding, const std::deque<Adapter>& adapters, const std::string& name);

// The model's tensors, with the adapters' changes to be made when each is written. Tied embeddings
// that an adapter changes become two tensors. `adapters` must outlive the result.
std::vector<OutputTensor> merged_tensors(const tn::File& model,
                                         const std::deque<Adapter>& adapters);

// The error of rounding a changed tensor to its type, relative to the change, on a sample of rows.
// Rounding puts a change that is much smaller than the type's steps back where it was, giving 1.
double rounding_loss(const Recoding& whole, Recoder& recoder);

}  // namespace tenon::tools
