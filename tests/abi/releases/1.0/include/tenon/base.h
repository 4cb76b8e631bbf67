/* Versions, errors and the rules that every Tenon header follows.
 *
 * Errors. A call that can fail returns a tn_status and leaves a message for tn_last_error(). It
 * writes its out_ parameters only on success. Nothing aborts, throws or prints.
 *
 * Ownership. A handle from an out_ parameter belongs to the caller, who passes it once to its
 * tn_*_release(), which accepts NULL. Objects keep what they need alive, and so does queued work:
 * any release order is safe. A handle or string that is a function's return value is borrowed from
 * the argument that it came from. No call keeps a pointer to the caller's arrays or strings.
 *
 * Threads. Any thread may make any call, at the same time as others, unless a comment says
 * otherwise.
 *
 * Structs. A struct that starts with `size` may grow at its end in later versions. Zero it, and set
 * `size` to its sizeof: `tn_plan_options options = {.size = sizeof options};`. An older library
 * fills the fields that it does not know with zeros, and refuses a request that sets one.
 *
 * Constants. Their values are permanent, and later versions add to every list of them: expect a
 * status, a type, an op or a flag that these headers do not name. */
#ifndef TENON_BASE_H
#define TENON_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TN_BEGIN_DECLS extern "C" {
#define TN_END_DECLS }
#else
#define TN_BEGIN_DECLS
#define TN_END_DECLS
#endif

#define TN_API __attribute__((visibility("default")))

/* Two sides work together when their major versions are equal. */
#define TN_ABI_MAJOR 1
#define TN_ABI_MINOR 0
#define TN_ABI_VERSION TN_MAKE_ABI_VERSION(TN_ABI_MAJOR, TN_ABI_MINOR)

/* A version as one number, which is larger for a later one. */
#define TN_MAKE_ABI_VERSION(major, minor) ((major)*65536U + (minor))
#define TN_ABI_MAJOR_OF(version) ((version) / 65536U)
#define TN_ABI_MINOR_OF(version) ((version) % 65536U)

/* Whether a struct that the other side made has a field that is newer than 1.0. */
#define TN_HAS_FIELD(type, pointer, field) ((pointer)->size > offsetof(type, field))

TN_BEGIN_DECLS

typedef int32_t tn_status;
enum {
  TN_OK = 0,
  TN_INVALID_ARGUMENT = 1, /* the request makes no sense */
  TN_UNSUPPORTED = 2,      /* it makes sense, but this version or this backend cannot do it */
  TN_NOT_FOUND = 3,
  TN_OUT_OF_MEMORY = 4,
  TN_OUT_OF_RANGE = 5, /* an index held in a tensor pointed outside its axis */
  TN_UNAVAILABLE = 6,  /* a driver or library is missing, or the device was inherited over fork */
  TN_DEVICE_ERROR = 7,
  TN_COMPILE_ERROR = 8,
  TN_IO_ERROR = 9,
  TN_BAD_FILE = 10,
  TN_INTERNAL_ERROR = 11
};

typedef struct tn_runtime tn_runtime;
typedef struct tn_device tn_device;
typedef struct tn_stream tn_stream;
typedef struct tn_event tn_event;
typedef struct tn_buffer tn_buffer;
typedef struct tn_tensor tn_tensor;
typedef struct tn_constant tn_constant;
typedef struct tn_graph tn_graph;
typedef struct tn_value tn_value;
typedef struct tn_arena tn_arena;
typedef struct tn_plan tn_plan;

/* Tells the owner of something that Tenon borrowed that it is no longer needed. It is called once,
 * on any thread, and not at all if the borrowing call fails. */
typedef void (*tn_release_fn)(void* owner);

/* The TN_ABI_VERSION of the library, and its release as text. */
TN_API uint32_t tn_abi_version(void);
TN_API const char* tn_version(void);

/* The message of this thread's last failure, valid until its next one. Never NULL. */
TN_API const char* tn_last_error(void);

/* Makes a copy of `message` this thread's last error and returns `status`. It lets callbacks and
 * libraries built on Tenon report failures the same way. */
TN_API tn_status tn_set_error(tn_status status, const char* message);

/* A few words for a status, such as "out of memory". Never NULL. */
TN_API const char* tn_status_name(tn_status status);

typedef int32_t tn_log_level;
enum { TN_LOG_ERROR = 1, TN_LOG_WARNING = 2, TN_LOG_INFO = 3, TN_LOG_DEBUG = 4 };
typedef void (*tn_log_fn)(void* user, tn_log_level level, const char* message);

/* Sends the messages of the core and of all plugins to `log`, one call at a time. NULL, the
 * default, drops them. Once this returns, the earlier function is called no more. */
TN_API void tn_set_log(tn_log_fn log, void* user);

TN_END_DECLS

#endif
