// What kernels are generated for.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace tenon::cuda {

struct Chip {
  // `capability` is 90 for 9.0. `tuning` is "name:value;name:value".
  Chip(int capability, int sm_count, const std::string& tuning);

  // The same number of SMs, held to what compute_75 or compute_86 has, and built as PTX.
  static Chip portable(int capability, int sm_count, const std::string& tuning);

  bool is_hopper() const { return capability == 90; }
  bool overlaps_kernels() const { return capability >= 90; }
  std::string arch() const;

  // A choice that a developer can override, to measure others.
  int64_t tuned(const std::string& name, int64_t usual) const;

  int capability;
  int sm_count;
  int shared_bytes;  // the most that a block can have
  bool as_ptx = false;
  bool (*has_blas)() = [] { return false; };  // asked only when it matters, since opening is slow
  // How many clusters of a size run at once, if each block takes a whole SM. A cluster lies within
  // one of the chip's groups of SMs, whose sizes differ from card to card. Until a device has been
  // asked, this has a typical card's answer.
  std::function<int64_t(int size)> clusters;
  std::map<std::string, int64_t> overrides;
};

}  // namespace tenon::cuda
