// Looking at the app's source before a compiler does.
#pragma once

#include <string_view>

#include "plugins/cuda/compiler/compile.h"

namespace tenon::cuda {

// Without the byte-order mark that some editors add, and that NVIDIA's compilers reject.
inline std::string plain_source(std::string_view text) {
  return std::string(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0));
}

// Whether compiling CUDA C++ may read or write files other than the toolkit's headers. NVRTC does
// not tell which it touched, so such a result cannot be cached. Where in doubt, this is true.
bool may_touch_files(const Compilation& compilation);

}  // namespace tenon::cuda
