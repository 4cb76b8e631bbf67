// Source code to GPU code. It needs no GPU, and any number of threads may compile at once.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace tenon::cuda {

enum class Language { cuda, ptx, nvvm };
enum class Target { ptx, cubin, ltoir };

// Both strings end in a zero byte, and outlive the compilation.
struct Header {
  const char* name;
  const char* text;
};

struct Compilation {
  std::string name = "program.cu";  // for messages
  std::string source;
  std::vector<Header> headers;
  std::vector<std::string> options;           // the compiler's own, without the architecture
  std::vector<std::string> name_expressions;  // such as "kernel<float>"
  std::string arch;                           // such as "sm_90a", also when the target is PTX
  Target target = Target::cubin;
  Language language = Language::cuda;
  bool cached = true;      // to be cleared if the source reads files that may change
  void* native = nullptr;  // a program of the compiler's to use in place of source and headers
};

struct Compiled {
  std::string code;  // PTX has no zero byte at its end, beyond that of c_str()
  std::string log;
  std::vector<std::string> lowered_names;  // one for each name expression
  bool from_cache = false;
};

// Takes the result from the disk cache if it is there. Throws TN_COMPILE_ERROR with the log.
Compiled compile(const Compilation& compilation);

// The nvrtcProgram or nvvmProgram of a compilation's source and headers.
std::shared_ptr<void> create_native_program(const Compilation& compilation);

// Why CUDA C++ cannot be compiled here; empty if it can.
std::string why_no_compiler(int capability);

}  // namespace tenon::cuda
