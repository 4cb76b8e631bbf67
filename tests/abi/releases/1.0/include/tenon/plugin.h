/* The contract between the core and a backend plugin.
 *
 * A plugin is a shared library named libtenon-*.so that exports tn_plugin_open and does not link
 * the core. Its functions fail through tn_host.fail and never throw, abort or print. They may be
 * called from several threads at once, but one plan runs at most once at a time. The core checks
 * handles, ranges and shapes first, and destroys an object only after everything made from it, and
 * after the queued work that uses it.
 *
 * A later core may offer ops, types, attributes, values of them, flags and kinds that a plugin does
 * not know, to all of which the answer is TN_UNSUPPORTED. Fields that it adds to these structs can
 * be ignored: it relies on one only if tn_plugin.abi_version says that the plugin knows it. */
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <tenon/buffer.h>
#include <tenon/op_codes.h>
#include <tenon/ops.h>
#include <tenon/plan.h>
#include <tenon/runtime.h>
#include <tenon/stream.h>
#include <tenon/tensor.h>
#include <tenon/types.h>

TN_BEGIN_DECLS

/* A node of the part of a graph that a plugin gets. Every value is row-major and contiguous, as
 * far as the core can tell: whether a view or an intermediate takes memory is the plugin's choice.
 */
typedef struct tn_node tn_node;
struct tn_node {
  uint32_t size;
  tn_op op;
  tn_type type;
  uint32_t rank;
  const tn_dim* shape;
  uint32_t input_count;
  uint32_t attr_count;
  const tn_node* const* inputs;
  const tn_attr* attrs;
  const char* name; /* empty if it has none */
  void* constant;   /* for CONSTANT: from constant_create, or without that its device address */
  uint32_t index;   /* its place in tn_part.nodes */
  uint32_t slot;    /* for INPUT, STATE and OUTPUT: its place in tn_run.addresses */
};

/* The node's attribute with this tag, or NULL. */
static inline const tn_attr* tn_node_attr(const tn_node* node, tn_attr_tag tag) {
  for (uint32_t i = 0; i < node->attr_count; ++i) {
    if (node->attrs[i].tag == tag) return &node->attrs[i];
  }
  return NULL; /* NOLINT(modernize-use-nullptr) */
}

/* coefficient * symbols[0] * symbols[1] * ... This struct never grows. */
typedef struct tn_term {
  int64_t coefficient;
  uint64_t symbol_count;
  const uint32_t* symbols;
} tn_term;

/* A symbolic size: the sum of its terms. This struct never grows. */
typedef struct tn_sum_of_terms {
  int64_t bound;
  uint64_t term_count;
  const tn_term* terms;
} tn_sum_of_terms;

/* Where a symbolic tn_dim stands in tn_part.dims and tn_run.dims. */
#define TN_DIM_INDEX(dim) (-2 - (dim))

/* What a plugin compiles. It lasts only for the call. Running the nodes in order is always right:
 * no node reads a version of state after the write that supersedes it. A state write happens
 * whether or not anything reads its result. */
typedef struct tn_part {
  uint32_t size;
  uint32_t flags; /* TN_PLAN_* */
  const tn_node* const* nodes;
  uint32_t node_count;
  uint32_t slot_count;
  uint32_t symbol_count;
  uint32_t dim_count;
  const int64_t* symbol_bounds;
  const tn_sum_of_terms* dims;
} tn_part;

/* What one run binds. The arrays last only for the call. */
typedef struct tn_run {
  uint32_t size;
  uint32_t flags;         /* 0 */
  void* const* addresses; /* by slot, each aligned to 16 bytes */
  const int64_t* symbols;
  const int64_t* dims; /* the value of each of tn_part.dims */
  void* arena;         /* aligned to 256 bytes; it holds nothing from one run to the next */
} tn_run;

/* One kernel or pass of a compiled part. Its pointers last as long as the plugin's plan. */
typedef struct tn_group_info {
  uint32_t size;
  uint32_t node_count;
  const uint32_t* nodes; /* the indices of the nodes that it computes */
  const char* label;
  uint64_t bytes;      /* read and written, at the symbols' bounds */
  uint64_t operations; /* arithmetic, likewise */
} tn_group_info;

/* What the core offers a plugin. It is the same for every runtime and lasts as long as the process,
 * so the functions of an extension may reach it through a global. */
typedef struct tn_host {
  uint32_t size;
  uint32_t abi_version;

  /* Records a copy of `message` for the calling thread and returns `status`. The fields up to this
   * one are the same in every major version. */
  tn_status (*fail)(tn_status status, const char* message);
  void (*log)(tn_log_level level, const char* message);

  /* The message of a failure of one of these functions. */
  const char* (*last_error)(void);

  /* The tn_ functions of these names, which a plugin cannot link. */
  const char* (*op_name)(tn_op op);
  const char* (*type_name)(tn_type type);
  int64_t (*type_block_size)(tn_type type);
  int64_t (*type_block_bytes)(tn_type type);
  tn_status (*tensor_describe)(const tn_tensor* tensor, tn_tensor_info* out_info);

  /* For extensions, whose functions take the app's handles: the plugin's own object behind one. It
   * is an error if the handle is NULL or of another backend. */
  tn_status (*device_object)(const char* backend, tn_device* device, void** out_device);
  tn_status (*stream_object)(const char* backend, tn_stream* stream, void** out_stream);
  tn_status (*event_object)(const char* backend, tn_event* event, void** out_event);

  /* The buffer's address and size. With a stream, its release is also ordered after that stream's
   * work. */
  tn_status (*buffer_use)(const char* backend, tn_buffer* buffer, tn_stream* stream,
                          void** out_address, uint64_t* out_bytes);

  /* Fails if the buffer was lent as read-only. */
  tn_status (*buffer_check_writable)(const tn_buffer* buffer);

  /* Handles for the app around objects that an extension made. On success the core owns the
   * object, and ends it as it ends those that it asked for. */
  tn_status (*stream_adopt)(tn_device* device, void* stream, tn_stream** out_stream);
  tn_status (*event_adopt)(tn_device* device, void* event, uint32_t flags, tn_event** out_event);

  /* For objects of an extension that must keep a handle alive. */
  void (*device_retain)(tn_device* device);
  void (*device_release)(tn_device* device);
  void (*stream_retain)(tn_stream* stream);
  void (*stream_release)(tn_stream* stream);
  void (*buffer_retain)(tn_buffer* buffer);
  void (*buffer_release)(tn_buffer* buffer);
  tn_device* (*stream_device)(const tn_stream* stream);
  tn_device* (*buffer_device)(const tn_buffer* buffer);
  tn_stream* (*device_stream)(tn_device* device);
  tn_status (*device_wait)(tn_device* device);
} tn_host;

typedef int32_t tn_copy_kind;
enum {
  TN_COPY_TO_DEVICE = 1,
  TN_COPY_TO_HOST = 2,
  TN_COPY_ON_DEVICE = 3 /* also between two devices of the backend */
};

/* A backend. `backend`, `device`, `stream`, `event`, `memory`, `constant` and `plan` are the
 * plugin's own objects, opaque to the core. */
typedef struct tn_plugin {
  uint32_t size;
  uint32_t abi_version;
  const char* name; /* lower-case letters, digits, '_' and '-' */
  const char* version;
  void* backend;
  void (*close)(void* backend);

  /* The first call after the versions agree, and so the place to start a driver. A failure is the
   * reason on the load report; the backend's extensions stay within reach. */
  tn_status (*device_count)(void* backend, uint32_t* out_count);

  /* Fills in all but `size`, `id` and `backend`, without opening the device.
   * The core copies the strings, of which `cannot_plan` may be NULL. */
  tn_status (*device_describe)(void* backend, uint32_t index, tn_device_info* out_info);

  /* `options` is "key=value,key=value", and may be empty. */
  tn_status (*device_open)(void* backend, uint32_t index, const char* options, void** out_device);
  void (*device_close)(void* device);

  /* Whether the device runs this node, given its inputs' types and shapes: TN_OK, or
   * TN_UNSUPPORTED with the reason, which is also the answer to an unknown op, type or attribute.
   * The core never asks about CONSTANT, INPUT and STATE, and about OUTPUT only if it reads one of
   * those: what a device computes, it must be able to output. */
  tn_status (*supports)(void* device, const tn_node* node);
  tn_status (*plan_create)(void* device, const tn_part* part, void** out_plan,
                           uint64_t* out_arena_bytes);
  tn_status (*plan_run)(void* plan, const tn_run* run, void* stream);
  void (*plan_destroy)(void* plan);

  /* ---- Each set below may be left NULL, as a whole. ---- */

  /* Groups in order, then TN_NOT_FOUND, which needs no message. Without it, each op is a group. */
  tn_status (*plan_group)(void* plan, uint32_t index, tn_group_info* out_info);

  /* Memory: addresses are aligned to 256 bytes, and the core adds byte offsets to them. `bytes` is
   * never 0. Without these, the device has TN_DEVICE_HOST_MEMORY and the core allocates it. */
  tn_status (*allocate)(void* device, tn_memory_kind kind, uint64_t bytes, void* stream,
                        void** out_memory, void** out_address);
  void (*deallocate)(void* device, void* memory, void* stream);
  tn_status (*copy)(void* device, tn_copy_kind kind, void* to, const void* from, uint64_t bytes,
                    void* stream);
  tn_status (*fill)(void* device, void* to, uint8_t byte, uint64_t bytes, void* stream);

  /* Constants in the plugin's own layout. Both calls finish before they return. Without these, a
   * constant is row-major device memory. */
  tn_status (*constant_create)(void* device, tn_type type, uint32_t rank, const int64_t* shape,
                               const void* data, void** out_constant);
  tn_status (*constant_read)(void* constant, void* data);
  void (*constant_destroy)(void* constant);

  /* Streams and events. Without these, every call finishes its work before it returns, `stream` is
   * always NULL, and the core keeps the events' times. Destroying a stream or an event does not
   * cancel queued work. */
  tn_status (*stream_create)(void* device, void** out_stream);
  void (*stream_destroy)(void* stream);
  tn_status (*stream_wait)(void* stream);
  tn_status (*stream_wait_event)(void* stream, void* event);
  tn_status (*event_create)(void* device, uint32_t flags, void** out_event);
  void (*event_destroy)(void* event);
  tn_status (*event_record)(void* event, void* stream);
  tn_status (*event_wait)(void* event);
  tn_status (*event_query)(void* event, int32_t* out_reached);
  tn_status (*event_elapsed)(void* start, void* end, double* out_seconds);

  tn_status (*device_property)(void* device, const char* name, int64_t* out_value);

  /* A static table by its versioned name, or NULL. */
  const void* (*extension)(void* backend, const char* name);

  /* Capture. Work on a capturing stream is only recorded, to run any number of times later. The
   * core neither waits for such a stream nor joins it to another of its own accord. Instead it
   * hands what the work needs to stream_keep, which calls `release` once the recording is gone, and
   * not at all if it fails. stream_capturing is asked often and should be cheap. */
  int32_t (*stream_capturing)(void* stream);
  tn_status (*stream_keep)(void* stream, tn_release_fn release, void* owner);

  /* plan_run, which also gives the time of each of plan_group's groups, and so waits for them. */
  tn_status (*plan_profile)(void* plan, const tn_run* run, void* stream, double* out_seconds);
} tn_plugin;

/* A plugin's one export, called once for each runtime. It checks the major version in
 * `host->abi_version`, and the minor one if it needs more than 1.0. It does no device work and
 * starts no thread. The table lasts until its `close`. */
TN_API tn_status tn_plugin_open(const tn_host* host, const tn_plugin** out_plugin);

TN_END_DECLS

#endif
