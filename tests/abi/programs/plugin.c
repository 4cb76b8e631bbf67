/* A plugin that uses only what ABI 1.0 has, and is both C and C++. Its device has memory of its
 * own, runs SCALE and CLAMP, and counts its runs for an extension. The build names it with
 * PLUGIN_NAME. */
#define _POSIX_C_SOURCE 200112L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/plugin.h>

#include "counter.h"

#ifndef NEEDED_MINOR
#define NEEDED_MINOR 0
#endif

static const tn_host* host;

typedef struct Device {
  uint64_t runs;
} Device;

typedef struct Step {
  tn_op op;
  uint32_t input, slot;
  double first, second; /* the op's two reals */
  uint32_t rank;
  tn_dim shape[TN_MAX_RANK];
  uint64_t offset;
  float* data;
} Step;

typedef struct Plan {
  Device* device;
  uint32_t count;
  Step* steps;
} Plan;

static tn_status made(void* object, void** out) {
  if (object == NULL) return host->fail(TN_OUT_OF_MEMORY, PLUGIN_NAME ": no memory");
  *out = object;
  return TN_OK;
}

static tn_status device_count(void* backend, uint32_t* out_count) {
  *out_count = 1;
  return TN_OK;
}

static tn_status device_describe(void* backend, uint32_t index, tn_device_info* out_info) {
  out_info->kind = TN_DEVICE_ACCELERATOR;
  out_info->name = "A device that counts its runs";
#ifdef TN_LATER
  if (TN_HAS_FIELD(tn_device_info, out_info, later)) out_info->later = 1;
#endif
  return TN_OK;
}

static tn_status device_open(void* backend, uint32_t index, const char* options, void** out) {
  if (options[0] != 0) return host->fail(TN_INVALID_ARGUMENT, PLUGIN_NAME ": it has no options");
  return made(calloc(1, sizeof(Device)), out);
}

static tn_status allocate(void* device, tn_memory_kind kind, uint64_t bytes, void* stream,
                          void** out_memory, void** out_address) {
  if (kind != TN_MEMORY_DEVICE && kind != TN_MEMORY_PINNED) {
    return host->fail(TN_UNSUPPORTED, PLUGIN_NAME ": an unknown kind of memory");
  }
  if (posix_memalign(out_address, 256, bytes) != 0) *out_address = NULL;
  return made(*out_address, out_memory);
}

static void deallocate(void* device, void* memory, void* stream) { free(memory); }

static tn_status copy(void* device, tn_copy_kind kind, void* to, const void* from, uint64_t bytes,
                      void* stream) {
  memcpy(to, from, bytes);
  return TN_OK;
}

static tn_status fill(void* device, void* to, uint8_t byte, uint64_t bytes, void* stream) {
  memset(to, byte, bytes);
  return TN_OK;
}

static int computes(tn_op op) { return op == TN_OP_SCALE || op == TN_OP_CLAMP; }

static tn_status supports(void* device, const tn_node* node) {
  const uint32_t known_attrs = computes(node->op) ? 2 : 0;
  if ((computes(node->op) || node->op == TN_OP_OUTPUT) && node->type == TN_F32 &&
      node->attr_count == known_attrs) {
    return TN_OK;
  }
  char reason[128];
  snprintf(reason, sizeof reason, "it has no such %s in %s", host->op_name(node->op),
           host->type_name(node->type));
  return host->fail(TN_UNSUPPORTED, reason);
}

static tn_status plan_create(void* device, const tn_part* part, void** out_plan,
                             uint64_t* out_arena_bytes) {
  if ((part->flags & ~(uint32_t)TN_PLAN_NO_FUSION) != 0) {
    return host->fail(TN_UNSUPPORTED, PLUGIN_NAME ": an unknown flag");
  }
  Plan* plan = (Plan*)calloc(1, sizeof(Plan) + part->node_count * sizeof(Step));
  if (plan == NULL) return made(NULL, out_plan);
  plan->device = (Device*)device;
  plan->count = part->node_count;
  plan->steps = (Step*)(plan + 1);
  *out_arena_bytes = 0;
  for (uint32_t i = 0; i < part->node_count; ++i) {
    const tn_node* node = part->nodes[i];
    Step* step = &plan->steps[i];
    step->op = node->op;
    step->input = node->input_count > 0 ? node->inputs[0]->index : 0;
    step->slot = node->slot;
    step->data = (float*)node->constant;
    step->rank = node->rank;
    uint64_t bytes = (uint64_t)host->type_block_bytes(node->type);
    for (uint32_t axis = 0; axis < node->rank; ++axis) {
      const tn_dim dim = step->shape[axis] = node->shape[axis];
      bytes *= (uint64_t)(dim >= 0 ? dim : part->dims[TN_DIM_INDEX(dim)].bound);
    }
    if (!computes(node->op)) continue;
    const int scales = node->op == TN_OP_SCALE;
    step->first = tn_node_attr(node, scales ? TN_ATTR_SCALE : TN_ATTR_LOW)->real;
    step->second = tn_node_attr(node, scales ? TN_ATTR_VALUE : TN_ATTR_HIGH)->real;
    step->offset = *out_arena_bytes;
    *out_arena_bytes += bytes;
  }
  return made(plan, out_plan);
}

static double apply(const Step* step, double x) {
  if (step->op == TN_OP_SCALE) return x * step->first + step->second;
  if (step->op == TN_OP_CLAMP)
    return x < step->first ? step->first : x > step->second ? step->second : x;
  return x;
}

static tn_status plan_run(void* object, const tn_run* run, void* stream) {
  Plan* plan = (Plan*)object;
  for (Step* step = plan->steps; step < plan->steps + plan->count; ++step) {
    if (step->op == TN_OP_CONSTANT) continue;
    step->data = (float*)(computes(step->op) ? (char*)run->arena + step->offset
                                             : run->addresses[step->slot]);
    if (step->op == TN_OP_INPUT || step->op == TN_OP_STATE) continue;
    int64_t elements = 1;
    for (uint32_t axis = 0; axis < step->rank; ++axis) {
      const tn_dim dim = step->shape[axis];
      elements *= dim >= 0 ? dim : run->dims[TN_DIM_INDEX(dim)];
    }
    for (int64_t i = 0; i < elements; ++i) {
      step->data[i] = (float)apply(step, plan->steps[step->input].data[i]);
    }
  }
  ++plan->device->runs;
  return TN_OK;
}

static tn_status count_runs(tn_tensor* tensor, uint64_t* out_runs) {
  tn_tensor_info info;
  info.size = sizeof info;
  void* device = NULL;
  tn_status status = host->tensor_describe(tensor, &info);
  if (status == TN_OK) status = host->device_object(PLUGIN_NAME, info.device, &device);
  if (status == TN_OK) *out_runs = ((Device*)device)->runs;
  return status;
}

static const void* extension(void* backend, const char* name) {
  static const counter_table counter = {sizeof counter, count_runs};
#ifdef EMPTY_EXTENSION
  static const uint64_t size_alone = sizeof size_alone;
  if (strcmp(name, EMPTY_EXTENSION) == 0) return &size_alone;
#endif
  return strcmp(name, COUNTER_EXTENSION) == 0 ? &counter : NULL;
}

tn_status tn_plugin_open(const tn_host* core, const tn_plugin** out_plugin) {
  if (TN_ABI_MAJOR_OF(core->abi_version) != TN_ABI_MAJOR ||
      core->abi_version < TN_MAKE_ABI_VERSION(TN_ABI_MAJOR, NEEDED_MINOR)) {
    char reason[64];
    snprintf(reason, sizeof reason, PLUGIN_NAME " needs Tenon %d.%d", TN_ABI_MAJOR, NEEDED_MINOR);
    return core->fail(TN_UNSUPPORTED, reason);
  }
  host = core;
  tn_plugin* table = (tn_plugin*)calloc(1, sizeof *table);
  if (table == NULL) return made(NULL, NULL);
  table->size = sizeof *table;
  table->abi_version = TN_ABI_VERSION;
  table->name = PLUGIN_NAME;
  table->backend = table;
  table->close = table->device_close = table->plan_destroy = free;
  table->device_count = device_count;
  table->device_describe = device_describe;
  table->device_open = device_open;
  table->supports = supports;
  table->plan_create = plan_create;
  table->plan_run = plan_run;
  table->allocate = allocate;
  table->deallocate = deallocate;
  table->copy = copy;
  table->fill = fill;
  table->extension = extension;
#ifdef TN_LATER
  table->later = UINT64_MAX; /* a function that today's core does not know to call */
#endif
  *out_plugin = table;
  return TN_OK;
}
