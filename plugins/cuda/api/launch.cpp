// Binding a kernel's arguments, for a launch and for an op of a tensor graph.
#include <array>
#include <climits>
#include <cstring>

#include "plugins/cuda/api/kernel.h"
#include "plugins/cuda/api/textures.h"
#include "plugins/cuda/device/custom_op.h"

namespace tenon::cuda::api {
namespace {

// The list of pointers that the driver takes, with room for the arguments that are one word.
class ArgumentList {
 public:
  explicit ArgumentList(size_t count) {
    if (count > few) {
      many_pointers_.resize(count);
      many_words_.resize(count);
    }
  }

  void** pointers() {
    return many_pointers_.empty() ? few_pointers_.data() : many_pointers_.data();
  }
  void point_to(size_t index, const void* bytes) { pointers()[index] = const_cast<void*>(bytes); }
  void set(size_t index, uint64_t word) {
    point_to(index, &((many_words_.empty() ? few_words_[index] : many_words_[index]) = word));
  }

 private:
  static constexpr size_t few = 32;
  std::array<void*, few> few_pointers_;
  std::array<uint64_t, few> few_words_;
  std::vector<void*> many_pointers_;
  std::vector<uint64_t> many_words_;
};

void check_arguments(const tn_cuda_kernel& kernel, std::span<const tn_cuda_argument> arguments,
                     tn_cuda_argument_kind last_kind) {
  if (arguments.size() != kernel.argument_bytes.size()) {
    fail(TN_INVALID_ARGUMENT, kernel.name, " takes ", kernel.argument_bytes.size(),
         " arguments, not ", arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const tn_cuda_argument& argument = arguments[i];
    const uint64_t wanted = kernel.argument_bytes[i];
    if (argument.kind < TN_CUDA_ARG_VALUE || argument.kind > last_kind) {
      fail(TN_UNSUPPORTED, "argument ", i, " of ", kernel.name, " cannot be of kind ",
           argument.kind);
    }
    if (argument.kind <= TN_CUDA_ARG_SURFACE && argument.pointer == nullptr) {
      fail(TN_INVALID_ARGUMENT, "argument ", i, " of ", kernel.name, " is NULL");
    }
    const uint64_t bytes = argument.kind == TN_CUDA_ARG_VALUE ? argument.number : 8;
    if (bytes != wanted && (argument.kind != TN_CUDA_ARG_ELEMENTS || wanted != 4)) {
      fail(TN_INVALID_ARGUMENT, "argument ", i, " of ", kernel.name, " has ", wanted,
           " bytes, not ", bytes);
    }
  }
}

template <class T>
T* argument_handle(const tn_cuda_argument& argument) {
  return static_cast<T*>(const_cast<void*>(argument.pointer));
}

View* argument_view(const tn_cuda_argument& argument) { return argument_handle<View>(argument); }

uint64_t argument_address(const tn_cuda_argument& argument, tn_stream* stream) {
  return device_pointer(
      buffer_range(argument_handle<tn_buffer>(argument), argument.number, 0, stream));
}

class KernelOp final : public CustomOp {
 public:
  KernelOp(tn_cuda_kernel* kernel, const tn_cuda_op_spec& spec, uint32_t input_count)
      : kernel_(share(kernel)), launch_(read_request(spec.launch, "launch")) {
    if (spec.arguments != nullptr) {
      arguments_.assign(spec.arguments, spec.arguments + spec.argument_count);
    } else {
      for (uint32_t i = 0; i < input_count; ++i)
        arguments_.push_back({TN_CUDA_ARG_INPUT, nullptr, i});
      arguments_.insert(arguments_.end(), {{TN_CUDA_ARG_RESULT}, {TN_CUDA_ARG_ELEMENTS}});
    }
    check_arguments(*kernel, arguments_, TN_CUDA_ARG_ELEMENTS);
    for (tn_cuda_argument& argument : arguments_) {
      if (argument.kind <= TN_CUDA_ARG_SURFACE) freeze(argument);
      if (argument.kind == TN_CUDA_ARG_INPUT && argument.number >= input_count) {
        fail(TN_INVALID_ARGUMENT, "an argument names input ", argument.number, ", and the op has ",
             input_count);
      }
    }
    if (launch_.block[0] == 0) launch_.block[0] = 256;
    threads_ = LaunchConfig(*kernel, launch_, nullptr).threads();
  }

  void launch(std::span<void* const> inputs, void* result, int64_t elements,
              CUstream stream) const override {
    if (elements == 0) return;
    ArgumentList list(arguments_.size());
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const tn_cuda_argument& argument = arguments_[i];
      if (argument.kind == TN_CUDA_ARG_VALUE) list.point_to(i, argument.pointer);
      if (argument.kind == TN_CUDA_ARG_INPUT) list.point_to(i, &inputs[argument.number]);
      if (argument.kind == TN_CUDA_ARG_RESULT) list.point_to(i, &result);
      if (argument.kind != TN_CUDA_ARG_ELEMENTS) continue;
      if (kernel_->argument_bytes[i] == 4 && elements > INT_MAX) {
        fail(TN_INVALID_ARGUMENT, kernel_->name, " takes an int for the result's ", elements,
             " elements; make it a long long");
      }
      list.point_to(i, &elements);  // an int is the first four bytes
    }
    tn_cuda_launch sized = launch_;
    if (sized.grid[0] == 0) {
      const uint64_t cluster = std::max(sized.cluster[0], 1U);
      const uint64_t clusters = (elements - 1) / (threads_ * cluster) + 1;
      sized.grid[0] = std::min<uint64_t>(clusters * cluster, UINT32_MAX);
    }
    LaunchConfig(*kernel_, sized, stream).launch(kernel_->in(nullptr), list.pointers());
  }

 private:
  // Turns the argument into a value that the op owns.
  void freeze(tn_cuda_argument& argument) {
    uint64_t word = 0;
    if (argument.kind == TN_CUDA_ARG_BUFFER) {
      word = argument_address(argument, nullptr);
      kept_.push_back(share(argument_handle<tn_buffer>(argument)));
    } else if (argument.kind != TN_CUDA_ARG_VALUE) {
      word = argument_view(argument)->native;
      kept_.push_back(share(argument_view(argument)));
    }
    if (argument.kind != TN_CUDA_ARG_VALUE) argument = TN_CUDA_VALUE(word);
    const auto bytes =
        std::make_shared<std::string>(static_cast<const char*>(argument.pointer), argument.number);
    argument.pointer = bytes->data();
    kept_.push_back(bytes);
  }

  std::shared_ptr<tn_cuda_kernel> kernel_;
  tn_cuda_launch launch_;
  uint64_t threads_ = 0;
  std::vector<tn_cuda_argument> arguments_;
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace

void kernel_launch(tn_cuda_kernel* kernel, const tn_cuda_launch* launch,
                   const tn_cuda_argument* arguments, uint32_t count, tn_stream* stream) {
  check_arguments(*kernel, given_array(arguments, count, "arguments"), TN_CUDA_ARG_SURFACE);
  const Work work(kernel->device, stream);
  const LaunchConfig config(*kernel, read_request(&TN_GIVEN(launch), "launch"),
                            work.stream().handle());
  ArgumentList list(count);
  for (uint32_t i = 0; i < count; ++i) {
    const tn_cuda_argument& argument = arguments[i];
    if (argument.kind == TN_CUDA_ARG_VALUE) {
      list.point_to(i, argument.pointer);
    } else if (argument.kind == TN_CUDA_ARG_BUFFER) {
      list.set(i, argument_address(argument, work.handle()));
    } else {
      list.set(i, argument_view(argument)->native);
      work.use(argument_view(argument));
    }
  }
  work.use(kernel);
  config.launch(kernel->in(work.stream().context()), list.pointers());
  work.finish();
}

void op_create(tn_cuda_kernel* kernel, const tn_cuda_op_spec* spec, uint32_t input_count,
               tn_custom_op* out_op) {
  const tn_cuda_op_spec asked = read_request(&TN_GIVEN(spec), "spec");
  check_size(*out_op, "out_op");
  CustomOp* op = new KernelOp(kernel, asked, input_count);
  write_reply(out_op,
              {0, asked.type, asked.rank, asked.shape, kernel->device.handle(), op,
               [](void* unused) { delete static_cast<CustomOp*>(unused); }},
              "out_op");
}

}  // namespace tenon::cuda::api
