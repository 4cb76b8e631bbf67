/* Devices: where memory lives and work runs. */
#ifndef TENON_DEVICE_H
#define TENON_DEVICE_H

#include <tenon/runtime.h>

TN_BEGIN_DECLS

/* Opens "cpu", "cuda:0" (or "cuda"), or with a NULL id the highest-ranked device that can run
 * plans. A device that is not there is an error with the cause, never another device.
 *
 * `options` is NULL or "key=value,key=value", such as "threads=4" for the CPU; an unknown key is
 * an error. The same id and options give the same object while it lives. */
TN_API tn_status tn_device_open(tn_runtime* runtime, const char* id, const char* options,
                                tn_device** out_device);
TN_API void tn_device_retain(tn_device* device);
TN_API void tn_device_release(tn_device* device);

TN_API tn_status tn_device_describe(const tn_device* device, tn_device_info* out_info);
TN_API tn_runtime* tn_device_runtime(const tn_device* device);

/* A number that the open device reports by name, such as "threads" or "free_bytes". */
TN_API tn_status tn_device_property(tn_device* device, const char* name, int64_t* out_value);

/* The stream that calls use when they are given NULL for one. */
TN_API tn_stream* tn_device_stream(tn_device* device);

/* Waits for the work on all of the device's streams. */
TN_API tn_status tn_device_wait(tn_device* device);

/* A table of functions that not every backend has, by versioned name; TN_UNSUPPORTED if the
 * device's backend lacks it. The table lasts as long as the process. */
TN_API tn_status tn_device_extension(tn_device* device, const char* name, const void** out_table);

TN_END_DECLS

#endif
