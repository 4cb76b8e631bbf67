#include "plugins/cpu/memory.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "common/error.h"
#include "plugins/cpu/arithmetic.h"

namespace tenon::cpu {

Memory::Memory(uint64_t bytes) {
  constexpr uint64_t alignment = 256;
  constexpr uint64_t huge_page = 2 << 20;
  if (bytes < huge_page) {
    data_ = static_cast<u8*>(std::aligned_alloc(alignment, round_up(bytes + 1, alignment)));
  } else if (bytes < INT64_MAX - huge_page) {
    mapped_bytes_ = bytes + huge_page;
    mapping_ =
        mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping_ != MAP_FAILED) {
      data_ = static_cast<u8*>(mapping_) + -reinterpret_cast<uintptr_t>(mapping_) % huge_page;
      madvise(data_, bytes, MADV_HUGEPAGE);
    }
  }
  if (data_ == nullptr) fail(TN_OUT_OF_MEMORY, "cpu: cannot allocate ", bytes, " bytes");
}

Memory::~Memory() {
  if (mapping_ != nullptr) {
    munmap(mapping_, mapped_bytes_);
  } else {
    std::free(data_);
  }
}

void copy_bytes(Pool& pool, void* to, const void* from, int64_t bytes) {
  constexpr int64_t piece_bytes = 2 << 20;
  pool.run(divide_up(bytes, piece_bytes), [&](int64_t task, int /*thread*/) {
    const Range piece = Range{0, bytes}.piece(task, piece_bytes);
    std::memcpy(static_cast<u8*>(to) + piece.first, static_cast<const u8*>(from) + piece.first,
                piece.count);
  });
}

}  // namespace tenon::cpu
