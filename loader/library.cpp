#include "loader/library.h"

#include <dlfcn.h>

#include <cstring>

#include "common/error.h"
#include "core/base/boundary.h"
#include "loader/elf_check.h"

namespace tenon::loader {
namespace {

template <class... Functions>
void check_set(const char* set, Functions... functions) {
  if ((... || (functions != nullptr)) && (... || (functions == nullptr))) {
    fail(TN_UNSUPPORTED, "its table has only some of the functions for ", set);
  }
}

void check_table(const tn_plugin& p) {
  if (p.name == nullptr || p.name[0] == 0 ||
      p.name[std::strspn(p.name, "abcdefghijklmnopqrstuvwxyz0123456789_-")] != 0) {
    fail(TN_UNSUPPORTED, "its name must be lower-case letters, digits, '_' and '-'");
  }
#define TN_REQUIRE(function) \
  if (p.function == nullptr) fail(TN_UNSUPPORTED, "its table lacks " #function)
  TN_REQUIRE(close);
  TN_REQUIRE(device_count);
  TN_REQUIRE(device_describe);
  TN_REQUIRE(device_open);
  TN_REQUIRE(device_close);
  TN_REQUIRE(supports);
  TN_REQUIRE(plan_create);
  TN_REQUIRE(plan_run);
  TN_REQUIRE(plan_destroy);
#undef TN_REQUIRE
  check_set("memory", p.allocate, p.deallocate, p.copy, p.fill);
  check_set("constants", p.constant_create, p.constant_read, p.constant_destroy);
  check_set("streams and events", p.stream_create, p.stream_destroy, p.stream_wait,
            p.stream_wait_event, p.event_create, p.event_destroy, p.event_record, p.event_wait,
            p.event_query, p.event_elapsed);
  check_set("capture", p.stream_capturing, p.stream_keep);
}

}  // namespace

tn_plugin open_plugin(const std::string& path, const tn_host& host) {
  check_elf(path);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(TN_UNAVAILABLE, dlerror());
  const auto open = reinterpret_cast<decltype(&tn_plugin_open)>(dlsym(library, "tn_plugin_open"));
  if (open == nullptr) fail(TN_BAD_FILE, "it does not export tn_plugin_open, so it is no plugin");

  const tn_plugin* theirs = nullptr;
  core::call(open, &host, &theirs);
  if (theirs == nullptr) fail(TN_UNSUPPORTED, "tn_plugin_open gave no table");

  // Beyond its first two fields, another major version's table means nothing here.
  if (TN_ABI_MAJOR_OF(theirs->abi_version) != TN_ABI_MAJOR) {
    fail(TN_UNSUPPORTED, "it is built for major version ", TN_ABI_MAJOR_OF(theirs->abi_version),
         " of the ABI, and this core has version ", TN_ABI_MAJOR);
  }
  const tn_plugin table = read_known_fields(*theirs, "tn_plugin");
  try {
    check_table(table);
  } catch (...) {
    if (table.close != nullptr) table.close(table.backend);
    throw;
  }
  return table;
}

}  // namespace tenon::loader
