#include "plugins/cuda/api/code.h"

#include <elf.h>

#include <cstring>

#include "plugins/cuda/compiler/files.h"
#include "plugins/cuda/compiler/source.h"

using namespace tenon::cuda;

tn_cuda_code::~tn_cuda_code() {
  if (library_ == nullptr || fatal_error != CUDA_SUCCESS) return;
  const BesideCapture beside;
  driver().LibraryUnload(library_);
}

CUlibrary tn_cuda_code::library() {
  if (kind != TN_CUDA_CODE_CUBIN && kind != TN_CUDA_CODE_PTX && kind != TN_CUDA_CODE_FATBIN) {
    tenon::fail(TN_INVALID_ARGUMENT, name,
                " cannot run until tn_cuda_link() has made a cubin of it");
  }
  const std::lock_guard lock(mutex_);
  if (library_ == nullptr) {
    TN_CU(LibraryLoadData, &library_, compiled.code.c_str(), nullptr, nullptr, 0, nullptr, nullptr,
          0);
  }
  return library_;
}

namespace tenon::cuda::api {
namespace {

// The driver takes code without its size, and so would read past the end of a file that is cut.
class CodeBytes {
 public:
  CodeBytes(const std::string& name, std::string_view bytes) : name_(name), bytes_(bytes) {}

  tn_cuda_code_kind kind() const {
    if (bytes_.starts_with(ELFMAG)) return elf_kind();
    if (bytes_.starts_with("\x50\xed\x55\xba")) {
      require(read<uint16_t>(6), read<uint64_t>(8));  // the sizes of its header and its body
      return TN_CUDA_CODE_FATBIN;
    }
    if (bytes_.starts_with("\xed\x43\x4e\x7f")) return TN_CUDA_CODE_LTOIR;
    if (bytes_.starts_with("!<arch>\n")) return TN_CUDA_CODE_HOST_LIBRARY;
    if (bytes_.find(".version") != std::string::npos &&
        bytes_.find(".target") != std::string::npos) {
      return TN_CUDA_CODE_PTX;
    }
    fail(TN_BAD_FILE, name_, " is not GPU code: no cubin, PTX, LTO-IR, fatbin, object or library");
  }

 private:
  void require(uint64_t offset, uint64_t count) const {
    if (offset > bytes_.size() || count > bytes_.size() - offset) {
      fail(TN_BAD_FILE, name_, " is cut short: it has ", bytes_.size(), " bytes, and names ", count,
           " at offset ", offset);
    }
  }

  template <class T>
  T read(uint64_t offset) const {
    require(offset, sizeof(T));
    T value;
    std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }

  tn_cuda_code_kind elf_kind() const {
    const auto header = read<Elf64_Ehdr>(0);
    require(header.e_phoff, uint64_t{header.e_phnum} * header.e_phentsize);
    require(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);
    return header.e_machine == EM_CUDA ? TN_CUDA_CODE_CUBIN : TN_CUDA_CODE_HOST_OBJECT;
  }

  const std::string& name_;
  std::string_view bytes_;
};

tn_cuda_code* new_code(const std::string& name, std::string bytes) {
  const tn_cuda_code_kind kind = CodeBytes(name, bytes).kind();
  if (kind == TN_CUDA_CODE_PTX) bytes = plain_source(bytes.c_str());
  return hand_out(make<tn_cuda_code>(name, kind, Compiled{std::move(bytes)}));
}

}  // namespace

void code_from_bytes(tn_runtime* /*runtime*/, const void* data, uint64_t bytes,
                     tn_cuda_code** out_code) {
  if (bytes > UINT32_MAX) fail(TN_INVALID_ARGUMENT, bytes, " bytes are over the limit of 4 GiB");
  const auto given = given_array(static_cast<const char*>(data), bytes, "data");
  *out_code = new_code("the data", {given.begin(), given.end()});
}

void code_from_file(tn_runtime* /*runtime*/, const char* path, tn_cuda_code** out_code) {
  *out_code = new_code(path, read_whole_file(path));
}

void code_to_file(tn_cuda_code* code, const char* path) {
  write_whole_file(path, code->compiled.code);
}

void code_describe(tn_cuda_code* code, tn_cuda_code_info* out_info) {
  const Compiled& compiled = code->compiled;
  write_reply(out_info,
              {0, code->kind, compiled.code.c_str(), compiled.code.size(), compiled.log.c_str(),
               compiled.from_cache ? 1 : 0},
              "out_info");
}

void code_lowered_name(tn_cuda_code* code, const char* expression, const char** out_name) {
  const auto found = code->lowered_names.find(expression);
  if (found == code->lowered_names.end()) {
    fail(TN_NOT_FOUND, "'", expression, "' is none of the name expressions of ", code->name);
  }
  *out_name = found->second.c_str();
}

}  // namespace tenon::cuda::api
