// Attention and RoPE.
#include <algorithm>
#include <cmath>

#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

struct Heads {
  int64_t size;
  int64_t ratio;  // of heads to key heads
  int64_t key_heads;
  tn_type cache;
};

std::string heads_text(const Heads& heads) {
  return label({type_text(heads.cache), named("size", heads.size),
                named("heads", heads.ratio * heads.key_heads), named("of", heads.key_heads)});
}

// "sharp" makes a few keys take all the weight, as trained heads do.
Data query_data(const Sketch& s, tn_type cache) {
  return s.has("sharp") ? normal(cache == TN_F32 ? 6 : cache == TN_F16 ? 4 : 1.2) : Data();
}

// A model's step: `n` queries at the end of the first `length` keys of a cache. The rest of the
// cache holds NaN, as memory that was never written may.
void add_step(Suite& suite, const Heads& heads, int64_t queries, int64_t keys, const Runs& runs,
              const tn::AttentionOptions& options = {.causal = true}, const char* detail = "") {
  suite.add(
      label({"cache", heads_text(heads), named("keys", keys),
             queries == any_n ? "" : named("queries", queries), detail}),
      runs, [=](Sketch& s) {
        const int64_t length = s.number("length");
        const Data written = [=](Random& random, int64_t count) {
          const int64_t used = std::clamp<int64_t>(length, 0, keys);
          Values values = normal()(random, count / keys * used);
          values.resize(count, NAN);
          return values;
        };
        const tn::Shape shape = sized(s, {queries, heads.ratio * heads.key_heads, heads.size});
        const tn::Value q = s.input(TN_F32, shape, query_data(s, heads.cache));
        const tn::Value k = s.state(heads.cache, {keys, heads.key_heads, heads.size}, written);
        const tn::Value v = s.state(heads.cache, {keys, heads.key_heads, heads.size}, written);
        tn::AttentionOptions own = options;
        own.lengths = s.input(TN_I32, {1}, exactly({static_cast<double>(length)}));
        s.output(attention(q, k, v, own));
      });
}

void add_steps(Suite& suite) {
  const Runs steps{"n=1 length=1",   "n=1 length=33",       "n=1 length=256 sharp",
                   "n=2 length=2",   "n=5 length=131",      "n=16 length=80",
                   "n=17 length=17", "n=70 length=99 sharp"};
  int64_t turn = 0;
  for (const int64_t size : {32, 64, 80, 96, 128, 256}) {
    for (const tn_type cache : float_types) {
      const int64_t ratio = 1 + turn++ * 3 % (size == 256 ? 4 : 8);
      add_step(suite, {size, ratio, ratio > 3 ? 1 : 2, cache}, any_n, 256, steps);
    }
  }
  for (const Heads& heads : {Heads{64, 4, 2, TN_F16},
                             {128, 4, 1, TN_F16},
                             {128, 8, 1, TN_BF16},
                             {64, 3, 1, TN_F32},
                             {256, 1, 1, TN_F16}}) {
    add_step(suite, heads, 1, 2100, sweep("length", {0, 1, 65, 1025, -1, 2101, 2100}));
  }
  const Runs prompts{"n=130 length=130", "n=300 length=300", "n=129 length=420", "n=9 length=4"};
  for (const Heads& heads : {Heads{64, 2, 1, TN_F16}, {128, 1, 1, TN_F16}, {32, 1, 2, TN_F32}}) {
    add_step(suite, heads, any_n, 420, prompts);
  }
  // Enough queries and heads to fill a large GPU without splitting the keys.
  const Runs crowded{"n=150 length=150", "n=131 length=200 sharp"};
  for (const Heads& heads : {Heads{32, 1, 16, TN_F16},
                             {64, 7, 3, TN_BF16},
                             {80, 3, 7, TN_F16},
                             {128, 4, 5, TN_F16},
                             {256, 2, 9, TN_F16}}) {
    add_step(suite, heads, any_n, 200, crowded);
  }
  add_step(suite, {32, 4, 5, TN_F16}, any_n, 200, crowded,
           {.causal = true, .soft_cap = 2, .window = 70}, "window");
  add_step(suite, {64, 4, 1, TN_F16}, any_n, 5000, {"n=1 length=5000", "n=4 length=4097"});
  for (const int64_t size : {1, 8, 20, 48, 112, 192}) {
    add_step(suite, {size, 2, 1, size % 16 == 0 ? TN_F16 : TN_F32}, any_n, 256, steps);
  }
  for (const tn_type cache : {TN_F32, TN_F16}) {
    const Heads heads{64, 2, 2, cache};
    add_step(suite, heads, any_n, 256, steps, {}, "not causal");
    add_step(suite, heads, any_n, 256, steps, {.causal = true, .window = 24}, "window");
    add_step(suite, heads, any_n, 256, steps, {.window = 3}, "window, not causal");
    add_step(suite, heads, any_n, 256, steps, {.causal = true, .scale = 0.1, .soft_cap = 1.5},
             "soft cap");
  }
}

void add_batches(Suite& suite) {
  const Runs runs{"n=1 keys=1", "n=1 keys=200", "n=7 keys=45", "n=40 keys=40", "n=66 keys=130"};
  const auto operands = [](Sketch& s, tn_type type, Layout layout = Layout::plain) {
    return std::array{s.input(layout, type, {2, s.symbol("n"), 4, 32}),
                      s.input(layout, type, {2, s.symbol("keys"), 2, 32}),
                      s.input(layout, type, {2, s.symbol("keys"), 2, 32})};
  };
  for (const tn_type type : float_types) {
    suite.add(label({"batch", type_text(type)}), runs + Runs{"n=3 keys=9 strided"}, [=](Sketch& s) {
      const auto x = operands(s, type);
      s.output(attention(x[0], x[1], x[2]));
    });
    suite.add(label({"batch", type_text(type), "with lengths"}), runs, [=](Sketch& s) {
      const auto x = operands(s, type);
      const tn::Value lengths = s.input(TN_I32, {2}, whole(0, s.number("keys")));
      s.output(attention(x[0], x[1], x[2], {.causal = true, .lengths = lengths}));
    });
    suite.add(label({"batch", type_text(type), "with a full mask"}), runs, [=](Sketch& s) {
      const auto x = operands(s, type);
      const tn::Value mask = s.input(type, {2, 4, s.symbol("n"), s.symbol("keys")},
                                     sprinkled(normal(), {-HUGE_VAL}, 3));
      s.output(attention(x[0], x[1], x[2], {.mask = mask, .soft_cap = 3}));
    });
  }
  for (const tn_type type : {TN_F32, TN_F16}) {
    suite.add(label({"batch", type_text(type), "with a mask on keys"}), runs, [=](Sketch& s) {
      const auto x = operands(s, type);
      const tn::Value mask = s.input(TN_F32, {2, 1, 1, s.symbol("keys")}, one_of({0, -HUGE_VAL}));
      s.output(attention(x[0], x[1], x[2], {.causal = true, .mask = mask}));
    });
    suite.add(label({"batch", type_text(type), "with a mask on queries"}), runs, [=](Sketch& s) {
      const auto x = operands(s, type);
      const tn::Value mask = s.input(TN_F16, {s.symbol("n"), 1}, one_of({0, 0, -HUGE_VAL}));
      s.output(attention(x[0], x[1], x[2], {.mask = mask}));
    });
  }
  for (const Layout layout : view_layouts) {
    suite.add(label({"batch", layout_name(layout)}), runs, [=](Sketch& s) {
      const auto x = operands(s, layout == Layout::stepped ? TN_F32 : TN_F16, layout);
      s.output(attention(x[0], x[1], x[2], {.causal = true}));
    });
  }
  suite.add("batch of many, with a mask", {""}, [](Sketch& s) {
    const tn::Value q = s.input(TN_F32, {6, 70, 4, 32});
    const tn::Value k = s.input(TN_F16, {6, 90, 4, 32});
    const tn::Value v = s.input(TN_F16, {6, 90, 4, 32});
    s.output(attention(
        q, k, v, {.mask = s.input(TN_F32, {6, 1, 70, 90}, sprinkled(normal(), {-HUGE_VAL}, 3))}));
  });
  suite.add("heads before tokens", sweep("n", {1, 9, 70}), [](Sketch& s) {
    const tn::Value all = transpose(s.input(TN_F16, {3, 2, s.symbol("n"), 64}), 1, 2);
    s.output(attention(narrow(all, 0, 0, 1), narrow(all, 0, 1, 1), narrow(all, 0, 2, 1)));
  });
  for (const auto& sizes : {std::array{1, 0, 5}, {1, 3, 0}, {66000, 1, 2}, {1, 1, 70000}}) {
    suite.add(
        label({named("batch", sizes[0]), named("queries", sizes[1]), named("keys", sizes[2])}),
        {""}, [=](Sketch& s) {
          const tn::Value k = s.input(TN_F32, {sizes[0], sizes[2], 1, 4});
          s.output(attention(s.input(TN_F32, {sizes[0], sizes[1], 1, 4}), k, k));
        });
  }
}

void add_ropes(Suite& suite) {
  suite.family("rope");
  const Runs runs{"n=1 first=0", "n=1 first=77", "n=9 first=3", "n=70 first=0", "n=4 first=100000"};
  const auto add = [&](const char* detail, tn_type type, Layout layout, int64_t size,
                       tn::RopeOptions options, bool factors = false) {
    for (const bool halves : {false, true}) {
      options.halves = halves;
      suite.add(label({halves ? "halves" : "neighbours", type_text(type), named("size", size),
                       layout_name(layout), detail}),
                runs, [=](Sketch& s) {
                  tn::RopeOptions own = options;
                  if (factors) own.factors = s.constant(TN_F32, {size / 2}, uniform(1, 8));
                  const tn::Value x = s.input(layout, type, {s.symbol("n"), 3, size});
                  const Data positions = counting(s.number("first"));
                  s.output(rope(x, s.input(TN_I32, {s.symbol("n")}, positions), own));
                });
    }
  };
  for (const tn_type type : float_types) add("", type, Layout::plain, 64, {});
  for (const int64_t size : {2, 80, 256}) add("", TN_F32, Layout::plain, size, {.base = 1e6});
  for (const Layout layout : view_layouts) add("", TN_F32, layout, 32, {});
  add("partial", TN_F32, Layout::plain, 96, {.rotated = 24});
  add("partial", TN_F16, Layout::plain, 33, {.rotated = 10});
  add("scaled", TN_F32, Layout::plain, 128, {.scale = 0.25});
  add("with factors", TN_F32, Layout::plain, 128, {.base = 500000}, true);
  for (const tn::Shape& shape : {tn::Shape{2, any_n}, {any_n}, {2, 1}, {}}) {
    suite.add(label({"batch at positions", shape_text(shape)}), sweep("n", {1, 12}),
              [=](Sketch& s) {
                const tn::Value x = s.input(TN_F32, {2, s.symbol("n"), 2, 16});
                s.output(rope(x, s.input(TN_I32, sized(s, shape), whole(-20, 50))));
              });
  }
}

}  // namespace

void add_attention_cases(Suite& suite) {
  suite.family("attention");
  add_steps(suite);
  add_batches(suite);
  add_ropes(suite);
}

}  // namespace tenon::conform
