#pragma once

#include <map>

#include "plugins/cuda/api/handle.h"
#include "plugins/cuda/compiler/compile.h"

struct tn_cuda_code : tenon::cuda::api::Handle {
  tn_cuda_code(std::string label, tn_cuda_code_kind its_kind, tenon::cuda::Compiled result)
      : name(std::move(label)), kind(its_kind), compiled(std::move(result)) {}
  ~tn_cuda_code();

  // Loads the code on the first call. A library serves every context.
  CUlibrary library();

  std::string name;
  tn_cuda_code_kind kind;
  tenon::cuda::Compiled compiled;
  std::map<std::string, std::string> lowered_names;

 private:
  std::mutex mutex_;
  CUlibrary library_ = nullptr;
};
