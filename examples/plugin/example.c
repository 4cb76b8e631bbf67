/* A whole Tenon plugin: one device in host memory that runs a few F32 ops, one after another.
 *
 *   cc -shared -fPIC $(pkg-config --cflags tenon) example.c -o libtenon-example.so
 *
 * It leaves memory, constants, streams and events to the core, and the ops that it lacks to
 * whichever device shares its plan. */
#include <stdlib.h>
#include <string.h>
#include <tenon/plugin.h>

/* ---- The backend and its device ---- */

/* Each runtime opens the plugin anew, so nothing is global. With a single device that has no state
 * of its own, this object stands for the device too. */
typedef struct Backend {
  tn_plugin table;
  const tn_host* host;
} Backend;

static void close_backend(void* backend) { free(backend); }

static tn_status device_count(void* backend, uint32_t* out_count) {
  (void)backend;
  *out_count = 1;
  return TN_OK;
}

static tn_status device_describe(void* backend, uint32_t index, tn_device_info* out_info) {
  (void)backend;
  (void)index;
  out_info->kind = TN_DEVICE_ACCELERATOR;
  out_info->name = "Example device in plain C";
  out_info->rank = 1; /* below the CPU plugin, so never the best device */
  out_info->flags = TN_DEVICE_HOST_MEMORY;
  return TN_OK;
}

static tn_status device_open(void* backend, uint32_t index, const char* options,
                             void** out_device) {
  const tn_host* host = ((Backend*)backend)->host;
  (void)index;
  if (options[0] != '\0') return host->fail(TN_INVALID_ARGUMENT, "example: it has no options");
  *out_device = backend;
  return TN_OK;
}

static void device_close(void* device) { (void)device; }

/* ---- What it can run ---- */

static const char* objection(const tn_node* node) {
  if (node->type != TN_F32) return "it computes only F32";
  for (uint32_t i = 0; i < node->input_count; ++i) {
    if (node->inputs[i]->type != TN_F32) return "it reads only F32";
  }
  /* None of its ops needs an attribute, and to ignore one could give a wrong result. */
  if (node->attr_count > 0) return "it knows no op with attributes";
  switch (node->op) {
    case TN_OP_ADD:
    case TN_OP_SUB:
    case TN_OP_MUL:
    case TN_OP_NEG:
    case TN_OP_RELU:
    case TN_OP_RESHAPE:
    case TN_OP_OUTPUT:
      return NULL;
    case TN_OP_MATMUL:
      return node->rank == 2 ? NULL : "it multiplies no batches";
    default:
      return "it does not know this op";
  }
}

static tn_status supports(void* device, const tn_node* node) {
  const char* reason = objection(node);
  return reason == NULL ? TN_OK : ((Backend*)device)->host->fail(TN_UNSUPPORTED, reason);
}

/* ---- Planning ---- */

/* The part lasts only for plan_create, so a step keeps what a run needs of its node. */
typedef struct Step {
  tn_op op;
  uint32_t rank;
  tn_dim shape[TN_MAX_RANK];
  uint32_t inputs[2];
  uint32_t slot;
  uint64_t offset; /* in the arena */
  float* data;     /* a constant's address; for the others, set by each run */
} Step;

typedef struct Plan {
  uint32_t count;
  Step steps[];
} Plan;

static int needs_memory(tn_op op) {
  return op != TN_OP_INPUT && op != TN_OP_STATE && op != TN_OP_CONSTANT && op != TN_OP_OUTPUT &&
         op != TN_OP_RESHAPE;
}

/* Memory is planned once, for the largest size that a symbolic axis can have. */
static uint64_t largest_bytes(const tn_part* part, const tn_node* node) {
  uint64_t bytes = sizeof(float);
  for (uint32_t axis = 0; axis < node->rank; ++axis) {
    const tn_dim dim = node->shape[axis];
    bytes *= (uint64_t)(dim >= 0 ? dim : part->dims[TN_DIM_INDEX(dim)].bound);
  }
  return bytes;
}

static tn_status plan_create(void* device, const tn_part* part, void** out_plan,
                             uint64_t* out_arena_bytes) {
  const tn_host* host = ((Backend*)device)->host;
  /* It never fuses, so that flag is honoured; any other is from a later version. */
  if ((part->flags & ~(uint32_t)TN_PLAN_NO_FUSION) != 0) {
    return host->fail(TN_UNSUPPORTED, "example: a flag of the plan is unknown");
  }
  Plan* plan = calloc(1, sizeof *plan + part->node_count * sizeof(Step));
  if (plan == NULL) return host->fail(TN_OUT_OF_MEMORY, "example: no memory for the plan");
  plan->count = part->node_count;

  uint64_t arena_bytes = 0;
  for (uint32_t i = 0; i < part->node_count; ++i) {
    const tn_node* node = part->nodes[i];
    Step* step = &plan->steps[i];
    step->op = node->op;
    step->rank = node->rank;
    for (uint32_t axis = 0; axis < node->rank; ++axis) step->shape[axis] = node->shape[axis];
    for (uint32_t k = 0; k < node->input_count; ++k) step->inputs[k] = node->inputs[k]->index;
    step->slot = node->slot;
    step->data = node->constant;
    if (needs_memory(node->op)) {
      step->offset = arena_bytes;
      arena_bytes += largest_bytes(part, node);
    }
  }
  *out_plan = plan;
  *out_arena_bytes = arena_bytes;
  return TN_OK;
}

static void plan_destroy(void* plan) { free(plan); }

/* ---- Running ---- */

static int64_t size_of(const Step* step, uint32_t axis, const tn_run* run) {
  const tn_dim dim = step->shape[axis];
  return dim >= 0 ? dim : run->dims[TN_DIM_INDEX(dim)];
}

static int64_t elements_of(const Step* step, const tn_run* run) {
  int64_t elements = 1;
  for (uint32_t axis = 0; axis < step->rank; ++axis) elements *= size_of(step, axis, run);
  return elements;
}

/* The operand's element for a position in the result. Operands come unbroadcast: their axes line up
 * with the result's last ones, and an axis of size 1 repeats. */
static float operand_at(const Step* operand, const Step* result, int64_t position,
                        const tn_run* run) {
  int64_t offset = 0;
  int64_t stride = 1;
  for (uint32_t back = 1; back <= operand->rank; ++back) {
    const int64_t size = size_of(result, result->rank - back, run);
    if (size_of(operand, operand->rank - back, run) == size) {
      offset += position % size * stride;
      stride *= size;
    }
    position /= size;
  }
  return operand->data[offset];
}

static void run_binary(const Step* result, const Step* a, const Step* b, const tn_run* run) {
  const int64_t elements = elements_of(result, run);
  for (int64_t i = 0; i < elements; ++i) {
    const float x = operand_at(a, result, i, run);
    const float y = operand_at(b, result, i, run);
    result->data[i] = result->op == TN_OP_ADD ? x + y : result->op == TN_OP_SUB ? x - y : x * y;
  }
}

static void run_unary(const Step* result, const Step* a, const tn_run* run) {
  const int64_t elements = elements_of(result, run);
  for (int64_t i = 0; i < elements; ++i) {
    const float x = a->data[i];
    result->data[i] = result->op == TN_OP_NEG ? -x : x < 0 ? 0 : x; /* relu passes NaN on */
  }
}

static void run_matmul(const Step* result, const Step* a, const Step* b, const tn_run* run) {
  const int64_t rows = size_of(result, 0, run);
  const int64_t columns = size_of(result, 1, run);
  const int64_t inner = size_of(a, 1, run);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      double sum = 0;
      for (int64_t k = 0; k < inner; ++k) {
        sum += (double)a->data[row * inner + k] * b->data[k * columns + column];
      }
      result->data[row * columns + column] = (float)sum;
    }
  }
}

/* One plan runs at most once at a time, so a run may write to it. */
static tn_status plan_run(void* object, const tn_run* run, void* stream) {
  Plan* plan = object;
  (void)stream;
  for (uint32_t i = 0; i < plan->count; ++i) {
    Step* step = &plan->steps[i];
    const Step* a = &plan->steps[step->inputs[0]];
    const Step* b = &plan->steps[step->inputs[1]];
    const size_t bytes = (size_t)elements_of(step, run) * sizeof(float);
    if (bytes == 0) continue; /* an empty tensor has no address */
    if (needs_memory(step->op)) step->data = (float*)((char*)run->arena + step->offset);
    switch (step->op) {
      case TN_OP_CONSTANT:
        break;
      case TN_OP_INPUT:
      case TN_OP_STATE:
        step->data = run->addresses[step->slot];
        break;
      case TN_OP_OUTPUT:
        memcpy(run->addresses[step->slot], a->data, bytes);
        break;
      case TN_OP_RESHAPE:
        step->data = a->data;
        break;
      case TN_OP_MATMUL:
        run_matmul(step, a, b, run);
        break;
      case TN_OP_NEG:
      case TN_OP_RELU:
        run_unary(step, a, run);
        break;
      default:
        run_binary(step, a, b, run);
    }
  }
  return TN_OK;
}

/* ---- The one export ---- */

tn_status tn_plugin_open(const tn_host* host, const tn_plugin** out_plugin) {
  if (TN_ABI_MAJOR_OF(host->abi_version) != TN_ABI_MAJOR) {
    return host->fail(TN_UNSUPPORTED, "example: it was built for another major version of Tenon");
  }
  Backend* backend = malloc(sizeof *backend);
  if (backend == NULL) return host->fail(TN_OUT_OF_MEMORY, "example: no memory for the backend");
  backend->host = host;
  backend->table = (tn_plugin){
      .size = sizeof(tn_plugin),
      .abi_version = TN_ABI_VERSION,
      .name = "example",
      .version = "1.0",
      .backend = backend,
      .close = close_backend,
      .device_count = device_count,
      .device_describe = device_describe,
      .device_open = device_open,
      .device_close = device_close,
      .supports = supports,
      .plan_create = plan_create,
      .plan_run = plan_run,
      .plan_destroy = plan_destroy,
  };
  *out_plugin = &backend->table;
  return TN_OK;
}
