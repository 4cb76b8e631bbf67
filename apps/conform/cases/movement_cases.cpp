// Views, copies, and ops that make values.
#include <algorithm>

#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

struct Move {
  const char* name;
  tn::Shape shape;
  tn::Value (*apply)(tn::Value x);
};

tn::Value backwards(tn::Value x, int32_t axis, int64_t step = -1) {
  return slice(x, axis, tn::to_end, tn::to_end, step);
}

// One of each op, which every type and layout goes through.
std::vector<Move> basic_moves() {
  using tn::Value;
  return {
      {"contiguous", {any_n, 19}, [](Value x) { return contiguous(x); }},
      {"transpose", {any_n, 70}, [](Value x) { return transpose(x); }},
      {"reshape",
       {any_n, 4, 6},
       [](Value x) {
         return reshape(x, {-1, 3, 4});
       }},
      {"slice", {any_n, 23}, [](Value x) { return slice(x, 1, 20, 1, -3); }},
      {"concat",
       {any_n, 6},
       [](Value x) {
         return tn::concat({x, slice(x, 1, 2), x}, 1);
       }},
      {"pad",
       {any_n, 5},
       [](Value x) {
         return pad(x, {1, 2}, {0, 4}, 1);
       }},
      {"repeat",
       {any_n, 3},
       [](Value x) {
         return repeat(x, {2, 5});
       }},
  };
}

std::vector<Move> shaped_moves() {
  using tn::Value;
  return {
      {"identity", {}, [](Value x) { return x; }},
      {"identity", {any_n, 3}, [](Value x) { return x; }},
      {"reshape to rank 0", {1, 1}, [](Value x) { return reshape(x, {}); }},
      {"reshape from rank 0",
       {},
       [](Value x) {
         return reshape(x, {1, 1, 1});
       }},
      {"reshape of empty",
       {0, 6},
       [](Value x) {
         return reshape(x, {2, 0, 3});
       }},
      {"reshape of transpose", {any_n, 6}, [](Value x) { return reshape(transpose(x), {-1}); }},
      {"reshape across axes",
       {6, 10},
       [](Value x) {
         return reshape(transpose(x), {4, 15});
       }},
      {"views in a chain",
       {6, 10, any_n},
       [](Value x) {
         const Value mixed = reshape(transpose(x, 0, 1), {4, 15, x.dim(2)});
         return backwards(reshape(transpose(slice(mixed, 1, 1, 13, 2), 0, 1), {3, 8, -1}), 1, -3);
       }},
      {"permute heads",
       {any_n, 4, 64},
       [](Value x) {
         return permute(x, {1, 0, 2});
       }},
      {"permute channels",
       {any_n, 35, 6, 7},
       [](Value x) {
         return permute(x, {0, 2, 3, 1});
       }},
      {"permute",
       {2, 3, any_n, 4, 5},
       [](Value x) {
         return permute(x, {4, 2, 0, 3, 1});
       }},
      {"permute",
       {2, 3, 1, 2, any_n, 2, 3, 2},
       [](Value x) {
         return permute(x, {7, 0, 5, 2, 6, 4, 1, 3});
       }},
      {"transpose", {256, 192}, [](Value x) { return transpose(x); }},
      {"transpose", {3, 129, any_n}, [](Value x) { return transpose(x); }},
      {"transpose", {70000, 2}, [](Value x) { return transpose(x); }},
      {"transpose", {66000, 2, 2}, [](Value x) { return transpose(x); }},
      {"transpose", {any_n, 0}, [](Value x) { return transpose(x); }},
      {"slice from the end", {any_n, 40}, [](Value x) { return slice(x, 1, -9, -1); }},
      {"slice past the end", {any_n, 8}, [](Value x) { return slice(x, 1, 3, 100, 2); }},
      {"slice of nothing", {any_n, 8}, [](Value x) { return slice(x, 1, 5, 2); }},
      {"slice of the last row", {any_n, 32}, [](Value x) { return slice(x, 0, -1); }},
      {"slice backwards", {any_n, 16}, [](Value x) { return backwards(x, 0); }},
      {"slice backwards twice", {any_n, 16}, [](Value x) { return backwards(backwards(x, 1), 1); }},
      {"narrow by a symbol",
       {any_n, 200},
       [](Value x) { return narrow(x, 1, x.dim(0), x.dim(0)); }},
      {"view of a diagonal", {9, 9}, [](Value x) { return view(x, {9}, {10}); }},
      {"view that overlaps",
       {50},
       [](Value x) {
         return view(x, {20, 7}, {2, 1}, 3);
       }},
      {"view backwards",
       {5, 12},
       [](Value x) {
         return view(x, {4, 3, 2}, {-12, 0, -1}, 55);
       }},
      {"view of transpose",
       {7, 12},
       [](Value x) {
         return view(transpose(x), {6, 5}, {11, 3}, 4);
       }},
      {"view at a symbol", {any_n, 8}, [](Value x) { return view(x, {4}, {1}, x.dim(0)); }},
      {"broadcast",
       {},
       [](Value x) {
         return broadcast(x, {5, 7});
       }},
      {"broadcast",
       {any_n, 1},
       [](Value x) {
         return broadcast(x, {2, x.dim(0), 36});
       }},
      {"broadcast to empty",
       {1, 3},
       [](Value x) {
         return broadcast(x, {0, 3});
       }},
      {"concat of one", {any_n, 4}, [](Value x) { return tn::concat({x}, 0); }},
      {"concat on a symbol",
       {any_n, 12},
       [](Value x) {
         return tn::concat({x, backwards(x, 1)}, 0);
       }},
      {"concat with empty",
       {any_n, 7},
       [](Value x) {
         return tn::concat({slice(x, 1, 0, 0), x, slice(x, 1, 7)}, -1);
       }},
      {"concat of many",
       {any_n, 40, 2},
       [](Value x) {
         std::vector<Value> parts(40);
         for (int i = 0; i < 40; ++i) parts[i] = narrow(x, 1, i * 7 % 40, 1);
         return tn::concat(parts, 1);
       }},
      {"concat of concats",
       {any_n, 4},
       [](Value x) {
         return tn::concat({tn::concat({x, x}, 0), repeat(x, {2, 1})}, 1);
       }},
      {"pad by nothing",
       {any_n, 4},
       [](Value x) {
         return pad(x, {0, 0}, {0, 0});
       }},
      {"pad of empty",
       {0, 3},
       [](Value x) {
         return pad(x, {1, 0}, {2, 1}, -3);
       }},
      {"pad of image",
       {any_n, 2, 6, 5},
       [](Value x) {
         return pad(x, {0, 0, 3, 1}, {0, 1, 0, 2});
       }},
      {"pad by a thin frame",
       {1030, 1021},
       [](Value x) {
         return pad(x, {0, 3}, {2, 1}, 7);
       }},
      {"slice of pad",
       {any_n, 5},
       [](Value x) {
         return backwards(pad(x, {0, 3}, {2, 3}, 9), 1, -2);
       }},
      {"repeat",
       {2, 1, 3, any_n},
       [](Value x) {
         return repeat(x, {3, 4, 1, 2});
       }},
      {"repeat no times",
       {any_n, 3},
       [](Value x) {
         return repeat(x, {1, 0});
       }},
  };
}

void add_move(Suite& suite, const Move& move, tn_type type, Layout layout) {
  const bool symbolic = std::find(move.shape.begin(), move.shape.end(), any_n) != move.shape.end();
  const Runs runs = symbolic ? sweep("n", {1, 3, 33, 100}) + Runs{"n=5 strided"} : Runs{""};
  suite.add(label({move.name, type_text(type), shape_text(move.shape), layout_name(layout)}), runs,
            [=](Sketch& s) { s.output(move.apply(s.input(layout, type, sized(s, move.shape)))); });
}

void add_makers(Suite& suite) {
  for (const tn_type type : plain_types) {
    suite.add(label({"fill", type_text(type)}), sweep("n", {1, 6, 1000}), [=](Sketch& s) {
      s.output(s.graph().fill(type, {s.symbol("n"), 3}, tn::is_float(type) ? -0.3 : 7));
    });
    if (type == TN_BOOL) continue;
    suite.add(label({"arange", type_text(type)}), sweep("n", {1, 6, 40}), [=](Sketch& s) {
      const bool real = tn::is_float(type);
      s.output(s.graph().arange(type, s.symbol("n"), real ? -2.5 : 120, real ? 0.3 : -3));
    });
    suite.add(label({"constant", type_text(type)}), {""}, [=](Sketch& s) {
      s.output(transpose(s.constant(type, {33, 48})));
    });
  }
  suite.add("fill of rank 0 and of empty", {""}, [](Sketch& s) {
    s.output(s.graph().fill(TN_F32, {}, 2.5));
    s.output(s.graph().fill(TN_F32, {4, 0}, 1));
    s.output(s.graph().arange(TN_I32, 0));
  });
  suite.add("arange beyond F32's whole numbers", sweep("n", {2, 70000}), [](Sketch& s) {
    s.output(s.graph().arange(TN_I32, s.symbol("n"), 16777217, 3));
    s.output(s.graph().arange(TN_I64, s.symbol("n"), -0x1p40, 1000003));
  });
  suite.add("one value as two outputs", sweep("n", {1, 50}), [](Sketch& s) {
    const tn::Value y = -s.input(TN_F32, {s.symbol("n"), 4});
    for (const tn::Value same : {y, y, reshape(y, {-1}), transpose(y)}) s.output(same);
  });
}

}  // namespace

void add_movement_cases(Suite& suite) {
  suite.family("view");
  for (const Move& move : basic_moves()) {
    for (const tn_type type : {TN_F32, TN_BF16, TN_U8, TN_I64, TN_BOOL}) {
      add_move(suite, move, type, Layout::plain);
    }
    for (const Layout layout : view_layouts) add_move(suite, move, TN_F16, layout);
  }
  for (const Move& move : shaped_moves()) add_move(suite, move, TN_F32, Layout::plain);
  add_makers(suite);
}

}  // namespace tenon::conform
