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

  // Text that differs between builds of the library, which its version does not for patches.
  std::string identity() const;

  // A file of the toolkit that the library is part of, or else of another; empty if none has it.
  std::string find_in_toolkit(std::string_view relative_path) const;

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

// The bytes that a pair of functions such as nvrtcGetPTXSize and nvrtcGetPTX give for `object`.
template <class Object, class GetSize, class Get>
std::string fetch_bytes(Object object, GetSize get_size, Get get) {
  size_t size = 0;
  if (get_size(object, &size) != 0 || size == 0) return "";
  std::string bytes(size, '\0');
  return get(object, bytes.data()) == 0 ? bytes : "";
}

// The same for text, without its zero byte.
template <class Object, class GetSize, class Get>
std::string fetch_text(Object object, GetSize get_size, Get get) {
  const std::string bytes = fetch_bytes(object, get_size, get);
  return bytes.substr(0, bytes.find('\0'));
}

inline std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

}  // namespace tenon::cuda
