/* The registry: which plugins were found, and the devices that they offer.
 *
 * Wherever a call takes a runtime, NULL means the default one, which loads on first use from the
 * directories in TENON_PLUGIN_PATH and then from tenon/backends1 beside the core library. */
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include <tenon/base.h>

TN_BEGIN_DECLS

enum { TN_RUNTIME_NO_SEARCH = 1 /* start empty, for tn_runtime_load_plugin() */ };

typedef struct tn_runtime_options {
  uint32_t size;
  uint32_t flags;
  const char* const* directories; /* searched in order, in place of the default ones */
  uint64_t directory_count;
} tn_runtime_options;

/* Loads every libtenon-*.so that it finds. A plugin that fails goes on the load report and is no
 * error. `options` may be NULL. */
TN_API tn_status tn_runtime_create(const tn_runtime_options* options, tn_runtime** out_runtime);
TN_API void tn_runtime_retain(tn_runtime* runtime);
TN_API void tn_runtime_release(tn_runtime* runtime);

/* Loads one more plugin. A failure is returned and also goes on the load report. */
TN_API tn_status tn_runtime_load_plugin(tn_runtime* runtime, const char* path);

/* One line of the load report: a plugin, or a search entry that could not be read. Its strings
 * last as long as the runtime and are never NULL. */
typedef struct tn_plugin_report {
  uint32_t size;
  int32_t loaded;
  const char* path;
  const char* backend; /* "cpu"; empty if the plugin never said */
  const char* version;
  const char* reason; /* why it is not loaded; empty if it is */
} tn_plugin_report;

TN_API tn_status tn_runtime_plugin_count(tn_runtime* runtime, uint32_t* out_count);
TN_API tn_status tn_runtime_plugin_report(tn_runtime* runtime, uint32_t index,
                                          tn_plugin_report* out_report);

/* The directories that were searched, in order; NULL past the last. */
TN_API const char* tn_runtime_directory(tn_runtime* runtime, uint32_t index);

typedef int32_t tn_device_kind;
enum { TN_DEVICE_CPU = 1, TN_DEVICE_GPU = 2, TN_DEVICE_ACCELERATOR = 3 };

enum { TN_DEVICE_HOST_MEMORY = 1 /* its memory is ordinary memory of this process */ };

/* Its strings last as long as the runtime and are never NULL. */
typedef struct tn_device_info {
  uint32_t size;
  tn_device_kind kind;
  const char* id;          /* "cpu" for a backend's only CPU, else backend and index: "cuda:0" */
  const char* backend;     /* "cuda" */
  const char* name;        /* "NVIDIA H100 80GB HBM3" */
  const char* cannot_plan; /* why it cannot run plans; empty if it can */
  uint64_t memory_bytes;
  int32_t rank; /* higher is better: the CPU plugin says 10, the CUDA plugin 100 */
  uint32_t flags;
} tn_device_info;

/* Listing devices opens none of them and creates no GPU context. */
TN_API tn_status tn_runtime_device_count(tn_runtime* runtime, uint32_t* out_count);
TN_API tn_status tn_runtime_device_info(tn_runtime* runtime, uint32_t index,
                                        tn_device_info* out_info);

/* A backend's table of extra functions that need no device, such as a compiler's, by versioned
 * name. It works even if the backend has no devices. The table lasts as long as the process. */
TN_API tn_status tn_runtime_extension(tn_runtime* runtime, const char* backend, const char* name,
                                      const void** out_table);

TN_END_DECLS

#endif
