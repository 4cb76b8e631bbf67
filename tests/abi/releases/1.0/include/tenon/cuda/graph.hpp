// CUDA graphs.
#pragma once

#include <tenon/cuda.h>
#include <tenon/cpp/device.hpp>

namespace tn::inline TN_CPP_VERSION::cuda {

class Builder
    : public Handle<Builder, tn_cuda_builder, tn_cuda_builder_retain, tn_cuda_builder_release> {
 public:
  Builder() = default;
  explicit Builder(const Device& device) { check(tn_cuda_builder_create(device.get(), out())); }

  Stream stream() const {
    return Stream::adopt(detail::result<tn_stream*>(tn_cuda_builder_stream, get()));
  }
  Builder fork() const {
    return adopt(detail::result<tn_cuda_builder*>(tn_cuda_builder_fork, get()));
  }
  void join(const Builder& branch) const { check(tn_cuda_builder_join(get(), branch.get())); }
  void embed(const Builder& child) const { check(tn_cuda_builder_embed(get(), child.get())); }

  uint64_t condition(uint32_t initial = 0) const {
    return detail::result<uint64_t>(tn_cuda_builder_condition, get(), initial);
  }
  Builder if_then(uint64_t handle) const { return branch(TN_CUDA_BRANCH_IF, handle, 1)[0]; }
  std::vector<Builder> if_else(uint64_t handle) const {
    return branch(TN_CUDA_BRANCH_IF, handle, 2);
  }
  Builder while_loop(uint64_t handle) const { return branch(TN_CUDA_BRANCH_WHILE, handle, 1)[0]; }
  std::vector<Builder> switch_on(uint64_t handle, uint16_t cases) const {
    return branch(TN_CUDA_BRANCH_SWITCH, handle, cases);
  }

  // Returns the CUgraph.
  void* finish() const { return detail::result<void*>(tn_cuda_builder_finish, get()); }
  std::string graphviz(bool verbose = false) const {
    return detail::result<const char*>(tn_cuda_builder_graphviz, get(), verbose ? 1 : 0);
  }

 private:
  std::vector<Builder> branch(tn_cuda_branch_kind kind, uint64_t handle, uint32_t count) const {
    std::vector<tn_cuda_builder*> raw(count);
    std::vector<Builder> bodies(count);
    check(tn_cuda_builder_branch(get(), kind, handle, count, raw.data()));
    for (uint32_t i = 0; i < count; ++i) bodies[i] = adopt(raw[i]);
    return bodies;
  }
};

class Graph : public Handle<Graph, tn_cuda_graph, tn_cuda_graph_retain, tn_cuda_graph_release> {
 public:
  Graph() = default;
  explicit Graph(const Builder& builder) { check(tn_cuda_graph_create(builder.get(), out())); }

  void update(const Builder& builder) const { check(tn_cuda_graph_update(get(), builder.get())); }
  void upload(const Stream& stream = {}) const { check(tn_cuda_graph_upload(get(), stream.get())); }
  void launch(const Stream& stream = {}) const { check(tn_cuda_graph_launch(get(), stream.get())); }
  void* native() const { return detail::result<void*>(tn_cuda_graph_native, get()); }
};

}  // namespace tn::inline TN_CPP_VERSION::cuda
