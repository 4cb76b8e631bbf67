// nvJitLink, which links code and assembles PTX.
#pragma once

#include <tenon/cuda/program.h>

#include "plugins/cuda/compiler/compile.h"

namespace tenon::cuda {

struct LinkInput {
  std::string name;
  tn_cuda_code_kind kind;
  const std::string& code;
};

const std::string& linker_identity();

Compiled link_code(const std::vector<LinkInput>& inputs, const std::string& arch, Target target,
                   std::vector<std::string> options);

}  // namespace tenon::cuda
