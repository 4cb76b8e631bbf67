// The functions of <tenon/cuda.h> as the plugin defines them: without "tn_cuda_", and throwing.
// The table checks their handles, strings and out_ parameters for NULL first.
#pragma once

#include <tenon/cuda/table.h>

namespace tenon::cuda::api {

extern const tn_cuda_table table;

template <class Function>
struct Throwing;
template <class... Parameters>
struct Throwing<tn_status(Parameters...)> {
  using Type = void(Parameters...);
};

#define TN_DECLARE(name, parameters) Throwing<decltype(tn_cuda_##name)>::Type name;
TN_CUDA_FUNCTIONS(TN_DECLARE)
#undef TN_DECLARE

void op_create(tn_cuda_kernel* kernel, const tn_cuda_op_spec* spec, uint32_t input_count,
               tn_custom_op* out_op);

}  // namespace tenon::cuda::api
