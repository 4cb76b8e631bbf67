#include "plugins/cuda/plan/generate/chip.h"

#include "common/error.h"

namespace tenon::cuda {
namespace {

int shared_kilobytes(int capability) {
  if (capability == 75) return 64;
  if (capability == 80 || capability == 87) return 163;
  return capability >= 90 && capability < 120 ? 227 : 99;
}

}  // namespace

Chip::Chip(int capability_, int sm_count_, const std::string& tuning)
    : capability(capability_),
      sm_count(sm_count_),
      shared_bytes(shared_kilobytes(capability) * 1024),
      clusters([=](int size) { return (size > 2 ? sm_count_ * 10 / 11 : sm_count_) / size; }) {
  std::istringstream items(tuning);
  for (std::string name; std::getline(items, name, ':'); items.ignore()) {
    if (!(items >> overrides[name])) {
      fail(TN_INVALID_ARGUMENT, "cuda: option 'tune' takes name:number;name:number, not '", tuning,
           "'");
    }
  }
}

Chip Chip::portable(int capability, int sm_count, const std::string& tuning) {
  Chip chip(capability, sm_count, tuning);
  chip.as_ptx = true;
  return chip;
}

std::string Chip::arch() const { return cat("sm_", capability, is_hopper() ? "a" : ""); }

int64_t Chip::tuned(const std::string& name, int64_t usual) const {
  const auto found = overrides.find(name);
  return found == overrides.end() ? usual : found->second;
}

}  // namespace tenon::cuda
