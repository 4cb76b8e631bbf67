#include "plugins/cuda/api/table.h"

#include "plugins/cuda/api/handle.h"

namespace tenon::cuda::api {
namespace {

template <class T, class... Choices>
constexpr bool is_one_of = (std::is_same_v<T, Choices> || ...);

// What may be NULL is options, arrays, callbacks, the app's own pointers and three handles.
template <class T>
bool is_missing(T argument) {
  using Pointee = std::remove_pointer_t<T>;
  if constexpr (!std::is_pointer_v<T> || std::is_function_v<Pointee> ||
                (std::is_const_v<Pointee> && !std::is_same_v<Pointee, const char>) ||
                is_one_of<Pointee, void, tn_runtime, tn_stream, tn_cuda_context>) {
    return false;
  } else {
    return argument == nullptr;
  }
}

template <class Function, class... Arguments>
tn_status enter(Function function, Arguments... arguments) noexcept {
  return sdk::guarded([&] {
    int position = 0;
    if (((++position, is_missing(arguments)) || ...)) {
      fail(TN_INVALID_ARGUMENT, "argument ", position, " is NULL");
    }
    release_ended_captures();
    function(arguments...);
  });
}

}  // namespace

#define TN_ENTRY(name, parameters) [](auto... arguments) { return enter(name, arguments...); },
const tn_cuda_table table{sizeof table,
                          [](void* handle) { static_cast<Handle*>(handle)->retain(); },
                          [](void* handle) { static_cast<Handle*>(handle)->release(); },
                          TN_ENTRY(op_create, 4) TN_CUDA_FUNCTIONS(TN_ENTRY)};
#undef TN_ENTRY

}  // namespace tenon::cuda::api
