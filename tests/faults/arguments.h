// An argument for any parameter of a public function: a sound one, or one that is spoilt.
#pragma once

#include <tenon/cuda.hpp>
#include <tenon/formats.hpp>

#include "core/interop/dlpack_types.h"
#include "tests/faults/lives.h"

#define TN_RELEASE(noun) \
  inline void release(tn_##noun* object) { tn_##noun##_release(object); }
#define TN_CUDA_RELEASE(noun) TN_RELEASE(cuda_##noun)
// clang-format off
TN_RELEASE(runtime) TN_RELEASE(device) TN_RELEASE(stream) TN_RELEASE(event) TN_RELEASE(buffer)
TN_RELEASE(tensor) TN_RELEASE(constant) TN_RELEASE(graph) TN_RELEASE(arena) TN_RELEASE(plan)
TN_RELEASE(file) TN_RELEASE(writer) TN_CUDA_HANDLES(TN_CUDA_RELEASE)
    // clang-format on

    template <class Managed>
requires requires(Managed managed) { managed.deleter; }
void release(Managed* managed) {
  if (managed != nullptr) managed->deleter(managed);
}

enum class Spoil { none, null, foreign, huge };

// Makes arguments on `home`, and keeps what it and the call make until it ends.
class Arguments {
 public:
  Arguments(tn::Device home, tn::Device foreign)
      : home_(std::move(home)), foreign_(std::move(foreign)) {}

  // What a call made may use its arguments until it ends.
  ~Arguments() {
    while (!kept_.empty()) kept_.pop_back();
  }

  template <class T>
  T make(const std::string& name, Spoil spoil) {
    name_ = name;
    if (spoil == Spoil::null) return T{};
    device_ = spoil == Spoil::foreign ? foreign_ : home_;
    huge_ = spoil == Spoil::huge;
    return sound(T{});
  }

 private:
  template <class T>
  T& kept(T object) {
    return *static_cast<T*>(kept_.emplace_back(std::make_shared<T>(std::move(object))).get());
  }

  template <class Number>
  requires std::is_arithmetic_v<Number> Number sound(Number) {
    if (huge_) return std::numeric_limits<Number>::max();
    if (name_ == "rank") return 3;
    if (name_ == "bytes") return 4;
    return name_ == "index" || name_ == "flags" || name_.ends_with("offset") ? 0 : 1;
  }
  const char* sound(const char*) {
    if (name_ == "path") return kept(folder_.path + "/file").c_str();
    return name_ == "options" ? "" : name_ == "id" || name_ == "backend" ? "cpu" : "y";
  }
  const int64_t* sound(const int64_t*) {
    const int64_t size = huge_ ? INT64_MAX / 2 : 1;
    return kept(std::array{size, size, size}).data();
  }

  // Anything else is zeros, after its size if it has one. A handle that comes out is released.
  template <class T>
  T* sound(T*) {
    using Plain = std::remove_const_t<T>;
    if constexpr (std::is_function_v<T>) {
      return [](auto...) {};
    } else if constexpr (std::is_void_v<T>) {
      return kept(std::array<int64_t, 8>{}).data();
    } else if constexpr (requires { handle(static_cast<Plain*>(nullptr)); }) {
      return handle(static_cast<Plain*>(nullptr));
    } else if constexpr (std::is_pointer_v<T> && std::is_const_v<T>) {
      return &kept(sound(Plain{}));
    } else {
      Plain* place = new Plain{};
      kept_.emplace_back(place, [](Plain* unused) {
        if constexpr (requires { release(*unused); }) release(*unused);
        delete unused;
      });
      if constexpr (requires { place->size; }) place->size = sizeof(T);
      if constexpr (requires { fill(*place); }) fill(*place);
      return place;
    }
  }

  void fill(tn_tensor_spec& spec) { spec.type = TN_F32; }
  void fill(tn_binding& binding) { binding = {"y", tensor().get()}; }
  void fill(DLManagedTensor& managed) { managed.dl_tensor = lent(); }
  void fill(DLManagedTensorVersioned& managed) { managed = {{1, 0}, nullptr, nullptr, 0, lent()}; }
  void fill(tn_cuda_source& source) { source.text = ""; }
  void fill(tn_cuda_argument& argument) { argument = {TN_CUDA_ARG_VALUE, &kept(0.0), 8}; }
  void fill(tn_cuda_op_spec& spec) {
    spec.type = TN_F32;
    spec.arguments = sound(spec.arguments);
    spec.argument_count = 1;
  }
  DLTensor lent() { return {&kept(0.0F), {kDLCPU, 0}, 0, {kDLFloat, 32, 1}}; }

  tn::Tensor& tensor() { return kept(tn::Tensor::zeros(device_, tn::f32, {1, 1, 1})); }
  tn_runtime* handle(tn_runtime*) { return tn_device_runtime(device_.get()); }
  tn_device* handle(tn_device*) { return device_.get(); }
  tn_stream* handle(tn_stream*) { return kept(tn::Stream(device_)).get(); }
  tn_event* handle(tn_event*) { return kept(tn::Event(device_, {.timing = true})).get(); }
  tn_buffer* handle(tn_buffer*) { return kept(tn::Buffer(device_, 64)).get(); }
  tn_tensor* handle(tn_tensor*) { return tensor().get(); }
  tn_constant* handle(tn_constant*) {
    return kept(tn::Constant(device_, tn::f32, {1}, Floats{1})).get();
  }
  tn_arena* handle(tn_arena*) { return kept(tn::Arena::create()).get(); }
  tn_graph* handle(tn_graph*) { return graph_.get(); }
  tn_value* handle(tn_value*) {
    if (name_ == "state") return graph_.state(tensor()).get();
    return graph_.fill(tn::f32, {1, 1, 1}, 0).get();
  }
  tn_plan* handle(tn_plan*) {
    const tn::Graph graph;
    graph.output("y", graph.fill(tn::f32, {1, 1, 1}, 0));
    return kept(tn::Plan(graph, device_)).get();
  }
  tn_writer* handle(tn_writer*) { return kept(tn::Writer(folder_.path + "/file")).handle(); }
  tn_file* handle(tn_file*) {
    tn::Writer writer(folder_.path + "/file");
    writer.set("y", 1);
    writer.add("y", tn::f32, {0});
    return kept(tn::File(writer.commit()[0])).handle();
  }

  tn::cuda::Program program() const {
    return tn::cuda::Program("extern \"C\" __global__ void y(long) {}");
  }
  tn::cuda::Code code() const { return program().compile({.arch = "sm_86"}); }
  tn::cuda::Array array() const { return {device_, {.width = 1, .surface = true}}; }
  tn_cuda_context* handle(tn_cuda_context*) {
    return kept(tn::cuda::Context::primary(device_)).get();
  }
  tn_cuda_memory* handle(tn_cuda_memory*) { return kept(tn::cuda::memory(device_)).get(); }
  tn_cuda_program* handle(tn_cuda_program*) { return kept(program()).get(); }
  tn_cuda_code* handle(tn_cuda_code*) { return kept(code()).get(); }
  tn_cuda_kernel* handle(tn_cuda_kernel*) {
    return kept(tn::cuda::Kernel(device_, code(), "y")).get();
  }
  tn_cuda_builder* handle(tn_cuda_builder*) { return kept(tn::cuda::Builder(device_)).get(); }
  tn_cuda_graph* handle(tn_cuda_graph*) {
    return kept(tn::cuda::Graph(tn::cuda::Builder(device_))).get();
  }
  tn_cuda_array* handle(tn_cuda_array*) { return kept(array()).get(); }
  tn_cuda_texture* handle(tn_cuda_texture*) { return kept(tn::cuda::Texture(array())).get(); }
  tn_cuda_surface* handle(tn_cuda_surface*) { return kept(tn::cuda::Surface(array())).get(); }

  Scratch folder_;
  tn::Device home_, foreign_, device_;
  tn::Graph graph_;
  std::vector<std::shared_ptr<void>> kept_;
  std::string name_;
  bool huge_ = false;
};

// Which parameters a sweep spoils and how, as patterns for "function(type name)".
struct Sweep {
  const char* functions;
  Spoil spoil;
  const char* parameters;
  const char* allowed;  // where the call may succeed
  const char* message;  // what any other must say
};

// Makes one call for each such parameter, whose other arguments are sound, and returns how many.
int sweep(const Sweep& what, const tn::Device& home, const tn::Device& foreign);
