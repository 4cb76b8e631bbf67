// Writes one kernel: structs that describe its group, and a call of a template in kernels/.
// No text of the user's, such as a name, ever goes into the source.
#pragma once

#include <fmt/core.h>

#include "plugins/cuda/plan/generate/blueprint.h"

namespace tenon::cuda {

class Writer {
 public:
  // `header` is a file of kernels/.
  Writer(Blueprint& blueprint, std::string header)
      : blueprint_(blueprint), header_(std::move(header)) {}

  const Blueprint& blueprint() const { return blueprint_; }
  const sdk::Storage& storage(sdk::StorageId id) const { return blueprint_.schedule.storages[id]; }

  // Whether no kernel of the plan writes it, so that it can be read before they end.
  bool is_settled(sdk::StorageId id) const {
    return storage(id).role == sdk::Storage::Role::constant ||
           storage(id).role == sdk::Storage::Role::input;
  }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    // Not format_to(), which Clang cannot link against a libfmt that GCC built.
    text_ += fmt::format(format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  // ---- Expressions, in which `a` is the kernel's arguments ----

  std::string pointer(sdk::StorageId id);
  std::string size(const Size& size, std::string_view type = "i64");
  static std::string real(double value);

  // The size as the kernel's arguments bring it, so that the source serves any other too.
  std::string argument(const Size& size);

  // The struct of elements.cuh or packed.cuh that reads the storage.
  std::string element_type(sdk::StorageId id) const;

  // Declares c<first>, c<first + 1> and so on: the place of point number `index` in `shape`.
  std::string coordinates(std::string_view index, std::span<const Size> shape, size_t first,
                          std::string_view type);

  // The offset of the point c0, c1, ... under the first `rank` strides of the layout. The axes
  // from `grouped` on are summed apart, so that points which share those share that sum.
  std::string offset(const sdk::Layout& layout, size_t rank, std::string_view type = "i64",
                     size_t grouped = SIZE_MAX);

  // ---- Structs ----

  // With Type, and at(a, c0, c1, ...).
  void view(std::string_view name, const sdk::View& view);

  // With Type, rows(a), columns(a) and at(a, row, column), where the columns are the last axis.
  void rows(std::string_view name, const sdk::View& view);

  struct Block {
    int threads;
    int shared_bytes = 0;
    int blocks_per_sm = 1;  // bounds the registers
  };

  // Adds the kernel, with `body` as its code, to the blueprint.
  KernelId finish(const Block& block, std::string_view body);

 private:
  Blueprint& blueprint_;
  std::string header_;
  std::string text_;
  Kernel kernel_;
};

// A whole source file around some definitions and a kernel's body.
std::string kernel_source(const Kernel& kernel, std::string_view header,
                          std::string_view definitions, int blocks_per_sm, std::string_view body);

}  // namespace tenon::cuda
