// Sizes that fill a large GPU, at which a backend shares out the work in other ways.
#include "apps/conform/cases/sampled_rows.h"
#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

void add_large_maps(Suite& suite) {
  for (const int64_t columns : {2104, 2103}) {
    suite.add(label({"map", named("columns", columns)}), {""}, [=](Sketch& s) {
      s.output(s.input(TN_F16, {1031, columns}) + s.input(TN_F16, {columns}));
    });
  }
  suite.add("map of an odd length", {""}, [](Sketch& s) {
    const tn::Value x = s.input(TN_F32, {2200003});
    s.output(x + s.graph().arange(TN_F32, x.dim(0), 0, 0x1p-20));
  });
  for (const tn_type type : {TN_F32, TN_F16}) {
    suite.add(label({"three transposed operands", type_text(type)}), sweep("n", {1, 67}),
              [=](Sketch& s) {
                const auto turned = [&] {
                  return s.input(Layout::transposed, type, {136, s.symbol("n")});
                };
                const tn::Value first = turned(), second = turned();
                s.output(where(first < second, first, turned()));
              });
    suite.add(label({"channels last to first", type_text(type)}), {""}, [=](Sketch& s) {
      const tn::Value x = transpose(s.input(type, {3, 8, 9, 40}), 1, 3);
      s.output(x + s.input(type, {40, 1, 1}));
    });
  }
}

void add_large_reductions(Suite& suite) {
  const auto add = [&](const char* name, tn_type type, Layout layout, const tn::Shape& shape,
                       tn::Value (*apply)(tn::Value)) {
    suite.add(label({name, type_text(type), shape_text(shape), layout_name(layout)}), {""},
              [=](Sketch& s) { s.output(apply(s.input(layout, type, shape))); });
  };
  using tn::Value;
  add("sum of columns", TN_F32, Layout::plain, {2100, 520}, [](Value x) { return sum(x, 0); });
  add("sum of few rows", TN_F32, Layout::plain, {4, 280000}, [](Value x) { return sum(x, 0); });
  add("sum of all", TN_F32, Layout::transposed, {700, 520}, [](Value x) { return sum(x * x); });
  add("argmax", TN_F16, Layout::transposed, {520, 2100}, [](Value x) { return argmax(x, 1); });
  add("softmax", TN_F16, Layout::plain, {520, 2104}, [](Value x) { return softmax(x); });
  add("softmax", TN_F32, Layout::transposed, {300, 900}, [](Value x) { return softmax(x); });
  add("softmax of columns", TN_F32, Layout::plain, {2100, 520},
      [](Value x) { return softmax(x, 0); });
  add("group_norm of channels last", TN_F32, Layout::plain, {2, 50, 48, 64},
      [](Value x) { return group_norm(transpose(x, 1, 3), 2, 1e-3); });
  add("max_pool", TN_F32, Layout::plain, {4, 32, 56, 56},
      [](Value x) { return max_pool(x, 3, {.stride = 2, .padding = 1}); });
  add("cumsum", TN_F32, Layout::transposed, {40, 300}, [](Value x) { return cumsum(x, 1); });
  add("cumsum", TN_I64, Layout::plain, {2, 40000}, [](Value x) { return cumsum(x, 1); });
  add("argsort", TN_I64, Layout::plain, {2, 9000}, [](Value x) { return argsort(x, 1); });
  add("top_k", TN_F32, Layout::plain, {2, 70000}, [](Value x) { return top_k(x, 1, 500); });
  add("top_k", TN_F32, Layout::plain, {2, 20000}, [](Value x) { return top_k(x, 1, 600); });
}

// "few" sends all updates to three places.
void add_large_scatters(Suite& suite) {
  struct Lengths {
    int64_t rows, base, updates;
    int32_t axis;
  };
  for (const Lengths& sizes :
       {Lengths{5, 700, 1500, 1}, {2, 900, 20000, 1}, {1, 40000, 300, 1}, {40, 50, 400, 0}}) {
    for (const bool accumulate : {false, true}) {
      const tn_type type = accumulate && sizes.rows == 2 ? TN_I64 : TN_F32;
      suite.add(label({accumulate ? "scatter adding" : "scatter", type_text(type),
                       named("base", sizes.base), named("updates", sizes.updates)}),
                {"", "stray=0", "stray=-1", "few"}, [=](Sketch& s) {
                  const auto shape = [&](int64_t length) {
                    tn::Shape both{sizes.rows, sizes.rows};
                    both[sizes.axis] = length;
                    return both;
                  };
                  const tn::Value base = s.input(type, shape(sizes.base));
                  const tn::Value indices = s.input(TN_I32, shape(sizes.updates),
                                                    s.indices(s.has("few") ? 3 : sizes.base));
                  const tn::Value updates = s.input(type, shape(sizes.updates));
                  s.output(scatter(base, indices, updates, sizes.axis, accumulate));
                });
    }
  }
}

void add_large_products(Suite& suite) {
  for (const tn_type type : float_types) {
    for (const int64_t filters : {45, 60, 120}) {
      suite.add(label({"conv", type_text(type), named("filters", filters)}), {"n=670"},
                [=](Sketch& s) {
                  SampledRows images(s);
                  const int64_t channels = filters / 15;
                  const tn::Value x = images.input(type, {channels, 10, 10});
                  const tn::Value y =
                      conv(x, s.constant(type, {filters, channels, 3, 3}), {.padding = 1});
                  images.output(relu(y + cast(s.constant(type, {filters, 1, 1}), TN_F32)));
                });
    }
  }
  for (const int64_t size : {32, 64, 100, 256}) {
    suite.add(label({"attention", named("size", size)}), {"n=140"}, [=](Sketch& s) {
      SampledRows sequences(s);
      const tn::Value q = sequences.input(TN_F32, {size > 64 ? 20 : 37, 2, size});
      const tn::Value k = sequences.input(TN_F32, {70, 1, size});
      sequences.output(attention(q, k, sequences.input(TN_F32, {70, 1, size}), {.causal = true}));
    });
  }
}

}  // namespace

void add_large_cases(Suite& suite) {
  suite.family("large");
  add_large_maps(suite);
  add_large_reductions(suite);
  add_large_scatters(suite);
  add_large_products(suite);
}

}  // namespace tenon::conform
