#include "plugins/cuda/plan/generate/writer.h"

#include <algorithm>

#include "common/types.h"

namespace tenon::cuda {
namespace {

template <class T>
size_t place_in(std::vector<T>& list, T item) {
  const size_t place = std::ranges::find(list, item) - list.begin();
  if (place == list.size()) list.push_back(item);
  return place;
}

}  // namespace

std::string Writer::pointer(sdk::StorageId id) {
  return fmt::format("a.storages[{}]", place_in(kernel_.storages, id));
}

std::string Writer::argument(const Size& size) {
  return fmt::format("a.symbols[{}]", place_in(kernel_.symbols, size));
}

std::string Writer::size(const Size& size, std::string_view type) {
  const auto symbol = [&](uint32_t index) { return argument(Size::symbol(index)); };
  // The lowest I64 has no literal.
  return fmt::format("{}({})", type, size == INT64_MIN ? "1ul << 63" : size.text(symbol));
}

std::string Writer::real(double value) {
  return fmt::format("float_from_bits({:#x})", bits_of(static_cast<float>(value)));
}

std::string Writer::element_type(sdk::StorageId id) const {
  const sdk::Storage& of = storage(id);
  const char* name = type_info(of.type).name;
  if (!is_quantized(of.type)) return name;
  if (of.role != sdk::Storage::Role::constant) return fmt::format("Blocks<blocks::{}>", name);
  return fmt::format("Packed<blocks::{}, {}, {}>", name,
                     of.shape.size() > 1 ? of.shape.end()[-2].constant() : 1,
                     of.shape.back().constant());
}

std::string Writer::coordinates(std::string_view index, std::span<const Size> shape, size_t first,
                                std::string_view type) {
  std::string text;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    text += fmt::format("const {0} c{1} = {0}({2}) / {3}{4}; ", type, first + axis, index,
                        size(product(shape.subspan(axis + 1)), type),
                        axis == 0 ? "" : " % " + size(shape[axis], type));
  }
  return text;
}

std::string Writer::offset(const sdk::Layout& layout, size_t rank, std::string_view type,
                           size_t grouped) {
  std::string text =
      fmt::format("{}({})", type, layout.offset == 0 ? "0" : argument(layout.offset));
  for (size_t axis = 0; axis < rank; ++axis) {
    if (axis == grouped) text += " + (0";
    if (layout.strides[axis] == 0) continue;
    text += fmt::format(" + {}(c{}) * {}", type, axis, size(layout.strides[axis], type));
  }
  return grouped < rank ? text + ")" : text;
}

void Writer::view(std::string_view name, const sdk::View& view) {
  std::string parameters;
  for (size_t axis = 0; axis < view.shape.size(); ++axis)
    parameters += fmt::format(", i64 c{}", axis);
  line("struct {} {{", name);
  line("  using Type = {};", element_type(view.storage));
  line("  static TN_INLINE Type::Stored* at(const Arguments& a{}) {{", parameters);
  line("    return reinterpret_cast<Type::Stored*>({}) + ({});", pointer(view.storage),
       offset(view.layout, view.shape.size()));
  line("  }}\n}};");
}

void Writer::rows(std::string_view name, const sdk::View& view) {
  const auto outer = std::span(view.shape).first(view.shape.size() - 1);
  line("struct {} {{", name);
  line("  using Type = {};", element_type(view.storage));
  line("  static TN_INLINE i64 rows(const Arguments& a) {{ return {}; }}", size(product(outer)));
  line("  static TN_INLINE i64 columns(const Arguments& a) {{ return {}; }}",
       size(view.shape.back()));
  line("  static TN_INLINE Type::Stored* at(const Arguments& a, i64 row, i64 c{}) {{",
       outer.size());
  line("    {}", coordinates("row", outer, 0, "u64"));
  line("    return reinterpret_cast<Type::Stored*>({}) + ({});", pointer(view.storage),
       offset(view.layout, view.shape.size()));
  line("  }}\n}};");
}

KernelId Writer::finish(const Block& block, std::string_view body) {
  kernel_.threads = block.threads;
  kernel_.shared_bytes = block.shared_bytes;
  kernel_.source = kernel_source(kernel_, header_, text_, block.blocks_per_sm, body);
  blueprint_.kernels.push_back(std::move(kernel_));
  return blueprint_.kernels.size() - 1;
}

std::string kernel_source(const Kernel& kernel, std::string_view header,
                          std::string_view definitions, int blocks_per_sm, std::string_view body) {
  return fmt::format(R"(#define TN_SYMBOLS {}
#define TN_STORAGES {}
#define TN_SHARED_BYTES {}
#include "plugins/cuda/kernels/{}"
#include "common/blocks/all.h"
#include "plugins/cuda/kernels/packed.cuh"
namespace tenon::cuda {{
{}
extern "C" __global__ void __launch_bounds__({}, {}) run(const __grid_constant__ Arguments a) {{
  {}
}}
}}
)",
                     kernel.symbols.size() + 1, kernel.storages.size() + 1, kernel.shared_bytes,
                     header, definitions, kernel.threads, blocks_per_sm, body);
}

}  // namespace tenon::cuda
