// Taking pointers, flags and growable structs from the other side of the ABI.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "common/error.h"

namespace tenon {

template <class T>
T& given(T* pointer, const char* name) {
  if (pointer == nullptr) fail(TN_INVALID_ARGUMENT, name, " is NULL");
  return *pointer;
}
#define TN_GIVEN(pointer) ::tenon::given(pointer, #pointer)

inline const char* given_text(const char* text, const char* name) { return &given(text, name); }

template <class T>
std::span<T> given_array(T* items, uint64_t count, const char* name) {
  return {count == 0 ? nullptr : &given(items, name), count};
}

inline void check_flags(uint64_t flags, uint64_t known) {
  if ((flags & ~known) != 0) {
    fail(TN_UNSUPPORTED, "flags ", flags & ~known, " are unknown to this version of Tenon");
  }
}

// A growable struct's size in ABI 1.0. Specialise it when one gains a field.
template <class T>
inline constexpr size_t first_size = sizeof(T);

template <class T>
void check_size(const T& theirs, const char* name) {
  if (theirs.size < first_size<T>) {
    fail(TN_INVALID_ARGUMENT, name, " has size ", theirs.size,
         "; set its size field to its sizeof");
  }
}

template <class T>
T read_known_fields(const T& theirs, const char* name) {
  check_size(theirs, name);
  T ours{};
  std::memcpy(&ours, &theirs, std::min<size_t>(theirs.size, sizeof ours));
  return ours;
}

// A request from the app, in which NULL means all zeros and unknown fields must be zero.
template <class T>
T read_request(const T* theirs, const char* name) {
  if (theirs == nullptr) return T{};
  const auto* bytes = reinterpret_cast<const char*>(theirs);
  for (size_t i = sizeof(T); i < theirs->size; ++i) {
    if (bytes[i] != 0) fail(TN_UNSUPPORTED, name, " sets a field from a later version of Tenon");
  }
  return read_known_fields(*theirs, name);
}

// Fills in the app's struct, with zeros for the fields that it has and the core does not.
template <class T>
void write_reply(T* theirs, T ours, const char* name) {
  check_size(given(theirs, name), name);
  ours.size = theirs->size;
  std::memset(theirs, 0, ours.size);
  std::memcpy(theirs, &ours, std::min<size_t>(ours.size, sizeof ours));
}

}  // namespace tenon
