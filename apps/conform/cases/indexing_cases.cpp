// Gathers, scatters and writes to state, with indices in and out of range.
#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

// A good run follows the stray ones: the error must not outlast its run.
Runs index_runs(tn_type index_type) {
  const int64_t far = index_type == TN_I64 ? int64_t{1} << 32 : INT32_MAX;
  return sweep("n", {1, 4}) + Runs{"n=5"} * sweep("stray", {0, -1, far}) + Runs{"n=19"};
}

tn_type index_type_for(tn_type type) { return type % 2 == 0 ? TN_I64 : TN_I32; }

void add_gathers(Suite& suite) {
  for (const tn_type type : weight_types()) {
    const int64_t width = tn::is_float(type) ? 72 : 3 * tn::block_size(type);
    for (const bool constant : {true, false}) {
      const tn_type index_type = constant ? TN_I32 : TN_I64;
      suite.add(label({"gather", type_text(type), constant ? "constant" : "input"}),
                index_runs(index_type), [=](Sketch& s) {
                  const tn::Value table =
                      constant ? s.constant(type, {45, width}) : s.input(type, {45, width});
                  s.output(gather(table, s.input(index_type, {s.symbol("n")}, s.indices(45))));
                });
    }
  }
  for (const tn_type type : plain_types) {
    const int32_t axis = type % 3;
    const tn_type index_type = index_type_for(type);
    suite.add(
        label({"gather", type_text(type), named("axis", axis)}), index_runs(index_type),
        [=](Sketch& s) {
          const tn::Value table = s.input(type, {7, 7, 7});
          s.output(gather(table, s.input(index_type, {2, s.symbol("n")}, s.indices(7)), axis));
        });
    suite.add(label({"gather_along", type_text(type), named("axis", axis)}), index_runs(index_type),
              [=](Sketch& s) {
                const tn::Value x = s.input(type, {6, 6, 6});
                tn::Shape shape{6, 6, 6};
                shape[axis] = s.symbol("n");
                if (type % 2 == 0) shape[(axis + 1) % 3] = 1;
                s.output(gather_along(x, s.input(index_type, shape, s.indices(6)), axis));
              });
  }
  for (const Layout layout : view_layouts) {
    suite.add(label({"gather", layout_name(layout)}), sweep("n", {1, 30}), [=](Sketch& s) {
      const tn::Value table = s.input(layout, TN_F32, {11, 20});
      s.output(gather(table, s.input(layout, TN_I32, {s.symbol("n"), 2}, s.indices(11))));
    });
  }
  suite.add("gather by one index, by none and by 70000", {""}, [](Sketch& s) {
    const tn::Value table = s.input(TN_F32, {70000, 2});
    for (const tn::Shape& shape : {tn::Shape{}, {0}, {70000}}) {
      s.output(gather(table, s.input(TN_I32, shape, s.indices(70000))));
    }
  });
  suite.add("gather from a symbolic axis", {"n=1", "n=40", "n=7 stray=0"}, [](Sketch& s) {
    const tn::Value table = s.input(TN_F32, {s.symbol("n"), 8});
    s.output(gather(table, s.input(TN_I32, {5}, s.indices(s.number("n")))));
  });
  suite.add("gather by gathered indices", index_runs(TN_I32), [](Sketch& s) {
    const tn::Value map = s.constant(TN_I32, {9}, whole(0, 20));
    const tn::Value rows = gather(map, s.input(TN_I32, {s.symbol("n")}, s.indices(9)));
    s.output(sum(gather(s.constant(TN_F16, {21, 40}), rows), 1));
  });
}

void add_scatters(Suite& suite) {
  for (const tn_type type : plain_types) {
    for (const bool accumulate : {false, true}) {
      // Sums in 16 bits may round after each term or once, and BOOL has none.
      if (accumulate && (type == TN_BOOL || type == TN_F16 || type == TN_BF16)) continue;
      const int32_t axis = (type + (accumulate ? 1 : 0)) % 3;
      const tn_type index_type = index_type_for(type);
      suite.add(label({accumulate ? "scatter adding" : "scatter", type_text(type)}),
                index_runs(index_type), [=](Sketch& s) {
                  const tn::Value base = s.input(type, {5, 5, 5});
                  tn::Shape shape{5, 5, 5};
                  shape[axis] = s.symbol("n");
                  const tn::Value updates = s.input(type, shape);
                  if (type % 2 == 0) shape[(axis + 1) % 3] = 1;
                  const tn::Value indices = s.input(index_type, shape, s.indices(5));
                  s.output(scatter(base, indices, updates, axis, accumulate));
                });
    }
  }
  for (const Layout layout : view_layouts) {
    suite.add(label({"scatter adding rows", layout_name(layout)}), sweep("n", {1, 9, 300}),
              [=](Sketch& s) {
                const tn::Value base = s.input(layout, TN_F32, {12, 70});
                const tn::Value indices = s.input(TN_I32, {s.symbol("n"), 1}, s.indices(12));
                const tn::Value updates = s.input(layout, TN_F32, {s.symbol("n"), 70});
                s.output(scatter(base, indices, updates, 0, true));
              });
  }
  suite.add("scatter of nothing", {""}, [](Sketch& s) {
    const tn::Value base = s.input(TN_F32, {4, 3});
    s.output(scatter(base, s.input(TN_I32, {0, 3}), s.input(TN_F32, {0, 3}), 0));
  });
}

tn::Value fresh_rows(Sketch& s, int64_t size, tn_type type = TN_I32) {
  return s.input(type, {s.symbol("n")}, s.indices(size, distinct(size)));
}

void add_writes(Suite& suite) {
  for (const tn_type type : plain_types) {
    const tn_type from = tn::is_float(type) ? TN_F32 : type;
    const tn_type index_type = index_type_for(type);
    suite.add(label({"write_rows", type_text(type)}), index_runs(index_type), [=](Sketch& s) {
      const tn::Value state = s.state(type, {30, 2, 12});
      const tn::Value indices = fresh_rows(s, 30, index_type);
      write_rows(state, indices, s.input(from, {s.symbol("n"), 2, 12}));
    });
    suite.add(label({"assign", type_text(type)}), {"", "strided"}, [=](Sketch& s) {
      const tn::Value state = s.state(type, {9, 13});
      s.output(assign(state, s.input(from, {13})));
    });
  }
  for (const Layout layout : view_layouts) {
    suite.add(label({"write_rows", layout_name(layout)}), sweep("n", {1, 25}), [=](Sketch& s) {
      const tn::Value state = s.state(TN_F16, {25, 7});
      const tn::Value indices = fresh_rows(s, 25);
      s.output(write_rows(state, indices, s.input(layout, TN_F32, {s.symbol("n"), 7})));
    });
    suite.add(label({"assign_view", layout_name(layout)}), sweep("n", {1, 4, 9}), [=](Sketch& s) {
      const tn::Value state = s.state(TN_F32, {12, 20});
      assign_view(state, s.input(layout, TN_F32, {s.symbol("n"), 6}), {20, 3}, s.symbol("n"));
    });
  }
}

// Graphs in which a write in place could overtake a read of the version before it.
void add_hazards(Suite& suite) {
  const Runs plans{"", "unfused"};
  const Runs runs = sweep("n", {1, 16}) * plans;
  suite.add("running sum", runs, [](Sketch& s) {
    const tn::Value x = s.input(TN_F32, {s.symbol("n"), 300});
    const tn::Value total = s.state(TN_F32, {300});
    assign(total, total + sum(x * x, 0));
  });
  suite.add("read before and after write_rows", runs, [](Sketch& s) {
    const tn::Value state = s.state(TN_F32, {40, 64});
    const tn::Value before = state * 2;
    const tn::Value indices = fresh_rows(s, 40);
    const tn::Value after = write_rows(state, indices, s.input(TN_F32, {s.symbol("n"), 64}));
    s.output(after - before);
    s.output(sum(after, 0));
  });
  suite.add("copy outlives assign", plans, [](Sketch& s) {
    const tn::Value state = s.state(TN_F32, {500});
    const tn::Value old = contiguous(state);
    const tn::Value now = assign(state, s.input(TN_F32, {500}));
    s.output(old);
    s.output(now + old);
  });
  suite.add("assign its own transpose", plans, [](Sketch& s) {
    const tn::Value state = s.state(TN_F32, {200, 200});
    assign(state, transpose(state));
  });
  suite.add("assign its own first row, scaled", plans, [](Sketch& s) {
    const tn::Value state = s.state(TN_F32, {300, 100});
    assign(state, state + slice(state, 0, 0, 1) * 3);
  });
  suite.add("shift within itself", plans, [](Sketch& s) {
    const tn::Value state = s.state(TN_F16, {30000});
    assign_view(state, slice(state, 0, 0, -1), {1}, 1);
  });
  suite.add("write_rows of its own rows", runs, [](Sketch& s) {
    const tn::Value state = s.state(TN_F32, {16, 512});
    const tn::Value rows = gather(state, fresh_rows(s, 16));
    write_rows(state, fresh_rows(s, 16), rows);
  });
  suite.add("swap two states", plans, [](Sketch& s) {
    const tn::Value a = s.state(TN_I32, {1000});
    const tn::Value b = s.state(TN_I32, {1000});
    const tn::Value old = contiguous(a);
    assign(a, b);
    assign(b, old);
  });
  suite.add("two writes in turn", runs, [](Sketch& s) {
    tn::Value state = s.state(TN_F32, {20, 10});
    for (int turn = 0; turn < 2; ++turn) {
      const tn::Value indices = fresh_rows(s, 20);
      state = write_rows(state, indices, s.input(TN_F32, {s.symbol("n"), 10}));
      s.output(state);
    }
  });
  suite.add("recurrence through a matmul", plans, [](Sketch& s) {
    tn::Value state = s.state(TN_F32, {3, 256});
    const tn::Value weights = s.constant(TN_F32, {256, 256}, weight_data(256));
    for (int step = 0; step < 2; ++step) state = assign(state, tanh(linear(state, weights)));
  });
  suite.add("counter that picks the row", plans, [](Sketch& s) {
    const tn::Value counter = s.state(TN_I32, {1}, whole(0, 8));
    const tn::Value log = s.state(TN_F32, {10, 6});
    write_rows(log, counter, s.input(TN_F32, {1, 6}));
    s.output(assign(counter, counter + 1));
  });
}

}  // namespace

void add_indexing_cases(Suite& suite) {
  suite.family("index");
  add_gathers(suite);
  add_scatters(suite);
  suite.family("state");
  add_writes(suite);
  add_hazards(suite);
}

}  // namespace tenon::conform
