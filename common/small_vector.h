// A vector that allocates nothing while it is short.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <utility>

namespace tenon {

// Up to `N` elements lie in the object itself, so unlike std::vector's they move when it does.
// Unused places hold elements too: `T` must be cheap to construct, and one that is removed may
// last until its place is used again.
template <class T, uint32_t N>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() = default;
  explicit SmallVector(size_t count, const T& value = T()) { resize(count, value); }
  template <std::forward_iterator From>
  SmallVector(From first, From last) {
    append(first, last);
  }
  SmallVector(std::initializer_list<T> values) { append(values.begin(), values.end()); }
  SmallVector(const SmallVector& other) { append(other.begin(), other.end()); }
  SmallVector(SmallVector&& other) noexcept { *this = std::move(other); }
  ~SmallVector() = default;

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) assign(other.begin(), other.end());
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    near_ = std::move(other.near_);
    far_ = std::move(other.far_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, N);
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return far_ ? far_.get() : near_.data(); }
  const T* data() const { return far_ ? far_.get() : near_.data(); }

  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }

  T& operator[](size_t i) { return data()[i]; }
  T& front() { return *begin(); }
  T& back() { return end()[-1]; }
  const T& operator[](size_t i) const { return data()[i]; }
  const T& front() const { return *begin(); }
  const T& back() const { return end()[-1]; }

  void reserve(size_t count) {
    if (count > capacity_) grow(count);
  }
  void resize(size_t count, T value = T()) {
    reserve(count);
    for (T* place = end(); place < begin() + count; ++place) *place = value;
    size_ = count;
  }
  template <std::forward_iterator From>
  void assign(From first, From last) {
    clear();
    append(first, last);
  }
  void push_back(T value) {
    reserve(size() + 1);
    data()[size_++] = std::move(value);
  }
  template <class... Parts>
  void emplace_back(Parts&&... parts) {
    push_back(T(std::forward<Parts>(parts)...));
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }

  T* insert(const T* place, T value) { return insert(place, 1, std::move(value)); }
  T* insert(const T* place, size_t count, T value) {
    const size_t at = place - begin();
    resize(size() + count, std::move(value));
    return bring_forward(at, count);
  }
  template <std::forward_iterator From>
  T* insert(const T* place, From first, From last) {
    const size_t at = place - begin();
    append(first, last);
    return bring_forward(at, std::distance(first, last));
  }
  T* insert(const T* place, std::initializer_list<T> values) {
    return insert(place, values.begin(), values.end());
  }
  T* erase(T* place) { return erase(place, place + 1); }
  T* erase(T* first, T* last) {
    if (first != last) size_ = std::move(last, end(), first) - begin();
    return first;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::ranges::equal(a, b);
  }
  friend bool operator<(const SmallVector& a, const SmallVector& b) {
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  template <class From>
  void append(From first, From last) {
    const size_t count = size() + std::distance(first, last);
    reserve(count);
    for (T* place = end(); first != last; ++first) *place++ = *first;
    size_ = count;
  }

  // Moves the last `count` elements to `at`.
  [[gnu::noinline]] T* bring_forward(size_t at, size_t count) {
    std::rotate(begin() + at, end() - count, end());
    return begin() + at;
  }

  [[gnu::noinline]] void grow(size_t count) {
    if (count > INT32_MAX) throw std::length_error("a list is too long");
    const uint32_t capacity = std::max<uint32_t>(count, 2 * capacity_);
    auto larger = std::make_unique<T[]>(capacity);
    std::move(begin(), end(), larger.get());
    far_ = std::move(larger);
    capacity_ = capacity;
  }

  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  std::unique_ptr<T[]> far_;
  std::array<T, N> near_{};
};

}  // namespace tenon
