/* Ops and attributes as they stand in a graph's nodes, for plugins and for code that walks a graph.
 *
 * ops.h says what each op computes. In a node, axes are never negative, and every attribute that
 * is listed here is present unless it is marked optional. */
#ifndef TENON_OP_CODES_H
#define TENON_OP_CODES_H

#include <tenon/base.h>

TN_BEGIN_DECLS

/* A size: zero or more is itself; below -1 it stands for an expression in a graph's symbols. */
typedef int64_t tn_dim;

typedef int32_t tn_op;
enum {
  TN_OP_INPUT = 1,
  TN_OP_CONSTANT = 2,
  TN_OP_STATE = 3,
  TN_OP_OUTPUT = 4, /* (x) */
  TN_OP_FILL = 5,   /* VALUE */
  TN_OP_ARANGE = 6, /* VALUE, SCALE: the start and the step */
  TN_OP_CUSTOM = 7, /* (x...) OBJECT */

  /* The node's own shape is the target of RESHAPE, BROADCAST and REPEAT. */
  TN_OP_RESHAPE = 16,
  TN_OP_PERMUTE = 17, /* AXES */
  TN_OP_SLICE = 18,   /* STARTS, STRIDES: the first index and the step on every axis */
  TN_OP_VIEW = 19,    /* STRIDES, OFFSET: into the input's elements in row-major order */
  TN_OP_BROADCAST = 20,
  TN_OP_CONTIGUOUS = 21,
  TN_OP_CAST = 22,   /* (x) or, to a quantised type, (x, importance) */
  TN_OP_CONCAT = 23, /* (x...) AXIS */
  TN_OP_PAD = 24,    /* STARTS: where the input begins on every axis; VALUE */
  TN_OP_REPEAT = 25,

  TN_OP_ADD = 32,
  TN_OP_SUB = 33,
  TN_OP_MUL = 34,
  TN_OP_DIV = 35,
  TN_OP_POW = 36,
  TN_OP_MINIMUM = 37,
  TN_OP_MAXIMUM = 38,
  TN_OP_EQUAL = 39,
  TN_OP_NOT_EQUAL = 40,
  TN_OP_LESS = 41,
  TN_OP_LESS_EQUAL = 42,
  TN_OP_GREATER = 43,
  TN_OP_GREATER_EQUAL = 44,
  TN_OP_WHERE = 45, /* (condition, a, b) */

  TN_OP_ABS = 64,
  TN_OP_NEG = 65,
  TN_OP_SIGN = 66,
  TN_OP_FLOOR = 67,
  TN_OP_CEIL = 68,
  TN_OP_ROUND = 69,
  TN_OP_TRUNC = 70,
  TN_OP_SQRT = 71,
  TN_OP_RSQRT = 72,
  TN_OP_EXP = 73,
  TN_OP_LOG = 74,
  TN_OP_SIN = 75,
  TN_OP_COS = 76,
  TN_OP_TANH = 77,
  TN_OP_ERF = 78,
  TN_OP_SIGMOID = 79,
  TN_OP_RELU = 80,
  TN_OP_LEAKY_RELU = 81, /* SCALE */
  TN_OP_GELU = 82,
  TN_OP_GELU_TANH = 83,
  TN_OP_SILU = 84,
  TN_OP_SOFTPLUS = 85,
  TN_OP_SCALE = 86, /* SCALE, VALUE: x * SCALE + VALUE */
  TN_OP_CLAMP = 87, /* LOW, HIGH */

  /* AXES, ascending. The node keeps each reduced axis, with size 1. */
  TN_OP_SUM = 128,
  TN_OP_MEAN = 129,
  TN_OP_MAX = 130,
  TN_OP_MIN = 131,
  TN_OP_ARGMAX = 132,
  TN_OP_ARGMIN = 133,

  TN_OP_CUMSUM = 144,      /* AXIS */
  TN_OP_ARGSORT = 145,     /* AXIS, DESCENDING */
  TN_OP_TOP_K = 146,       /* AXIS; k is the node's size on it */
  TN_OP_SOFTMAX = 147,     /* AXIS */
  TN_OP_LOG_SOFTMAX = 148, /* AXIS */
  TN_OP_RMS_NORM = 149,    /* AXIS, EPSILON */
  TN_OP_LAYER_NORM = 150,  /* AXIS, EPSILON */
  TN_OP_GROUP_NORM = 151,  /* GROUPS, EPSILON */
  TN_OP_L2_NORM = 152,     /* AXIS, EPSILON */

  TN_OP_GATHER = 160,       /* (table, indices) AXIS */
  TN_OP_GATHER_ALONG = 161, /* (x, indices) AXIS */
  TN_OP_SCATTER = 162,      /* (base, indices, updates) AXIS, ACCUMULATE */
  TN_OP_WRITE_ROWS = 163,   /* (state, indices, rows) */
  TN_OP_ASSIGN = 164,       /* (state, value); optional STRIDES with OFFSET, as for VIEW */

  TN_OP_MATMUL = 176,         /* (a, b), both of rank 2 or more; optional TF32 */
  TN_OP_MATMUL_INDEXED = 177, /* (x, weights, ids) */
  /* (q, k, v, then lengths if HAS_LENGTHS, then mask if HAS_MASK); q, k and v have rank 4.
   * SCALE, CAUSAL, WINDOW, SOFT_CAP, HAS_LENGTHS, HAS_MASK */
  TN_OP_ATTENTION = 178,
  TN_OP_ROPE = 179, /* (x, positions) or (x, positions, factors); BASE, SCALE, ROTATED, HALVES */

  /* STRIDES, PADDING, DILATION and KERNEL have one entry for each spatial axis. */
  TN_OP_CONV = 192,           /* (x, weights) STRIDES, PADDING, DILATION, GROUPS */
  TN_OP_CONV_TRANSPOSE = 193, /* as CONV; the node's shape includes any output padding */
  TN_OP_MAX_POOL = 194,       /* KERNEL, STRIDES, PADDING, DILATION */
  TN_OP_MEAN_POOL = 195,      /* as MAX_POOL */
  TN_OP_RESIZE = 196          /* MODE */
};

typedef int32_t tn_attr_tag;
enum {
  /* Integers. */
  TN_ATTR_AXIS = 1,
  TN_ATTR_AXES = 2,
  TN_ATTR_STARTS = 3,
  TN_ATTR_STRIDES = 4,
  TN_ATTR_OFFSET = 5,
  TN_ATTR_DESCENDING = 6,
  TN_ATTR_GROUPS = 7,
  TN_ATTR_ACCUMULATE = 8,
  TN_ATTR_TF32 = 9,
  TN_ATTR_CAUSAL = 10,
  TN_ATTR_WINDOW = 11,
  TN_ATTR_HAS_LENGTHS = 12,
  TN_ATTR_HAS_MASK = 13,
  TN_ATTR_ROTATED = 14,
  TN_ATTR_HALVES = 15,
  TN_ATTR_PADDING = 16,
  TN_ATTR_DILATION = 17,
  TN_ATTR_KERNEL = 18,
  TN_ATTR_MODE = 19,
  TN_ATTR_OBJECT = 20, /* a pointer that the backend made */

  /* Reals. */
  TN_ATTR_VALUE = 64,
  TN_ATTR_SCALE = 65,
  TN_ATTR_LOW = 66,
  TN_ATTR_HIGH = 67,
  TN_ATTR_EPSILON = 68,
  TN_ATTR_SOFT_CAP = 69,
  TN_ATTR_BASE = 70
};

/* STARTS and OFFSET hold tn_dims. STRIDES holds plain numbers, which may be negative. This struct
 * never grows: a new need gets a new tag. */
typedef struct tn_attr {
  tn_attr_tag tag;
  uint32_t count; /* of integers; 0 for a real */
  const int64_t* integers;
  double real;
} tn_attr;

/* "matmul", "rms_norm" and so on; NULL for an unknown op. */
TN_API const char* tn_op_name(tn_op op);

TN_END_DECLS

#endif
