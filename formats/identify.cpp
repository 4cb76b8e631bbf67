#include "formats/identify.h"

#include <algorithm>

namespace tenon::formats {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  const char* what;
};

constexpr const char* old_ggml = "a GGML file from before GGUF; convert the original model again";
constexpr const char* web_page = "an HTML page, perhaps the error page of a failed download";
constexpr Signature signatures[] = {
    {"version https://git-lfs", "a Git LFS pointer; 'git lfs pull' fetches the real file"},
    {"/annex/objects/", "a git-annex pointer; 'git annex get' fetches the real file"},
    {"<?xml", "an XML document, perhaps the error page of a failed download"},
    {"<", web_page},
    {"PK\3\4", "a ZIP archive, such as a PyTorch checkpoint; save the model as safetensors"},
    {"\x80\2", "a Python pickle, such as a PyTorch checkpoint; save the model as safetensors"},
    {"\x1f\x8b", "compressed with gzip; unpack it first"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
    {"\xfd\x37zXZ", "compressed with xz; unpack it first"},
    {"\x89HDF", "an HDF5 file"},
    {"\x93NUMPY", "a NumPy array"},
    {"lmgg", old_ggml},
    {"fmgg", old_ggml},
    {"tjgg", old_ggml},
    {"algg", old_ggml},
    {"\0\0\0\0\0\0\0\0"sv, "blank at its start, as an unfinished download is"}};

}  // namespace

Kind identify(const Mapping& mapping) {
  std::string_view start = mapping.bytes().substr(0, 256);
  if (start.starts_with("GGUF")) return Kind::gguf;
  // A header's length has zeros in its high bytes, which no text has.
  if (start.substr(std::min<size_t>(start.size(), 7)).starts_with("\0{"sv))
    return Kind::safetensors;
  if (start.size() <= 8 && ("GGUF"sv.starts_with(start) || start.back() == '\0')) {
    mapping.refuse("the file is cut short, at ", start.size(), " bytes");
  }

  if (start.starts_with("\xef\xbb\xbf")) start.remove_prefix(3);
  start.remove_prefix(std::min(start.size(), start.find_first_not_of(" \t\r\n")));
  if (start.starts_with('{')) return Kind::json;
  constexpr const char* verdict = "this is neither GGUF nor safetensors";
  for (const Signature& signature : signatures) {
    if (start.starts_with(signature.start)) mapping.refuse(verdict, ": it is ", signature.what);
  }
  const std::string_view line = start.substr(0, std::min<size_t>(start.find_first_of("\r\n"), 80));
  if (!line.empty() &&
      std::all_of(line.begin(), line.end(), [](char c) { return c >= ' ' && c <= '~'; })) {
    mapping.refuse(verdict, ": it is text that starts \"", line, "\"");
  }
  mapping.refuse(verdict);
}

}  // namespace tenon::formats
