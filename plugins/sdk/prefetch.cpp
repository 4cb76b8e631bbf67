#include "plugins/sdk/prefetch.h"

namespace tenon::sdk {
namespace {

template <class T>
void prefetch(const T* items, size_t count = 1) {
  constexpr size_t cache_line = 64;
  for (size_t offset = 0; offset < count * sizeof(T); offset += cache_line)
    __builtin_prefetch(reinterpret_cast<const char*>(items) + offset);
  asm volatile("");  // GCC drops calls of a function that only prefetches
}

void prefetch_code(const Program& program) { prefetch(program.code.data(), program.code.size()); }

}  // namespace

// Each stage follows pointers that the one before has fetched.
void prefetch_ahead(std::span<const Group> groups, size_t at, int step) {
  const auto ahead = [&](int distance) {
    return &groups[std::min(at + static_cast<size_t>(distance * step), groups.size() - 1)];
  };
  prefetch(ahead(24));
  if (const auto* program = std::get_if<Program>(&ahead(16)->work)) prefetch_code(*program);
  if (const auto* matmul = std::get_if<Matmul>(&ahead(16)->work)) {
    prefetch_code(matmul->activation);
    prefetch(matmul->sections.data(), matmul->sections.size());
  }
  if (const auto* matmul = std::get_if<Matmul>(&ahead(8)->work)) {
    for (const Matmul::Section& section : matmul->sections) {
      prefetch(section.weights.data(), section.weights.size());
      prefetch_code(section.epilogue);
    }
  }
}

}  // namespace tenon::sdk
