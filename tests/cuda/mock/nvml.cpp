// A mock NVML, to which the mock driver's first GPU is a whole card and its second a MIG instance
// of another. It has no power sensor.
#include <cstring>

namespace {

struct Card {
  unsigned long long free_bytes;
  unsigned celsius;
};
Card whole{111, 40}, instance{222, 0}, parent{333, 50};

constexpr int not_supported = 3;

template <class T>
int reply(T* out, T value) {
  *out = value;
  return 0;
}

}  // namespace

extern "C" {
int nvmlInit_v2() { return 0; }
const char* nvmlErrorString(int /*result*/) { return "mocked"; }
int nvmlDeviceGetHandleByUUID(const char* uuid, Card** out) {
  if (std::strcmp(uuid, "GPU-a0000000-0000-0000-0000-000000000000") == 0) return reply(out, &whole);
  if (std::strcmp(uuid, "MIG-a1000000-0000-0000-0000-000000000000") == 0)
    return reply(out, &instance);
  return not_supported;
}
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Card* /*card*/, Card** out) {
  return reply(out, &parent);
}
int nvmlDeviceGetMemoryInfo_v2(Card* card, unsigned long long* words) {
  return reply(words + 3, card->free_bytes);
}
int nvmlDeviceGetTemperature(Card* card, int /*sensor*/, unsigned* out) {
  return reply(out, card->celsius);
}
int nvmlDeviceGetUtilizationRates() { return not_supported; }
int nvmlDeviceGetPowerUsage() { return not_supported; }
int nvmlDeviceGetEnforcedPowerLimit() { return not_supported; }
int nvmlDeviceGetClockInfo() { return not_supported; }
int nvmlSystemGetDriverVersion() { return not_supported; }
}
