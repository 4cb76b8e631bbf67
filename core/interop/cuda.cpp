// The functions of <tenon/cuda.h>: each hands its call to the table of its first argument's
// backend.
#include <tenon/cuda/table.h>

#include <tuple>

#include "core/devices/device.h"

namespace tenon::core {
namespace {

const tn_cuda_table& cuda_table(tn_runtime* runtime) {
  return *static_cast<const tn_cuda_table*>(
      tn_runtime::or_default(runtime).extension("cuda", TN_CUDA_EXTENSION));
}

const tn_cuda_table& cuda_table(const tn_device* device) {
  return *static_cast<const tn_cuda_table*>(
      find_extension(*TN_GIVEN(device).hardware.backend, TN_CUDA_EXTENSION));
}

const tn_cuda_table& cuda_table(const tn_stream* stream) {
  return cuda_table(&TN_GIVEN(stream).device);
}
const tn_cuda_table& cuda_table(const tn_event* event) {
  return cuda_table(TN_GIVEN(event).device.get());
}

// Any tn_cuda_* handle.
const tn_cuda_table& cuda_table(const void* handle) {
  return *given(static_cast<const tn_cuda_table* const*>(handle), "argument 1");
}

template <class Function, class First, class... Rest>
tn_status forward(const char* name, Function tn_cuda_table::*member, First first, Rest... rest) {
  return api(
      [&] {
        const tn_cuda_table& table = cuda_table(first);
        const auto offset =
            reinterpret_cast<const char*>(&(table.*member)) - reinterpret_cast<const char*>(&table);
        if (static_cast<uint64_t>(offset) >= table.size) {
          fail(TN_UNSUPPORTED, "the CUDA plugin is older than this call");
        }
        call(table.*member, first, rest...);
      },
      name);
}

template <class... Parameters>
std::tuple<Parameters...> parameters_of(tn_status (*)(Parameters...));

}  // namespace
}  // namespace tenon::core

using namespace tenon;
using namespace tenon::core;

// TN_EACH_n(F, name) is F(name, 0), ..., F(name, n - 1).
#define TN_EACH_1(F, name) F(name, 0)
#define TN_EACH_2(F, name) TN_EACH_1(F, name), F(name, 1)
#define TN_EACH_3(F, name) TN_EACH_2(F, name), F(name, 2)
#define TN_EACH_4(F, name) TN_EACH_3(F, name), F(name, 3)
#define TN_EACH_5(F, name) TN_EACH_4(F, name), F(name, 4)
#define TN_EACH_6(F, name) TN_EACH_5(F, name), F(name, 5)
#define TN_PARAMETER(name, i) std::tuple_element_t<i, decltype(parameters_of(tn_cuda_##name))> p##i
#define TN_ARGUMENT(name, i) p##i

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TN_FORWARD(name, count)                                                         \
  extern "C" tn_status tn_cuda_##name(TN_EACH_##count(TN_PARAMETER, name)) {            \
    return forward(__func__, &tn_cuda_table::name, TN_EACH_##count(TN_ARGUMENT, name)); \
  }
TN_CUDA_FUNCTIONS(TN_FORWARD)

#define TN_FORWARD_OWNERSHIP(name)                             \
  void tn_cuda_##name##_retain(tn_cuda_##name* handle) {       \
    if (handle != nullptr) cuda_table(handle).retain(handle);  \
  }                                                            \
  void tn_cuda_##name##_release(tn_cuda_##name* handle) {      \
    if (handle != nullptr) cuda_table(handle).release(handle); \
  }
TN_CUDA_HANDLES(TN_FORWARD_OWNERSHIP)
// NOLINTEND(bugprone-macro-parentheses)

tn_status tn_cuda_op(tn_cuda_kernel* kernel, tn_graph* graph, const tn_cuda_op_spec* spec,
                     tn_value* const* inputs, uint32_t count, tn_value** out_value) {
  return api([&] {
    tn_value*& out = TN_GIVEN(out_value);
    call(tn_graph_check, graph);
    tn_custom_op op{sizeof op};
    call(cuda_table(kernel).op_create, kernel, spec, count, &op);
    if (tn_value* value = tn_custom(graph, &op, inputs, count)) {
      out = value;
      return;
    }
    op.release(op.object);
    // The status is this call's report, so the graph stays fit for use.
    const Outcome refused = attempt([&] { call(tn_graph_check, graph); });
    tn_graph_clear_error(graph);
    if (refused.status == TN_OK) fail(TN_INVALID_ARGUMENT, "an input is NULL");
    throw Error(refused.status, refused.message);
  });
}
