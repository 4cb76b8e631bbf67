// The shared encoders, vectorised by the compiler for this target.
#include "common/quantize/encode.h"

#include "plugins/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::TENON_CPU_TARGET {
namespace {

template <class F>
[[gnu::flatten]] void encode_one(const float* values, const float* importance, u8* block) {
  blocks::encode_block<F>(values, importance, block);
}

EncodeKernels::Encode find_encoder(tn_type type) {
  return visit_format(type, []<class F>(F) -> EncodeKernels::Encode { return encode_one<F>; });
}

}  // namespace

extern const EncodeKernels encode_kernels{find_encoder};

}  // namespace tenon::cpu::TENON_CPU_TARGET
HWY_AFTER_NAMESPACE();
