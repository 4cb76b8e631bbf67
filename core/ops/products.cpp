// Matrix products, attention and RoPE.
#include <cmath>

#include "core/graph/builder.h"

using namespace tenon;
using namespace tenon::core;

namespace {

void require_inner(const tn_value& a, const Size& other) {
  const Symbols& symbols = a.graph->symbols;
  if (a.shape.back() != other) {
    fail(TN_INVALID_ARGUMENT, "the inner sizes ", symbols.text(a.shape.back()), " and ",
         symbols.text(other), " differ");
  }
}

tn_value* add_matmul(tn_value* a, tn_value* b, bool tf32) {
  require(a->rank() >= 1 && b->rank() >= 1, "a scalar has no matrix product; use tn_mul()");
  require_domain(Domain::weights, b->type, "it");
  const bool row = a->rank() == 1;
  const bool column = b->rank() == 1;
  require_inner(*a, b->shape[column ? 0 : b->rank() - 2]);
  if (row) a = reshaped(a, {1, a->shape[0]});
  if (column) b = transposed(reshaped(b, {1, b->shape[0]}), 0, 1);

  Shape result = broadcast_shapes(a->graph->symbols, Shape(a->shape.begin(), a->shape.end() - 2),
                                  Shape(b->shape.begin(), b->shape.end() - 2));
  Shape matrices = result;
  matrices.insert(matrices.end(), {a->shape[a->rank() - 2], b->shape.back()});
  if (!row) result.push_back(a->shape[a->rank() - 2]);
  if (!column) result.push_back(b->shape.back());
  Node node(TN_OP_MATMUL, TN_F32, matrices, {a, b});
  if (tf32) node.integer(TN_ATTR_TF32, 1);
  return reshaped(node.add(), result);
}

// An operand that a flag announces, so that the NULL of a failed call is not taken for "none".
tn_value* optional_operand(const tn_value& beside, bool flagged, tn_value* operand,
                           const char* flag) {
  require(flagged || operand == nullptr, "an option is given without its flag, ", flag);
  if (flagged) detail::check_operands(*beside.graph, {&operand, 1});
  return operand;
}

tn_value* with_batch(tn_value* x) {
  Shape shape = x->shape;
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  return reshaped(x, shape);
}

void check_attention_operands(const tn_value& q, const tn_value& k, const tn_value& v) {
  require((q.rank() == 3 || q.rank() == 4) && k.rank() == q.rank(),
          "q, k and v must all be [batch, tokens, heads, size], or all lack the batch");
  require_domain(Domain::floats, k.type, "k");
  require(k.type == v.type && k.shape == v.shape, "k and v must have one type and shape");
  require(q.rank() == 3 || q.shape[0] == k.shape[0], "q and k must have one batch size");
  const Size& heads = q.shape[q.rank() - 2];
  const Size& key_heads = k.shape[k.rank() - 2];
  const Size& size = q.shape.back();
  require(heads.fixed() && key_heads.fixed() && size.fixed(),
          "the heads and their size cannot be symbolic");
  require(key_heads != 0 && heads.multiple_of(key_heads.constant()),
          "q's heads must be a multiple of k's");
  require(size == k.shape.back(), "q and k must have one head size");
  require(size.constant() >= 1 && size.constant() <= 256, "the head size must be from 1 to 256");
}

}  // namespace

tn_value* tn_matmul(tn_value* a, tn_value* b) {
  return build({a, b}, [&] { return add_matmul(a, b, false); });
}

tn_value* tn_matmul_tf32(tn_value* a, tn_value* b) {
  return build({a, b}, [&] { return add_matmul(a, b, true); });
}

tn_value* tn_linear(tn_value* x, tn_value* weights) {
  return build({x, weights}, [&] {
    require(weights->rank() == 2, "the weights must be [out, in]");
    return add_matmul(x, transposed(weights, 0, 1), false);
  });
}

tn_value* tn_matmul_indexed(tn_value* x, tn_value* weights, tn_value* ids) {
  return build({x, weights, ids}, [&] {
    require(
        x->rank() == 3 && weights->rank() == 3 && ids->rank() == 2 &&
            x->shape[0] == ids->shape[0] && (x->shape[1] == 1 || x->shape[1] == ids->shape[1]),
        "it takes x [tokens, 1 or used, in], weights [experts, out, in] and ids [tokens, used]");
    require_domain(Domain::weights, weights->type, "it");
    require_indices(*ids, "the ids");
    require_inner(*x, weights->shape[2]);
    return Node(TN_OP_MATMUL_INDEXED, TN_F32, {ids->shape[0], ids->shape[1], weights->shape[1]},
                {x, weights, ids})
        .add();
  });
}

tn_value* tn_attention(tn_value* q, tn_value* k, tn_value* v, const tn_attention_options* options) {
  return build({q, k, v}, [&] {
    const tn_attention_options asked = read_request(options, "options");
    check_flags(asked.flags, TN_ATTENTION_CAUSAL | TN_ATTENTION_LENGTHS | TN_ATTENTION_MASK);
    check_attention_operands(*q, *k, *v);
    require(std::isfinite(asked.scale), "the scale must be finite");
    require(std::isfinite(asked.soft_cap) && asked.soft_cap >= 0 && asked.window >= 0,
            "the soft cap and the window must be finite and not negative");

    std::vector<tn_value*> inputs{with_batch(q), with_batch(k), with_batch(v)};
    const Shape shape = inputs[0]->shape;
    tn_value* lengths = optional_operand(*q, asked.flags & TN_ATTENTION_LENGTHS, asked.lengths,
                                         "TN_ATTENTION_LENGTHS");
    if (lengths != nullptr) {
      if (lengths->rank() == 0) lengths = reshaped(lengths, {1});
      require(lengths->type == TN_I32 && lengths->shape == Shape{shape[0]},
              "the lengths must be I32 [batch], not ", lengths->text());
      inputs.push_back(lengths);
    }
    tn_value* mask =
        optional_operand(*q, asked.flags & TN_ATTENTION_MASK, asked.mask, "TN_ATTENTION_MASK");
    if (mask != nullptr) {
      require_domain(Domain::floats, mask->type, "the mask");
      require_broadcast(*mask, {shape[0], shape[2], shape[1], inputs[1]->shape[1]}, "the mask");
      inputs.push_back(mask);
    }
    tn_value* result =
        Node(TN_OP_ATTENTION, TN_F32, shape, inputs)
            .real(TN_ATTR_SCALE,
                  asked.scale != 0 ? asked.scale : 1 / std::sqrt(shape[3].constant()))
            .integer(TN_ATTR_CAUSAL, (asked.flags & TN_ATTENTION_CAUSAL) != 0)
            .integer(TN_ATTR_WINDOW, asked.window)
            .real(TN_ATTR_SOFT_CAP, asked.soft_cap)
            .integer(TN_ATTR_HAS_LENGTHS, lengths != nullptr)
            .integer(TN_ATTR_HAS_MASK, mask != nullptr)
            .add();
    return reshaped(result, q->shape);
  });
}

tn_value* tn_rope(tn_value* x, tn_value* positions, const tn_rope_options* options) {
  return build({x, positions}, [&] {
    const tn_rope_options asked = read_request(options, "options");
    check_flags(asked.flags, TN_ROPE_HALVES | TN_ROPE_FACTORS);
    require(x->rank() >= 3 && x->shape.back().fixed(),
            "it takes [..., tokens, heads, size], with a fixed size");
    require(positions->type == TN_I32, "the positions must be I32");
    require_broadcast(*positions, Shape(x->shape.begin(), x->shape.end() - 2),
                      "the positions' shape");
    require(std::isfinite(asked.base) && asked.base >= 0 && std::isfinite(asked.scale),
            "the base must be positive, and it and the scale finite");
    const int64_t size = x->shape.back().constant();
    const int64_t rotated = asked.rotated != 0 ? asked.rotated : size;
    require(rotated >= 0 && rotated <= size && rotated % 2 == 0,
            "the rotated elements must be an even number up to the head size, not ", rotated);

    std::vector<tn_value*> inputs{x, positions};
    if (tn_value* factors =
            optional_operand(*x, asked.flags & TN_ROPE_FACTORS, asked.factors, "TN_ROPE_FACTORS")) {
      require(factors->type == TN_F32 && factors->shape == Shape{rotated / 2},
              "the factors must be F32 [", rotated / 2, "], not ", factors->text());
      inputs.push_back(factors);
    }
    return Node(TN_OP_ROPE, x->type, x->shape, inputs)
        .real(TN_ATTR_BASE, asked.base != 0 ? asked.base : 10000)
        .real(TN_ATTR_SCALE, asked.scale != 0 ? asked.scale : 1)
        .integer(TN_ATTR_ROTATED, rotated)
        .integer(TN_ATTR_HALVES, (asked.flags & TN_ROPE_HALVES) != 0)
        .add();
  });
}
