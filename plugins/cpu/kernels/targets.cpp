#include <vector>

#include "common/error.h"
#include "plugins/cpu/kernels/kernels.h"

#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace tenon::cpu {

#define TN_DECLARE_KERNELS(target)                 \
  namespace target {                               \
  extern const MapKernels map_kernels;             \
  extern const ChainKernels chain_kernels;         \
  extern const MoveKernels move_kernels;           \
  extern const ReductionKernels reduction_kernels; \
  extern const DenseKernels dense_kernels;         \
  extern const EncodeKernels encode_kernels;       \
  extern const QuantizedKernels quantized_kernels; \
  extern const PairKernels pair_kernels;           \
  }

// A dot product of bytes changes only the quantised kernels; the rest come from the base.
#define TN_KERNELS(base, target)                                                       \
  base::map_kernels, base::chain_kernels, base::move_kernels, base::reduction_kernels, \
      base::dense_kernels, base::encode_kernels, target::quantized_kernels

#ifdef __aarch64__

TN_DECLARE_KERNELS(neon)
TN_DECLARE_KERNELS(neon_dot)

static std::vector<Target> targets_from_the_best() {
  const bool dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  return {{"neon-dot", dot, TN_KERNELS(neon, neon_dot)}, {"neon", true, TN_KERNELS(neon, neon)}};
}

#else

TN_DECLARE_KERNELS(sse4)
TN_DECLARE_KERNELS(avx2)
TN_DECLARE_KERNELS(avx2_vnni)
TN_DECLARE_KERNELS(avx512)
TN_DECLARE_KERNELS(avx512_vnni)
TN_DECLARE_KERNELS(avx512_bf16)
TN_DECLARE_KERNELS(amx)

// AMX's registers make a signal's frame larger, so Linux wants to be asked for them. It refuses if
// a thread has a signal stack that would be too small.
constexpr int amx_state = 18;

static bool system_offers_amx() {
  uint64_t states = 0;
  return syscall(SYS_arch_prctl, ARCH_GET_XCOMP_SUPP, &states) == 0 &&
         (states >> amx_state & 1) != 0;
}

static bool ask_for_amx() { return syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, amx_state) == 0; }

static std::vector<Target> targets_from_the_best() {
  // Clang 14's __builtin_cpu_supports() knows neither F16C nor AVX-VNNI.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
  const bool vnni =
      __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & bit_AVXVNNI) != 0;

  const bool has_sse4 = __builtin_cpu_supports("sse4.2");
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2") && f16c;
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  const bool has_avx512_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
  // Intel's vector instruction for BF16 is slower than F32.
  const bool has_bf16 =
      has_avx512_vnni && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
  constexpr unsigned amx_bf16_bit = 1U << 22;
  const bool has_amx = has_avx512_vnni && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 &&
                       (edx & amx_bf16_bit) != 0 && system_offers_amx();
  return {{"amx", has_amx, TN_KERNELS(avx512, avx512_vnni), &amx::pair_kernels, ask_for_amx},
          {"avx512-bf16", has_bf16, TN_KERNELS(avx512, avx512_vnni), &avx512_bf16::pair_kernels},
          {"avx512-vnni", has_avx512_vnni, TN_KERNELS(avx512, avx512_vnni)},
          {"avx512", has_avx512, TN_KERNELS(avx512, avx512)},
          {"avx2-vnni", has_avx2 && vnni, TN_KERNELS(avx2, avx2_vnni)},
          {"avx2", has_avx2, TN_KERNELS(avx2, avx2)},
          {"sse4", has_sse4, TN_KERNELS(sse4, sse4)}};
}

#endif

static const Target& find_target(const std::string& name, bool opening) {
  // Never destroyed, since a plan may still run from a static destructor.
  static const auto& targets = *new std::vector<Target>(targets_from_the_best());
  std::string usable;
  bool known = name.empty();
  for (const Target& target : targets) {
    if (target.supported && (name.empty() || name == target.name)) {
      if (!opening || target.ask_system == nullptr || target.ask_system()) return target;
    } else if (target.supported)
      usable += cat(usable.empty() ? "" : ", ", target.name);
    known |= name == target.name;
  }
  if (usable.empty()) fail(TN_UNAVAILABLE, "cpu: this processor lacks ", targets.back().name);
  fail(known ? TN_UNSUPPORTED : TN_INVALID_ARGUMENT,
       "cpu: ", known ? "this processor cannot run the target '" : "there is no target '", name,
       "'; the choices here are ", usable);
}

const Target& best_target() { return find_target("", false); }
const Target& open_target(const std::string& name) { return find_target(name, true); }

}  // namespace tenon::cpu
