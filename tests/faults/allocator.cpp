#include "tests/faults/allocator.h"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace {

void* allocate_unless_planted(size_t bytes, size_t alignment) {
  ++allocator.made;
  if (allocator.exhausted) return nullptr;
  if (allocator.until_failure > 0 && --allocator.until_failure == 0) {
    allocator.exhausted = allocator.stays_exhausted.load();
    return nullptr;
  }
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

void* new_or_null(size_t bytes, std::align_val_t alignment = {}) {
  void* memory = allocate_unless_planted(bytes, std::max(size_t(alignment), alignof(max_align_t)));
  if (memory != nullptr) ++allocator.live;
  return memory;
}

void* new_or_throw(size_t bytes, std::align_val_t alignment = {}) {
  void* memory = new_or_null(bytes, alignment);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

// Not inlined, or the compiler would see memory from `new` go to free().
[[gnu::noinline]] void delete_memory(void* memory) {
  if (memory != nullptr) --allocator.live;
  std::free(memory);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void* aligned_alloc(size_t alignment,
                                                              size_t bytes) noexcept {
  return allocate_unless_planted(bytes, alignment);
}

// Under a sanitizer no form calls another, so each is replaced.
#define REPLACE(make, drop)                                                                \
  void* operator make(size_t n) { return new_or_throw(n); }                                \
  void* operator make(size_t n, std::align_val_t step) { return new_or_throw(n, step); }   \
  void* operator make(size_t n, const std::nothrow_t&) noexcept { return new_or_null(n); } \
  void operator drop(void* memory) noexcept { delete_memory(memory); }                     \
  void operator drop(void* memory, size_t) noexcept { delete_memory(memory); }             \
  void operator drop(void* memory, std::align_val_t) noexcept { delete_memory(memory); }   \
  void operator drop(void* memory, size_t, std::align_val_t) noexcept { delete_memory(memory); }
REPLACE(new, delete)
REPLACE(new[], delete[])
