// NVIDIA's libraries, each opened on first need and never closed.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::cuda {

class Library {
 public:
  // Opens the first of `files` that the dynamic loader finds, or else that a toolkit holds. Throws
  // TN_UNAVAILABLE, with `title` and `remedy` in the message, if there is none.
  Library(std::string_view title, const std::vector<std::string>& files, std::string_view remedy);

  // A library of the toolkit, such as "cublasLt", in the newest major version that the driver runs.
  static Library of_toolkit(std::string_view title, std::string_view stem);

  // Throws TN_UNAVAILABLE if the library lacks the function.
  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }

  const std::string& path() const { return path_; }

 private:
  void* symbol(const char* name) const;

  void* handle_ = nullptr;
  std::string path_;
};

// The process's one `Api`: a struct whose constructor opens a Library and binds its functions. If
// that throws, the next call tries again. It is never destroyed, so it also serves during exit.
template <class Api>
const Api& opened() {
  static const Api* const api = new Api();
  return *api;
}

// Where a toolkit may be, best first: CUDA_HOME, CUDA_PATH, the usual place and the build's own.
std::vector<std::string> toolkit_roots();

}  // namespace tenon::cuda
