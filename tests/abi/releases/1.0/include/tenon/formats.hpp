// The C++ form of <tenon/formats.h>. Failures throw tn::Error.
#pragma once

#include <tenon/formats.h>
#include <tenon/cpp/memory.hpp>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace tn::inline TN_CPP_VERSION {

namespace detail {

template <class T>
inline constexpr bool is_list = false;
template <class T>
inline constexpr bool is_list<std::vector<T>> = true;

template <class T>
constexpr tn_meta_type meta_type() {
  if constexpr (std::is_convertible_v<T, std::string_view>) return TN_META_STRING;
  if constexpr (std::is_same_v<T, bool>) return TN_META_BOOL;
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? TN_META_F32 : TN_META_F64;
  const tn_meta_type unsigned_type = sizeof(T) == 1   ? TN_META_U8
                                     : sizeof(T) == 2 ? TN_META_U16
                                     : sizeof(T) == 4 ? TN_META_U32
                                                      : TN_META_U64;
  return unsigned_type + (std::is_signed_v<T> ? 1 : 0);
}

}  // namespace detail

// An entry of a file's metadata. It lasts as long as the file.
struct Meta : tn_meta {
  // Calls `use` with element `index`: a number in its own type, a bool, a string_view or a Meta.
  template <class Use>
  auto visit(uint64_t index, Use&& use) const {
    // clang-format off
    switch (type) {
      case TN_META_U8: return use(element<uint8_t>(index));
      case TN_META_I8: return use(element<int8_t>(index));
      case TN_META_U16: return use(element<uint16_t>(index));
      case TN_META_I16: return use(element<int16_t>(index));
      case TN_META_U32: return use(element<uint32_t>(index));
      case TN_META_I32: return use(element<int32_t>(index));
      case TN_META_U64: return use(element<uint64_t>(index));
      case TN_META_I64: return use(element<int64_t>(index));
      case TN_META_F32: return use(element<float>(index));
      case TN_META_F64: return use(element<double>(index));
      case TN_META_BOOL: return use(element<uint8_t>(index) != 0);
      case TN_META_STRING: return use(text(index));
      case TN_META_ARRAY: return use(inner(index));
      default: break;
    }
    // clang-format on
    throw Error(TN_UNSUPPORTED, std::string(key) + " has a type from a later version of Tenon");
  }

  // The value as a bool, a number, a string, a string_view or a vector of those, if it is one.
  // Any integer that fits T will do.
  template <class T>
  std::optional<T> as() const {
    if ((is_array != 0) != detail::is_list<T>) return std::nullopt;
    if constexpr (detail::is_list<T>) {
      T list;
      list.reserve(count);
      for (uint64_t i = 0; i < count; ++i) {
        auto item = convert<typename T::value_type>(i);
        if (!item) return std::nullopt;
        list.push_back(std::move(*item));
      }
      return list;
    } else {
      return convert<T>(0);
    }
  }

 private:
  template <class T>
  T element(uint64_t index) const {
    return static_cast<const T*>(data)[index];
  }
  std::string_view text(uint64_t index) const {
    const auto stored = element<tn_string>(index);
    return {stored.data, stored.bytes};
  }
  Meta inner(uint64_t index) const {
    const auto* theirs = element<const tn_meta*>(index);  // of the library's size, not of ours
    tn_meta ours{};
    std::memcpy(&ours, theirs, std::min<size_t>(theirs->size, sizeof ours));
    ours.size = sizeof ours;
    return {ours};
  }

  template <class T>
  std::optional<T> convert(uint64_t index) const {
    return visit(index, []<class From>([[maybe_unused]] From value) -> std::optional<T> {
      if constexpr (std::is_same_v<T, From>) {
        return value;
      } else if constexpr (!std::is_same_v<T, bool> && !std::is_same_v<From, bool>) {
        if constexpr (std::is_integral_v<T> && std::is_integral_v<From>) {
          if (std::in_range<T>(value)) return static_cast<T>(value);
        } else if constexpr (!std::is_integral_v<T> && std::is_constructible_v<T, From>) {
          return T(value);
        }
      }
      return std::nullopt;
    });
  }
};

// A tensor in a file. It lasts as long as the file.
struct FileTensor : tn_file_tensor {
  std::span<const int64_t> dims() const { return {shape, static_cast<size_t>(rank)}; }
  int64_t elements() const {
    int64_t product = 1;
    for (const int64_t dim : dims()) product *= dim;
    return product;
  }
};

// A GGUF or safetensors file, mapped into memory. Copies share it.
class File {
 public:
  explicit File(std::string path) : path_(std::move(path)) {
    tn_file* file = nullptr;
    check(tn_file_open(path_.c_str(), &file));
    file_.reset(file, tn_file_release);
    info_ = detail::result<tn_file_info>(tn_file_describe, file);
  }

  tn_file* handle() const { return file_.get(); }
  tn_file_format format() const { return info_.format; }
  const std::string& path() const { return path_; }
  std::vector<std::string> paths() const { return {info_.paths, info_.paths + info_.path_count}; }

  std::vector<Meta> metadata() const {
    std::vector<Meta> all;
    for (uint64_t i = 0; i < info_.meta_count; ++i) all.push_back(meta_at(i));
    return all;
  }
  std::optional<Meta> find_meta(const std::string& key) const {
    const int64_t index = tn_file_find_meta(handle(), key.c_str());
    return index < 0 ? std::nullopt : std::optional(meta_at(static_cast<uint64_t>(index)));
  }

  // An entry as a T (see Meta::as). One of another kind is an error.
  template <class T>
  std::optional<T> find(const std::string& key) const {
    const std::optional<Meta> meta = find_meta(key);
    if (!meta) return std::nullopt;
    std::optional<T> value = meta->as<T>();
    if (!value) throw Error(TN_BAD_FILE, path_ + ": " + key + " has the wrong type or range");
    return value;
  }
  template <class T>
  T get(const std::string& key) const {
    std::optional<T> value = find<T>(key);
    if (!value) throw Error(TN_NOT_FOUND, path_ + ": the metadata has no " + key);
    return std::move(*value);
  }
  template <class T>
  T get(const std::string& key, T fallback) const {
    return find<T>(key).value_or(std::move(fallback));
  }

  std::vector<FileTensor> tensors() const {
    std::vector<FileTensor> all;
    for (uint64_t i = 0; i < info_.tensor_count; ++i) all.push_back(tensor_at(i));
    return all;
  }
  std::optional<FileTensor> find_tensor(const std::string& name) const {
    const int64_t index = tn_file_find_tensor(handle(), name.c_str());
    return index < 0 ? std::nullopt : std::optional(tensor_at(static_cast<uint64_t>(index)));
  }
  FileTensor tensor(const std::string& name) const {
    const std::optional<FileTensor> found = find_tensor(name);
    if (!found) throw Error(TN_NOT_FOUND, path_ + ": the tensor " + name + " is missing");
    return *found;
  }

  // A copy of a tensor on a device, which does not need the file afterwards.
  Constant constant(const std::string& name, const Device& device) const {
    const FileTensor stored = tensor(name);
    if (stored.type == 0) {
      throw Error(TN_UNSUPPORTED, path_ + ": the tensor " + name + " is " + stored.type_name +
                                      ", with which Tenon cannot compute");
    }
    return {device, stored.type, stored.dims(), stored.data, stored.bytes};
  }

 private:
  Meta meta_at(uint64_t index) const {
    return detail::result<Meta>(tn_file_meta_at, handle(), index);
  }
  FileTensor tensor_at(uint64_t index) const {
    return detail::result<FileTensor>(tn_file_tensor_at, handle(), index);
  }

  std::string path_;
  std::shared_ptr<tn_file> file_;
  tn_file_info info_{};
};

struct WriterOptions {
  std::vector<std::string> inputs = {};  // files that must not be replaced
  uint64_t shard_bytes = 0;
  uint32_t shard_tensors = 0;
};

// Writes a GGUF file whole or not at all: set() and add(), then write(), then commit().
class Writer {
 public:
  explicit Writer(const std::string& path, const WriterOptions& options = {}) {
    std::vector<const char*> inputs;
    inputs.reserve(options.inputs.size());
    for (const std::string& input : options.inputs) inputs.push_back(input.c_str());
    const tn_writer_options plain{sizeof plain, options.shard_tensors, options.shard_bytes,
                                  inputs.data(), inputs.size()};
    tn_writer* writer = nullptr;
    check(tn_writer_create(path.c_str(), &plain, &writer));
    writer_.reset(writer);
  }

  tn_writer* handle() const { return writer_.get(); }

  void set(const tn_meta& meta) { check(tn_writer_set_meta(handle(), &meta)); }

  // A bool, a number (stored in its own type), a string, or a vector of numbers or strings.
  template <class T>
  void set(const std::string& key, const T& value) {
    if constexpr (detail::is_list<T>) {
      set_elements(key, value.data(), value.size(), true);
    } else {
      set_elements(key, &value, 1, false);
    }
  }

  void add(const tn_file_tensor& like) { check(tn_writer_add_tensor(handle(), &like)); }
  void add(const std::string& name, tn_type type, const std::vector<int64_t>& shape) {
    add({sizeof(tn_file_tensor), type, name.c_str(), nullptr, shape.size(), shape.data(), nullptr,
         0});
  }

  void write(const void* data, uint64_t bytes) { check(tn_writer_write(handle(), data, bytes)); }

  // Returns the names of the files.
  std::vector<std::string> commit() {
    check(tn_writer_commit(handle()));
    std::vector<std::string> paths;
    while (const char* path = tn_writer_path(handle(), paths.size())) paths.emplace_back(path);
    return paths;
  }

 private:
  template <class T>
  void set_elements(const std::string& key, const T* elements, uint64_t count, bool is_array) {
    tn_meta meta{sizeof meta, detail::meta_type<T>(), key.c_str(), elements, count, is_array};
    std::vector<tn_string> texts;
    if constexpr (detail::meta_type<T>() == TN_META_STRING) {
      for (uint64_t i = 0; i < count; ++i) {
        const std::string_view text = elements[i];
        texts.push_back({text.data(), text.size()});
      }
      meta.data = texts.data();
    }
    set(meta);
  }

  struct Release {
    void operator()(tn_writer* writer) const { tn_writer_release(writer); }
  };
  std::unique_ptr<tn_writer, Release> writer_;
};

}  // namespace tn::inline TN_CPP_VERSION
