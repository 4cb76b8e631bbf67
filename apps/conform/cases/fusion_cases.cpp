// The runs of ops that backends fuse, each with and without fusion.
#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

constexpr int64_t model_width = 256;
constexpr int64_t cache_rows = 160;

using WeightMix = std::array<tn_type, 2>;

Runs token_counts() {
  return sweep("n", {1, 2, 7, 16, 33, 130}) + sweep("n", {1, 33}) * Runs{"unfused"};
}

std::string mix_text(const WeightMix& mix) { return type_text(mix[0]) + "+" + type_text(mix[1]); }

tn::Value tokens_in(Sketch& s, int64_t width = model_width) {
  return s.input(TN_F32, {s.symbol("n"), width});
}

tn::Value project(Sketch& s, tn::Value x, tn_type type, int64_t columns, bool bias = false) {
  const tn::Value y = linear(x, s.constant(type, {columns, x.dim(-1)}, weight_data(x.dim(-1))));
  return bias ? y + s.constant(TN_F32, {columns}) : y;
}

tn::Value normed(Sketch& s, tn::Value x) {
  return rms_norm(x, -1, 1e-5) * s.constant(TN_F32, {x.dim(-1)}, uniform(0.5, 1.5));
}

tn::Value gated(Sketch& s, tn::Value x, const WeightMix& mix, int64_t columns,
                tn::Value (*activation)(tn::Value) = tn::silu) {
  const tn::Value gate = activation(project(s, x, mix[0], columns));
  return gate * project(s, x, mix[1], columns);
}

struct AttentionBlock {
  WeightMix mix;
  tn_type cache;
  int64_t head_size;
  bool halves = false;
  bool bias = false;
  bool head_norms = false;
};

// Norm, three projections, RoPE and both cache writes. Gives q and the caches' new versions.
std::array<tn::Value, 3> fill_caches(Sketch& s, const AttentionBlock& block, tn::Value x,
                                     tn::Value positions) {
  const tn::Value h = normed(s, x);
  const auto heads = [&](tn_type type, int64_t count, bool turns) {
    tn::Value y = project(s, h, type, count * block.head_size, block.bias);
    y = reshape(y, {x.dim(0), count, block.head_size});
    if (!turns) return y;
    return rope(block.head_norms ? normed(s, y) : y, positions, {.halves = block.halves});
  };
  const auto cached = [&](tn::Value rows) {
    return write_rows(s.state(block.cache, {cache_rows, 1, block.head_size}), positions, rows);
  };
  return {heads(block.mix[0], model_width / block.head_size, true),
          cached(heads(block.mix[0], 1, true)), cached(heads(block.mix[1], 1, false))};
}

tn::Value positions_from(Sketch& s, int64_t first) {
  return s.input(TN_I32, {s.symbol("n")}, s.indices(cache_rows, counting(first)));
}

void add_attention_blocks(Suite& suite) {
  const std::vector<AttentionBlock> blocks{
      {{TN_F32, TN_F32}, TN_F32, 32},
      {{TN_F32, TN_F32}, TN_F32, 64, true, true, true},
      {{TN_F32, TN_F32}, TN_F16, 128, true, true},
      {{TN_F16, TN_F16}, TN_F16, 64},
      {{TN_BF16, TN_BF16}, TN_BF16, 64, true, false, true},
      {{TN_Q4_K, TN_Q6_K}, TN_F16, 128},
      {{TN_Q4_K, TN_Q6_K}, TN_F16, 64, true, true},
      {{TN_Q5_0, TN_Q8_0}, TN_F16, 64},
      {{TN_Q4_0, TN_F16}, TN_F16, 128, true, false, true},
  };
  for (const AttentionBlock& block : blocks) {
    const std::string name =
        label({mix_text(block.mix), type_text(block.cache), "cache", named("size", block.head_size),
               block.halves ? "halves" : "", block.bias ? "bias" : "",
               block.head_norms ? "head norms" : ""});
    suite.add("qkv " + name, token_counts() + Runs{"n=1 stray=0", "n=20 stray=-1"}, [=](Sketch& s) {
      const tn::Value x = tokens_in(s);
      s.output(fill_caches(s, block, x, positions_from(s, 11))[0]);
    });
    if (block.bias != block.head_norms) continue;
    const auto layer = [=](Sketch& s) {
      tn::Value x = tokens_in(s);
      const tn::Value positions = positions_from(s, 20);
      const auto qkv = fill_caches(s, block, x, positions);
      const tn::Value seen = attention(qkv[0], qkv[1], qkv[2],
                                       {.causal = true, .lengths = slice(positions, 0, -1) + 1});
      x += project(s, reshape(seen, {-1, model_width}), block.mix[0], model_width);
      s.output(x + project(s, gated(s, normed(s, x), block.mix, 256), block.mix[1], model_width));
    };
    suite.add("layer " + name, sweep("n", {1, 5, 40}) + Runs{"n=5 unfused"}, layer);
    if (tn::block_size(block.mix[0]) > 1)
      suite.add("short layer " + name, sweep("n", {2, 3, 4, 7, 13}), layer);
  }
}

void add_linear_blocks(Suite& suite) {
  for (const WeightMix& mix :
       {WeightMix{TN_F32, TN_F32}, {TN_F16, TN_F16}, {TN_Q4_K, TN_Q4_K}, {TN_Q8_0, TN_IQ4_XS}}) {
    const auto add = [&](const char* name, void (*build)(Sketch&, const WeightMix&)) {
      suite.add(label({name, mix_text(mix)}), token_counts(), [=](Sketch& s) { build(s, mix); });
    };
    add("norm and gate", [](Sketch& s, const WeightMix& types) {
      s.output(gated(s, normed(s, tokens_in(s)), types, 88));
    });
    add("linear and residual", [](Sketch& s, const WeightMix& types) {
      const tn::Value y = project(s, tokens_in(s), types[1], 72, true);
      s.output(tokens_in(s, 72) + y);
    });
    add("residual, norm and two linears", [](Sketch& s, const WeightMix& types) {
      const tn::Value x = tokens_in(s);
      const tn::Value residual = x + tokens_in(s);
      const tn::Value h = normed(s, residual);
      for (const tn::Value y : {residual, h, project(s, h, types[0], 35)}) s.output(y);
      s.output(cast(project(s, h, types[1], 16), TN_F16));
    });
    add("halves of one linear gate each other", [](Sketch& s, const WeightMix& types) {
      const tn::Value both = project(s, tokens_in(s), types[0], 96);
      s.output(gelu_tanh(slice(both, 1, 0, 48)) * slice(both, 1, 48));
    });
    add("tied embedding, last row", [](Sketch& s, const WeightMix& types) {
      const tn::Value table = s.constant(types[1], {301, model_width}, weight_data(model_width));
      const tn::Value x = gather(table, s.input(TN_I32, {s.symbol("n")}, s.indices(301)));
      s.output(linear(normed(s, slice(cast(x, TN_F32), 0, -1)), table));
    });
  }
  suite.add("layer norm, linear and gelu", token_counts(), [](Sketch& s) {
    const tn::Value x = layer_norm(tokens_in(s, 96), -1, 1e-5) * s.constant(TN_F32, {96});
    s.output(gelu(project(s, x + s.constant(TN_F32, {96}), TN_F32, 50, true)));
  });
  // With few rows, the depth is split among blocks that then share each row's reductions.
  for (const int64_t width : {1280, 4096, 8960}) {
    const Runs few = sweep("n", {2, 3, 7, 16});
    suite.add(label({"short norm and gate", named("width", width)}), few, [=](Sketch& s) {
      s.output(gated(s, normed(s, tokens_in(s, width)), {TN_Q4_K, TN_Q4_K}, 88));
    });
    suite.add(label({"short gated rows and linear", named("width", width)}), few, [=](Sketch& s) {
      const tn::Value table = s.constant(TN_F16, {30, width});
      const tn::Value gate = gather(table, s.input(TN_I32, {s.symbol("n")}, s.indices(30)));
      s.output(project(s, silu(cast(gate, TN_F32)) * tokens_in(s, width), TN_Q5_K, 100));
    });
    suite.add(label({"short layer norm and linear", named("width", width)}), few, [=](Sketch& s) {
      const tn::Value x = s.input(TN_F32, {s.symbol("n"), width}, normal(1, 3));
      s.output(project(s, layer_norm(x, -1, 1e-5), TN_Q8_0, 600, true));
    });
  }
  suite.add("layers that repeat, or nearly", token_counts(), [](Sketch& s) {
    tn::Value x = tokens_in(s);
    for (int layer = 0; layer < 6; ++layer) {
      const tn::Value h =
          project(s, normed(s, x), layer == 3 ? TN_BF16 : TN_F16, model_width, true);
      x = softmax(h * (layer == 4 ? h : x)) * (layer == 5 ? 3 : 2) + x;
    }
    s.output(x);
  });
  suite.add("linear used twice", token_counts(), [](Sketch& s) {
    const tn::Value y = project(s, tokens_in(s, 64), TN_F32, 40);
    for (const tn::Value use : {y, relu(y), transpose(y) * 2, log_softmax(y)}) s.output(use);
  });
  suite.add("low-rank adapter", token_counts(), [](Sketch& s) {
    const tn::Value x = tokens_in(s);
    const tn::Value delta = project(s, project(s, x, TN_F16, 8), TN_F16, 64);
    s.output(project(s, x, TN_Q4_K, 64) + 0.5 * delta);
  });
  suite.add("mixture of experts", token_counts(), [](Sketch& s) {
    const tn::Value scores = tokens_in(s, 6);
    const tn::Value ids = top_k(scores, 1, 2);
    const auto experts = [&](tn::Value x, int64_t columns) {
      const Data data = weight_data(x.dim(-1));
      return matmul_indexed(x, s.constant(TN_Q4_0, {6, columns, x.dim(-1)}, data), ids);
    };
    const tn::Value x = reshape(tokens_in(s, 64), {-1, 1, 64});
    const tn::Value gate = silu(experts(x, 96));
    const tn::Value shares = reshape(softmax(gather_along(scores, ids, 1)), {-1, 2, 1});
    s.output(sum(experts(gate * experts(x, 96), 64) * shares, 1));
  });
}

void add_general_graphs(Suite& suite) {
  suite.add("merge a low-rank product", token_counts(), [](Sketch& s) {
    const tn::Value w = s.input(TN_F16, {s.symbol("n"), 192});
    const tn::Value b = s.input(TN_F16, {s.symbol("n"), 16});
    s.output(cast(cast(w, TN_F32) + 0.5 * matmul(b, s.input(TN_F16, {16, 192})), TN_F16));
  });
  suite.add("elementwise chain", token_counts(), [](Sketch& s) {
    const tn::Value x = tokens_in(s);
    const tn::Value inner = silu(0.5 * x + s.input(TN_F32, {model_width}));
    s.output(cast(inner * tokens_in(s) + x, TN_F16));
  });
  suite.add("chain of 300 ops", token_counts(), [](Sketch& s) {
    const tn::Value first = tokens_in(s, 10);
    tn::Value x = first;
    for (int i = 0; i < 100; ++i) x = tanh(x) * 0.5 + first;
    s.output(x);
  });
  suite.add("sum of 70 inputs", token_counts(), [](Sketch& s) {
    tn::Value x = tokens_in(s, 12);
    for (int i = 1; i < 70; ++i) x += tokens_in(s, 12);
    s.output(x);
  });
  suite.add("power iteration", {"", "unfused"}, [](Sketch& s) {
    const tn::Value m = s.input(TN_F32, {200, 200});
    tn::Value v = s.input(TN_F32, {200});
    for (int i = 0; i < 3; ++i) {
      v = matmul(m, v);
      v /= sqrt(sum(v * v));
    }
    s.output(v);
  });
  for (const int32_t axis : {0, 1}) {
    suite.add(label({"softmax and variance by hand", named("axis", axis)}), token_counts(),
              [=](Sketch& s) {
                const tn::Value x = tokens_in(s, 100);
                const tn::Value e = exp(x - max(x, axis, true));
                s.output(e / sum(e, axis, true));
                s.output(mean(x * x, axis) - mean(x, axis) * mean(x, axis));
              });
  }
  suite.add("attention by hand", token_counts(), [](Sketch& s) {
    const tn::Value x = s.input(TN_F32, {2, s.symbol("n"), 16});
    const tn::Value at = s.graph().arange(TN_I32, s.symbol("n"));
    const tn::Value scores = where(reshape(at, {-1, 1}) >= at, matmul(x, transpose(x)) * 0.1, -30);
    s.output(matmul(softmax(scores), x));
  });
  suite.add("cross entropy and choice", token_counts(), [](Sketch& s) {
    const tn::Value logits = tokens_in(s, 1000);
    const tn::Value targets = s.input(TN_I32, {s.symbol("n"), 1}, s.indices(1000));
    s.output(-mean(gather_along(log_softmax(logits), targets, 1)));
    s.output(argmax(logits, 1));
  });
  suite.add("residual convolution", sweep("n", {1, 3}) * Runs{"", "unfused"}, [](Sketch& s) {
    const tn::Value x = s.input(TN_F32, {s.symbol("n"), 16, 10, 10});
    const tn::Value y =
        conv(relu(x), s.constant(TN_F32, {16, 16, 3, 3}, weight_data(144)), {.padding = 1});
    const tn::Value scaled = y * s.constant(TN_F32, {16, 1, 1});
    s.output(mean(max_pool(relu(scaled + s.constant(TN_F32, {16, 1, 1}) + x), 2), {2, 3}));
  });
}

// Lines shorter than a vector, of a few vectors, and long with a ragged end.
void add_long_chains(Suite& suite) {
  const Runs runs = sweep("n", {3, 16, 57, 256, 777}) + Runs{"n=300 offset", "n=300 unfused"};
  for (const tn_type type : float_types) {
    for (const Layout layout : {Layout::plain, Layout::inset, Layout::reversed}) {
      suite.add(label({"broadcasts on both sides", type_text(type), layout_name(layout)}), runs,
                [=](Sketch& s) {
                  const tn::Dim n = s.symbol("n");
                  const tn::Value x = cast(s.input(layout, type, {3, 50, n}), TN_F32);
                  const tn::Value row = s.input(type, {n}), column = s.input(type, {50, 1});
                  const tn::Value y = column / (abs(row - x) + 1.0);
                  s.output(maximum(row, -y) * pow(x * x + 1.0, tanh(y)) - minimum(x, column));
                });
    }
    suite.add(label({"weighted sum of a few rows", type_text(type)}), runs, [=](Sketch& s) {
      const tn::Value rows = cast(s.input(type, {5, 6, s.symbol("n")}), TN_F32);
      s.output(relu(sum(s.input(type, {5, 6, 1}) * rows, 1) + s.input(type, {5, 1})));
    });
  }
  suite.add("forty ops in one group", runs, [](Sketch& s) {
    const tn::Value x = s.input(TN_F32, {9, s.symbol("n")}, uniform(0.1, 0.5));
    tn::Value y = x;
    for (int i = 0; i < 20; ++i) y = x - y * x;
    s.output(y);
  });
}

}  // namespace

void add_fusion_cases(Suite& suite) {
  suite.family("fusion");
  add_attention_blocks(suite);
  add_linear_blocks(suite);
  add_general_graphs(suite);
  add_long_chains(suite);
}

}  // namespace tenon::conform
