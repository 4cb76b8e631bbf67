/* The ops. Each adds to the graph of its operands and follows graph.h's rules for errors.
 *
 * A negative axis counts from the end. "Float" means F32, F16 or BF16. Float ops compute in F32 and
 * round once, to the result's type. Indices are I32 or I64, from 0 to the axis's size less one;
 * any other fails the run with TN_OUT_OF_RANGE. Quantised values can be viewed, cast, gathered
 * from and multiplied. */
#ifndef TENON_OPS_H
#define TENON_OPS_H

#include <tenon/graph.h>

TN_BEGIN_DECLS

/* ---- Making values ---- */

TN_API tn_value* tn_fill(tn_graph* graph, tn_type type, uint32_t rank, const tn_dim* shape,
                         double value);

/* start, start + step, ...: `count` elements. For an integer type both are whole numbers. */
TN_API tn_value* tn_arange(tn_graph* graph, tn_type type, tn_dim count, double start, double step);

/* ---- Views and copies ---- */

/* One size may be -1, for whatever is left. */
TN_API tn_value* tn_reshape(tn_value* x, uint32_t rank, const tn_dim* shape);

/* Axis i of the result is axis axes[i] of x. */
TN_API tn_value* tn_permute(tn_value* x, uint32_t rank, const int32_t* axes);
TN_API tn_value* tn_transpose(tn_value* x, int32_t axis_a, int32_t axis_b);

/* x[start:stop:step] on one axis, as in Python; TN_END stands for an omitted start or stop. A
 * symbolic axis takes steps of 1 and -1, and a run in which it is too short for the slice fails. */
#define TN_END INT64_MAX
TN_API tn_value* tn_slice(tn_value* x, int32_t axis, int64_t start, int64_t stop, int64_t step);

/* The `count` elements from `start` on one axis, where either may be symbolic. */
TN_API tn_value* tn_narrow(tn_value* x, int32_t axis, tn_dim start, tn_dim count);

/* Any strided window on x's elements in row-major order. It must lie inside them. */
TN_API tn_value* tn_view(tn_value* x, uint32_t rank, const tn_dim* shape, const int64_t* strides,
                         tn_dim offset);
TN_API tn_value* tn_broadcast(tn_value* x, uint32_t rank, const tn_dim* shape);

/* A copy of x. No op needs one, but a copy of state stays usable after the state is written. */
TN_API tn_value* tn_contiguous(tn_value* x);

/* Rounds to nearest even between floats. To an integer, a float is truncated and saturates, with
 * NaN as 0, and an integer wraps. To BOOL it is x != 0. To a quantised type it is tn_quantize(). */
TN_API tn_value* tn_cast(tn_value* x, tn_type type);

/* Quantises x along its last axis. `importance` is F32 and broadcasts to x: it weighs each
 * element's squared error. */
TN_API tn_value* tn_quantize(tn_value* x, tn_type type, tn_value* importance);

TN_API tn_value* tn_concat(tn_value* const* parts, uint32_t count, int32_t axis);

/* Adds before[i] and after[i] elements of `value` on each of x's `rank` axes. */
TN_API tn_value* tn_pad(tn_value* x, uint32_t rank, const int64_t* before, const int64_t* after,
                        double value);

/* Tiles x, times[i] times along each of its `rank` axes. */
TN_API tn_value* tn_repeat(tn_value* x, uint32_t rank, const int64_t* times);

/* ---- Elementwise ----
 * Operands broadcast as in NumPy. They have one type, or are floats, which mix to F32. Integers
 * wrap; their division truncates, and gives 0 for a divisor of 0. BOOL takes comparisons, and
 * minimum and maximum as "and" and "or". Minimum, maximum, clamp and relu pass NaN on. */

TN_API tn_value* tn_add(tn_value* a, tn_value* b);
TN_API tn_value* tn_sub(tn_value* a, tn_value* b);
TN_API tn_value* tn_mul(tn_value* a, tn_value* b);
TN_API tn_value* tn_div(tn_value* a, tn_value* b);
TN_API tn_value* tn_pow(tn_value* a, tn_value* b); /* floats only */
TN_API tn_value* tn_minimum(tn_value* a, tn_value* b);
TN_API tn_value* tn_maximum(tn_value* a, tn_value* b);

/* Comparisons yield BOOL. */
TN_API tn_value* tn_equal(tn_value* a, tn_value* b);
TN_API tn_value* tn_not_equal(tn_value* a, tn_value* b);
TN_API tn_value* tn_less(tn_value* a, tn_value* b);
TN_API tn_value* tn_less_equal(tn_value* a, tn_value* b);
TN_API tn_value* tn_greater(tn_value* a, tn_value* b);
TN_API tn_value* tn_greater_equal(tn_value* a, tn_value* b);
TN_API tn_value* tn_where(tn_value* condition, tn_value* a, tn_value* b);

/* For floats and integers. */
TN_API tn_value* tn_abs(tn_value* x);
TN_API tn_value* tn_neg(tn_value* x);
TN_API tn_value* tn_sign(tn_value* x); /* -1, 0 or 1; 0 for NaN */

/* For floats. */
TN_API tn_value* tn_scale(tn_value* x, double factor, double bias); /* x * factor + bias */
TN_API tn_value* tn_clamp(tn_value* x, double low, double high);
TN_API tn_value* tn_floor(tn_value* x);
TN_API tn_value* tn_ceil(tn_value* x);
TN_API tn_value* tn_round(tn_value* x); /* ties to even */
TN_API tn_value* tn_trunc(tn_value* x);
TN_API tn_value* tn_sqrt(tn_value* x);
TN_API tn_value* tn_rsqrt(tn_value* x);
TN_API tn_value* tn_exp(tn_value* x);
TN_API tn_value* tn_log(tn_value* x);
TN_API tn_value* tn_sin(tn_value* x);
TN_API tn_value* tn_cos(tn_value* x);
TN_API tn_value* tn_tanh(tn_value* x);
TN_API tn_value* tn_erf(tn_value* x);
TN_API tn_value* tn_sigmoid(tn_value* x);
TN_API tn_value* tn_relu(tn_value* x);
TN_API tn_value* tn_leaky_relu(tn_value* x, double slope);
TN_API tn_value* tn_gelu(tn_value* x);
TN_API tn_value* tn_gelu_tanh(tn_value* x);
TN_API tn_value* tn_silu(tn_value* x);
TN_API tn_value* tn_softplus(tn_value* x);

/* ---- Reductions ----
 * Over `count` axes, or over all if it is 0. With `keep` the axes stay, with size 1. */

/* F32 for floats, I64 for integers and BOOL. */
TN_API tn_value* tn_sum(tn_value* x, uint32_t count, const int32_t* axes, int32_t keep);

/* F32, of floats. */
TN_API tn_value* tn_mean(tn_value* x, uint32_t count, const int32_t* axes, int32_t keep);

/* x's type. NaN wins, and an empty axis is an error. */
TN_API tn_value* tn_max(tn_value* x, uint32_t count, const int32_t* axes, int32_t keep);
TN_API tn_value* tn_min(tn_value* x, uint32_t count, const int32_t* axes, int32_t keep);

/* I32: the first winner's row-major position among the reduced axes. */
TN_API tn_value* tn_argmax(tn_value* x, uint32_t count, const int32_t* axes, int32_t keep);
TN_API tn_value* tn_argmin(tn_value* x, uint32_t count, const int32_t* axes, int32_t keep);

/* ---- Along one axis ---- */

/* Types as for tn_sum(). */
TN_API tn_value* tn_cumsum(tn_value* x, int32_t axis);

/* I32 indices. Equal elements keep their order, and NaN counts as the largest. */
TN_API tn_value* tn_argsort(tn_value* x, int32_t axis, int32_t descending);

/* The first k indices of the descending order. tn_gather_along() gives their values. */
TN_API tn_value* tn_top_k(tn_value* x, int32_t axis, int64_t k);

/* These take floats and yield x's type. */
TN_API tn_value* tn_softmax(tn_value* x, int32_t axis);
TN_API tn_value* tn_log_softmax(tn_value* x, int32_t axis);

/* x / sqrt(mean(x^2) + epsilon) */
TN_API tn_value* tn_rms_norm(tn_value* x, int32_t axis, double epsilon);

/* (x - mean) / sqrt(variance + epsilon) */
TN_API tn_value* tn_layer_norm(tn_value* x, int32_t axis, double epsilon);

/* Layer norm over each of `groups` runs of channels in x [batch, channels, ...]. */
TN_API tn_value* tn_group_norm(tn_value* x, int64_t groups, double epsilon);

/* x / max(sqrt(sum(x^2)), epsilon) */
TN_API tn_value* tn_l2_norm(tn_value* x, int32_t axis, double epsilon);

/* ---- Indexing and state ---- */

/* NumPy's take: the indices' shape replaces `axis`. A quantised table yields F32. */
TN_API tn_value* tn_gather(tn_value* table, tn_value* indices, int32_t axis);

/* NumPy's take_along_axis. `indices` has x's rank, and on the other axes x's size or 1. */
TN_API tn_value* tn_gather_along(tn_value* x, tn_value* indices, int32_t axis);

/* A copy of `base` in which each element of `updates` goes to its index on `axis`, in order, and
 * replaces what is there or, with `accumulate`, adds to it. `updates` has base's type, and base's
 * shape but for that axis; `indices` broadcasts to it. */
TN_API tn_value* tn_scatter(tn_value* base, tn_value* indices, tn_value* updates, int32_t axis,
                            int32_t accumulate);

/* Stores rows[i] at state[indices[i]], cast to the state's type, and yields the state's next
 * version. `indices` has rank 1. Where one index is repeated, each element comes from any one of
 * its rows. */
TN_API tn_value* tn_write_rows(tn_value* state, tn_value* indices, tn_value* rows);

/* Stores `value`, broadcast and cast, over the whole state, and yields its next version. */
TN_API tn_value* tn_assign(tn_value* state, tn_value* value);

/* The same for a window of the state with value's shape, given as for tn_view(). The window must
 * not overlap itself. */
TN_API tn_value* tn_assign_view(tn_value* state, tn_value* value, const int64_t* strides,
                                tn_dim offset);

/* ---- Products: floats or quantised in, F32 out ---- */

/* NumPy's matmul, with batches that broadcast and with vectors. */
TN_API tn_value* tn_matmul(tn_value* a, tn_value* b);

/* The same, where F32 operands may be rounded to TF32 for speed. */
TN_API tn_value* tn_matmul_tf32(tn_value* a, tn_value* b);

/* x [..., in] times the transpose of weights [out, in], the way that models store them. */
TN_API tn_value* tn_linear(tn_value* x, tn_value* weights);

/* For mixtures of experts: x [tokens, 1 or used, in], weights [experts, out, in] and ids
 * [tokens, used] give [tokens, used, out], each row by the expert that its id names. */
TN_API tn_value* tn_matmul_indexed(tn_value* x, tn_value* weights, tn_value* ids);

enum {
  TN_ATTENTION_CAUSAL = 1,
  TN_ATTENTION_LENGTHS = 2, /* `lengths` is given */
  TN_ATTENTION_MASK = 4     /* `mask` is given */
};

/* Query i of n stands at position length - n + i: the queries are the last of their sequence. */
typedef struct tn_attention_options {
  uint32_t size;
  uint32_t flags;
  tn_value* lengths; /* I32 [batch]: the keys in use, from 0 to all, which is the default */
  tn_value* mask;    /* float, added to the scores; broadcasts to [batch, heads, queries, keys] */
  double scale;      /* 0 means 1 / sqrt(head size) */
  double soft_cap;   /* if not 0, a scaled score s becomes cap * tanh(s / cap), before the mask */
  int64_t window;    /* if not 0, a query at position p sees no key at or before p - window */
} tn_attention_options;

/* softmax(q k^T * scale) v, for q [batch, queries, heads, size] and k and v [batch, keys, key
 * heads, size]; all three may leave out the batch. k and v have one float type, `heads` is a
 * multiple of `key heads`, and `size` is at most 256. A query that sees no key gives zeros.
 * `options` may be NULL. */
TN_API tn_value* tn_attention(tn_value* q, tn_value* k, tn_value* v,
                              const tn_attention_options* options);

enum {
  TN_ROPE_HALVES = 1, /* pair element i with i + rotated / 2, not with its neighbour */
  TN_ROPE_FACTORS = 2 /* `factors` is given */
};

typedef struct tn_rope_options {
  uint32_t size;
  uint32_t flags;
  tn_value* factors; /* F32 [rotated / 2], each dividing its pair's frequency */
  double base;       /* 0 means 10000 */
  double scale;      /* multiplies every position; 0 means 1 */
  int64_t rotated;   /* how many of a head's first elements turn; 0 means all */
} tn_rope_options;

/* Turns pair i of x [..., tokens, heads, size] by position * base^(-2i / rotated). `positions` is
 * I32 and broadcasts to [..., tokens]. The result has x's type. `options` may be NULL. */
TN_API tn_value* tn_rope(tn_value* x, tn_value* positions, const tn_rope_options* options);

/* ---- Signals [batch, channels, length] and images [batch, channels, height, width] ----
 * Floats in. Only the batch may be symbolic. */

/* Each list has an entry for each of x's spatial axes, in order, and those after are not read. This
 * version takes one or two such axes. */
typedef struct tn_window_options {
  uint32_t size;
  uint32_t groups;   /* 0 means 1; convolutions only */
  int64_t stride[3]; /* 0 means 1, or for pooling the kernel's size */
  int64_t padding[3];
  int64_t dilation[3];       /* 0 means 1 */
  int64_t output_padding[3]; /* tn_conv_transpose() only */
} tn_window_options;

/* PyTorch's conv1d or conv2d, by x's rank, with weights [out, in / groups, kernel...]. Yields F32.
 * `options` may be NULL, here and below. */
TN_API tn_value* tn_conv(tn_value* x, tn_value* weights, const tn_window_options* options);

/* Its transpose, with weights [in, out / groups, kernel...]. */
TN_API tn_value* tn_conv_transpose(tn_value* x, tn_value* weights,
                                   const tn_window_options* options);

/* `kernel` has one size for each spatial axis. Padding never wins a maximum, and counts as zeros in
 * a mean. Both yield x's type. */
TN_API tn_value* tn_max_pool(tn_value* x, const int64_t* kernel, const tn_window_options* options);
TN_API tn_value* tn_mean_pool(tn_value* x, const int64_t* kernel, const tn_window_options* options);

typedef int32_t tn_resize_mode;
enum {
  TN_RESIZE_NEAREST = 1,         /* source index floor(i * old size / new size) */
  TN_RESIZE_BILINEAR = 2,        /* between pixel centres */
  TN_RESIZE_BILINEAR_CORNERS = 3 /* with the corner pixels aligned */
};

/* Resizes the last two axes. Yields x's type. */
TN_API tn_value* tn_resize(tn_value* x, int64_t height, int64_t width, tn_resize_mode mode);

/* ---- Ops of a backend's own ---- */

/* A backend's extension fills this in, for instance from a user's kernel. */
typedef struct tn_custom_op {
  uint32_t size;
  tn_type type; /* of the result */
  uint64_t rank;
  const tn_dim* shape;
  tn_device* device;     /* the only one that can run it */
  void* object;          /* reaches that device's plugin as TN_ATTR_OBJECT */
  tn_release_fn release; /* called with `object` when no graph or plan needs it; may be NULL */
} tn_custom_op;

TN_API tn_value* tn_custom(tn_graph* graph, const tn_custom_op* op, tn_value* const* inputs,
                           uint32_t count);

TN_END_DECLS

#endif
