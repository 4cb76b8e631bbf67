#include "plugins/cuda/plan/blas.h"

#include <cublasLt.h>

#include <bit>
#include <memory>

#include "common/error.h"
#include "plugins/cuda/driver/library.h"

namespace tenon::cuda {
namespace {

// clang-format off
#define TN_BLAS_FUNCTIONS(X) \
  X(Create) X(GetStatusString) X(Matmul) X(MatmulAlgoGetHeuristic) \
  X(MatmulDescCreate) X(MatmulDescDestroy) X(MatmulDescSetAttribute) \
  X(MatmulPreferenceCreate) X(MatmulPreferenceDestroy) X(MatmulPreferenceSetAttribute) \
  X(MatrixLayoutCreate) X(MatrixLayoutDestroy) X(MatrixLayoutSetAttribute)
// clang-format on

struct BlasApi {
  BlasApi() {
    const Library library = Library::of_toolkit("cuBLASLt", "cublasLt");
#define TN_BIND(name) library.bind(name, "cublasLt" #name);
    TN_BLAS_FUNCTIONS(TN_BIND)
  }
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TN_DECLARE(name) decltype(&cublasLt##name) name = nullptr;
  TN_BLAS_FUNCTIONS(TN_DECLARE)
#undef TN_BIND
#undef TN_DECLARE
};

const BlasApi& lt() { return opened<BlasApi>(); }

void check_blas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? TN_OUT_OF_MEMORY : TN_DEVICE_ERROR,
       "matmul: cuBLASLt failed: ", lt().GetStatusString(status));
}

template <class Object, class... Args>
auto make_descriptor(cublasStatus_t (*create)(Object**, Args...),
                     cublasStatus_t (*destroy)(Object*), std::type_identity_t<Args>... args) {
  Object* object = nullptr;
  check_blas(create(&object, args...));
  return std::unique_ptr<Object, decltype(destroy)>(object, destroy);
}

template <class Set, class Object, class Attribute, class Value>
void set_attribute(Set set, const Object& object, Attribute attribute, Value value) {
  check_blas(set(object.get(), attribute, &value, sizeof value));
}

cudaDataType blas_type(tn_type type) {
  if (type == TN_F32) return CUDA_R_32F;
  return type == TN_F16 ? CUDA_R_16F : CUDA_R_16BF;
}

// cuBLASLt's matrices are column-major: `inner` elements are contiguous.
auto matrix_layout(tn_type type, int64_t inner, int64_t outer, int64_t pitch, int64_t batch,
                   int64_t batch_stride) {
  auto layout = make_descriptor(lt().MatrixLayoutCreate, lt().MatrixLayoutDestroy, blas_type(type),
                                inner, outer, pitch);
  if (batch > 1) {
    set_attribute(lt().MatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                  static_cast<int32_t>(batch));
    set_attribute(lt().MatrixLayoutSetAttribute, layout,
                  CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batch_stride);
  }
  return layout;
}

uint32_t alignment_of(const void* address, tn_type type, int64_t pitch, int64_t batch_stride) {
  const uint64_t steps = (pitch | batch_stride) * (type == TN_F32 ? 4 : 2);
  return 1U << std::countr_zero(reinterpret_cast<uint64_t>(address) | steps | 256);
}

}  // namespace

bool blas_is_installed() {
  static const bool installed =
      guard([](tn_status status, const char*) { return status; }, lt) == TN_OK;
  return installed;
}

Blas::Blas() { check_blas(lt().Create(&handle_)); }

// Column-major, the result is [columns, rows], so the weights are the left operand.
void Blas::multiply(const DenseProduct& product, const Memory& memory, CUstream stream) const {
  const cublasComputeType_t compute =
      product.tf32 && memory.type == TN_F32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  const auto operation =
      make_descriptor(lt().MatmulDescCreate, lt().MatmulDescDestroy, compute, CUDA_R_32F);
  set_attribute(lt().MatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSA,
                product.weights.along_depth ? CUBLAS_OP_T : CUBLAS_OP_N);
  set_attribute(lt().MatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSB,
                product.x.along_depth ? CUBLAS_OP_N : CUBLAS_OP_T);

  const auto preference =
      make_descriptor(lt().MatmulPreferenceCreate, lt().MatmulPreferenceDestroy);
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    set_attribute(lt().MatmulPreferenceSetAttribute, preference, attribute, value);
  };
  const auto operand = [&](const DenseProduct::Operand& of, const void* address, int64_t count,
                           auto alignment) {
    prefer(alignment, alignment_of(address, memory.type, of.pitch, of.batch_stride));
    return matrix_layout(memory.type, of.along_depth ? product.depth : count,
                         of.along_depth ? count : product.depth, of.pitch, product.batch,
                         of.batch_stride);
  };
  const auto left = operand(product.weights, memory.weights, product.columns,
                            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
  const auto right =
      operand(product.x, memory.x, product.rows, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
  const auto result = matrix_layout(memory.result_type, product.columns, product.rows,
                                    product.columns, product.batch, product.columns * product.rows);
  const void* addend = memory.addend != nullptr ? memory.addend : memory.result;
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
         alignment_of(addend, memory.result_type, product.columns, 0));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
         alignment_of(memory.result, memory.result_type, product.columns, 0));
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{blas_workspace_bytes});
  // The other ways to split a sum would round it to the result's type on the way.
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  check_blas(lt().MatmulAlgoGetHeuristic(handle_, operation.get(), left.get(), right.get(),
                                         result.get(), result.get(), preference.get(), 1, &choice,
                                         &found));
  if (found == 0) check_blas(CUBLAS_STATUS_NOT_SUPPORTED);
  const float kept = memory.addend != nullptr ? 1 : 0;
  check_blas(lt().Matmul(handle_, operation.get(), &product.scale, memory.weights, left.get(),
                         memory.x, right.get(), &kept, addend, result.get(), memory.result,
                         result.get(), &choice.algo, memory.workspace, blas_workspace_bytes,
                         stream));
}

}  // namespace tenon::cuda
