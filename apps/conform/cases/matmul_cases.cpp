// Matmuls, at the sizes where backends change kernels.
#include "apps/conform/cases/sampled_rows.h"
#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

Runs row_counts() { return sweep("n", {1, 2, 3, 8, 16, 17, 33, 64, 100, 130, 300}); }

struct Linear {
  tn_type type;
  int64_t rows;  // or any_n
  int64_t depth;
  int64_t columns;
  tn_type activations = TN_F32;
  bool constant = true;
};

// Activations beyond F16's range, below it, and with the outliers that real models have.
Data activation_data(const Sketch& s) {
  if (s.has("huge")) return normal(1e5);
  if (s.has("tiny")) return normal(1e-7);
  if (s.has("zeros")) return exactly({0});
  if (s.has("outliers")) return sprinkled(normal(), {-12, 12}, 300);
  return {};
}

void add_linear(Suite& suite, const Linear& op, const Runs& runs) {
  suite.add(
      label({type_text(op.activations), shape_text({op.rows, op.depth}), "by", type_text(op.type),
             shape_text({op.columns, op.depth}), op.constant ? "constant" : "input"}),
      runs, [=](Sketch& s) {
        const tn::Value x =
            s.input(op.activations, sized(s, {op.rows, op.depth}), activation_data(s));
        const tn::Shape shape{op.columns, op.depth};
        const Data data = weight_data(op.depth);
        s.output(linear(
            x, op.constant ? s.constant(op.type, shape, data) : s.input(op.type, shape, data)));
      });
}

void add_linears(Suite& suite) {
  suite.family("linear");
  const Runs kinds = sweep("n", {1, 5, 70}) * Runs{"huge", "tiny", "zeros", "outliers"};
  constexpr std::array<int64_t, 11> fixed_rows{1, 2, 3, 8, 16, 17, 33, 64, 100, 130, 300};
  size_t turn = 0;
  for (const tn_type type : weight_types()) {
    // The least depth that the type allows to be no multiple of 16, of 128 or of 512.
    const int64_t block = tn::block_size(type);
    const int64_t odd_depth = block == 1 ? 77 : 3 * block;
    add_linear(suite, {type, any_n, 256, 128}, row_counts() + kinds);
    add_linear(suite, {type, any_n, odd_depth, 37}, row_counts() + Runs{"n=4 strided"});
    add_linear(suite, {type, any_n, odd_depth, 24, TN_F32, false}, sweep("n", {1, 3, 17, 100}));
    add_linear(suite, {type, 1, 1024, 272}, {""});
    for (const tn_type activations : {TN_F32, turn % 4 == 0 ? TN_F16 : TN_BF16}) {
      const int64_t rows = fixed_rows[1 + turn++ * 3 % (fixed_rows.size() - 1)];
      add_linear(suite, {type, rows, 512, rows % 2 == 0 ? 80 : 51, activations}, {""});
    }
  }
  for (const tn_type type : {TN_F32, TN_F16, TN_Q4_0, TN_Q8_0, TN_Q4_K, TN_Q6_K}) {
    add_linear(suite, {type, any_n, 4096, 144}, sweep("n", {1, 4, 16, 40}));
    add_linear(suite, {type, any_n, 14336, 18}, sweep("n", {1, 9, 70}));
    add_linear(suite, {type, any_n, 256, 2320}, sweep("n", {1, 7, 65}));
  }
  for (const tn_type type : {TN_F16, TN_BF16, TN_Q5_0, TN_Q8_0}) {
    add_linear(suite, {type, any_n, 576, 192}, sweep("n", {1, 2, 16, 33, 130}));
  }
  // Only with this much work do a large GPU's widest tiles pay.
  for (const tn_type type : quantized_types()) {
    suite.add(label({"many rows by", type_text(type)}), sweep("n", {2100, 4200}), [=](Sketch& s) {
      SampledRows rows(s);
      const tn::Value x = rows.input(TN_F32, {512});
      rows.output(linear(x, s.constant(type, {1000, 512}, weight_data(512))));
    });
  }
  // A plan for only a few rows has kernels of its own.
  const Runs few = sweep("n", {2, 3, 4, 5, 8, 9, 16});
  const Runs few_kinds = sweep("n", {2, 3, 11}) * Runs{"huge", "tiny", "outliers"};
  for (const tn_type type : weight_types()) {
    const int64_t block = tn::block_size(type);
    add_linear(suite, {type, any_n, block == 1 ? 1000 : 5 * block, 53}, few + few_kinds);
  }
  add_linear(suite, {TN_Q4_K, any_n, 512, 40000}, few);
  for (const tn_type type : {TN_Q6_K, TN_Q4_0, TN_F16}) {
    for (const int64_t depth : {2816, 14336}) add_linear(suite, {type, any_n, depth, 40}, few);
  }
  add_linear(suite, {TN_Q4_K, any_n, 512, 256}, sweep("n", {512, 600}));
  add_linear(suite, {TN_Q4_0, any_n, 32, 66000}, sweep("n", {1, 3}));
  add_linear(suite, {TN_F16, any_n, 8, 3}, sweep("n", {1, 70000}));
  add_linear(suite, {TN_Q8_0, any_n, 32, 1}, sweep("n", {1, 20}));
  add_linear(suite, {TN_Q4_K, 0, 256, 16}, {""});
  add_linear(suite, {TN_Q4_K, 2, 256, 0}, {""});
}

void add_viewed_weights(Suite& suite) {
  const Runs runs = sweep("n", {1, 6, 40});
  for (const tn_type type : {TN_F16, TN_Q4_0, TN_Q6_K}) {
    const auto add = [&](const char* name, tn::Value (*apply)(tn::Value x, tn::Value weights)) {
      suite.add(label({type_text(type), name}), runs, [=](Sketch& s) {
        const tn::Value x = s.input(TN_F32, {s.symbol("n"), 512});
        s.output(apply(x, s.constant(type, {64, 512}, weight_data(512))));
      });
    };
    using tn::Value;
    add("rows of weights", [](Value x, Value w) { return linear(x, slice(w, 0, 5, 50)); });
    add("every other row of weights",
        [](Value x, Value w) { return linear(x, slice(w, 0, 63, 0, -2)); });
    add("columns of weights",
        [](Value x, Value w) { return linear(slice(x, 1, 256), slice(w, 1, 256)); });
    add("weights reshaped", [](Value x, Value w) {
      return linear(slice(x, 1, 0, 256), reshape(w, {128, 256}));
    });
    add("weights on the left", [](Value x, Value w) { return matmul(w, transpose(x)); });
    add("weights untransposed", [](Value x, Value w) { return matmul(slice(x, 1, 0, 64), w); });
    add("batch of activations", [](Value x, Value w) {
      return linear(reshape(repeat(x, {3, 1}), {3, -1, 512}), w);
    });
    add("batch of weights", [](Value x, Value w) {
      return matmul(x, transpose(reshape(w, {2, 32, 512})));
    });
    add("weights by weights", [](Value, Value w) { return linear(w, w); });
  }
}

void add_dense(Suite& suite) {
  suite.family("matmul");
  const std::vector<std::array<tn::Shape, 2>> pairs{
      {{{any_n, 64}, {64, 128}}},       {{{any_n, 45}, {45, 19}}},
      {{{33, any_n}, {any_n, 20}}},     {{{24, 40}, {40, any_n}}},
      {{{any_n, 1}, {1, 50}}},          {{{any_n}, {any_n}}},
      {{{any_n, 260}, {260}}},          {{{260}, {260, any_n}}},
      {{{3, any_n, 32}, {3, 32, 24}}},  {{{2, 1, any_n, 9}, {3, 9, 5}}},
      {{{any_n, 4, 4}, {any_n, 4, 4}}}, {{{7, 16}, {any_n, 16, 8}}},
  };
  const auto add = [&](tn_type first, tn_type second, const std::array<tn::Shape, 2>& pair,
                       const Runs& runs) {
    suite.add(label({type_text(first), shape_text(pair[0]), "by", type_text(second),
                     shape_text(pair[1])}),
              runs, [=](Sketch& s) {
                const tn::Value a = s.input(first, sized(s, pair[0]));
                s.output(matmul(a, s.input(second, sized(s, pair[1]))));
              });
  };
  for (const auto& pair : pairs) {
    for (const tn_type type : {TN_F32, TN_F16}) add(type, type, pair, row_counts());
  }
  for (const tn_type second : float_types) {
    add(TN_BF16, second, pairs[0], row_counts());
    add(second, second, {{{256, 384}, {384, 256}}}, {""});
  }
  add(TN_F32, TN_F32, {{{3, 70000}, {70000, 2}}}, {""});
  add(TN_F32, TN_F32, {{{66000, 1, 2}, {66000, 2, 2}}}, {""});
  add(TN_F32, TN_F32, {{{2, 1, 2, 1, 2, 1, 3, 4}, {2, 1, 2, 1, 3, 4, 2}}}, {""});
  add(TN_F32, TN_F32, {{{5, 0}, {0, 6}}}, {""});
  add(TN_F32, TN_F32, {{{0, 3, 4}, {4, 2}}}, {""});

  for (const Layout layout : view_layouts) {
    for (const tn_type type : {TN_F32, TN_F16}) {
      const Layout other = type == TN_F32 ? layout : Layout::plain;
      suite.add(label({type_text(type), layout_name(layout), "by", layout_name(other)}),
                sweep("n", {1, 5, 72}), [=](Sketch& s) {
                  const tn::Value a = s.input(layout, type, {s.symbol("n"), 48});
                  s.output(matmul(a, s.input(other, type, {48, 40})));
                });
    }
  }
  suite.add("TF32", row_counts(), [](Sketch& s) {
    const tn::Value a = s.input(TN_F32, {s.symbol("n"), 136});
    s.output(matmul_tf32(a, s.input(TN_F32, {136, 72})));
  });
  suite.add("by its own transpose", row_counts(), [](Sketch& s) {
    const tn::Value x = s.input(TN_F32, {s.symbol("n"), 50});
    s.output(matmul(transpose(x), x));
  });
  add_viewed_weights(suite);
}

void add_experts(Suite& suite) {
  suite.family("experts");
  const Runs runs =
      sweep("n", {1, 3}) + Runs{"n=2"} * sweep("stray", {0, -1}) + Runs{"n=40", "n=24 one-expert"};
  int64_t turn = 0;
  for (const tn_type type : weight_types()) {
    const int64_t depth = tn::is_float(type) ? 100 : 256;
    const int64_t inputs = turn % 2 == 0 ? 1 : 2;
    const int64_t columns = turn % 3 == 0 ? 21 : 32;
    const bool constant = turn++ % 5 != 2;
    suite.add(label({type_text(type), shape_text({5, columns, depth}), named("inputs", inputs),
                     constant ? "constant" : "input"}),
              runs, [=](Sketch& s) {
                const tn::Value x = s.input(TN_F32, {s.symbol("n"), inputs, depth});
                const tn::Shape shape{5, columns, depth};
                const tn::Value weights = constant ? s.constant(type, shape, weight_data(depth))
                                                   : s.input(type, shape, weight_data(depth));
                const Data ids = s.has("one-expert") ? exactly({3}) : s.indices(5);
                const tn_type id_type = constant ? TN_I32 : TN_I64;
                s.output(matmul_indexed(x, weights, s.input(id_type, {s.symbol("n"), 2}, ids)));
              });
  }
}

}  // namespace

void add_matmul_cases(Suite& suite) {
  add_linears(suite);
  add_dense(suite);
  add_experts(suite);
}

}  // namespace tenon::conform
