#include <memory>

#include "core/memory/tensor.h"

using namespace tenon;
using namespace tenon::core;

Ref<tn_constant> tn_constant::create(tn_device& device, const Format& format, const void* data) {
  device.check_usable();
  const uint64_t bytes = format.extent.bytes;
  const Place from = host_place(data, bytes);
  Ref<tn_constant> constant = make<tn_constant>(format, device);
  if (device.plugin.constant_create != nullptr) {
    call(device.plugin.constant_create, device.object, format.type, format.rank,
         format.sizes.data(), data, &constant->object);
    constant->plugins_own_ = true;
    return constant;
  }
  constant->buffer_ = tn_buffer::create(device, bytes);
  constant->object = constant->buffer_->address;
  Relay relay(device, nullptr);
  copy_bytes(relay, start_of(*constant->buffer_), from, bytes);
  relay.finish();
  return constant;
}

// Only plans use a constant, and each of them waits for its work before it lets go.
tn_constant::~tn_constant() {
  if (plugins_own_ && !device->origin.inherited()) device->plugin.constant_destroy(object);
}

void tn_constant::read(void* data) const {
  device->check_usable();
  const Place to = host_place(data, extent.bytes);
  if (plugins_own_) return call(device->plugin.constant_read, object, data);
  Relay relay(*device, nullptr);
  copy_bytes(relay, to, start_of(*buffer_), extent.bytes);
  relay.finish();
}

Ref<tn_constant> tn_constant::on(tn_device& user) {
  device->check_usable();
  const bool plain = buffer_ && user.plugin.constant_create == nullptr;
  if (device.get() == &user || (plain && buffer_->reachable_from(user)))
    return Ref<tn_constant>(this);
  const std::unique_ptr<char[]> data(new char[extent.bytes]);
  read(data.get());
  return create(user, *this, data.get());
}

namespace {

void check_whole(const Format& format, uint64_t bytes) {
  if (bytes != format.extent.bytes) {
    fail(TN_INVALID_ARGUMENT, format.text(), " takes ", format.extent.bytes, " bytes, not ", bytes);
  }
}

}  // namespace

TN_DEFINE_OWNERSHIP(constant)

tn_status tn_constant_create(tn_device* device, tn_type type, uint32_t rank, const int64_t* shape,
                             const void* data, uint64_t bytes, tn_constant** out_constant) {
  return api([&] {
    tn_constant*& out = TN_GIVEN(out_constant);
    const Format format(type, given_axes(shape, rank, "shape"));
    check_whole(format, bytes);
    out = tn_constant::create(TN_GIVEN(device), format, data).detach();
  });
}

tn_status tn_constant_describe(const tn_constant* constant, tn_tensor_info* out_info) {
  return api([&] {
    tn_tensor_info info = TN_GIVEN(constant).info();
    info.device = constant->device.get();
    write_reply(out_info, info, "out_info");
  });
}

tn_status tn_constant_read(const tn_constant* constant, void* data, uint64_t bytes) {
  return api([&] {
    check_whole(TN_GIVEN(constant), bytes);
    constant->read(data);
  });
}
