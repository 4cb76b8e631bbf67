// Reductions, scans, sorts and norms, over rows that are short, long and huge.
#include <cmath>

#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

// What an op does with its elements, which decides the types and the data that suit it.
enum class Use { adds, averages, orders, normalizes, exponentiates };

struct Reduction {
  const char* name;
  tn::Value (*apply)(tn::Value x, tn::Axes axes, bool keep);
  Use use;
};

struct RowOp {
  const char* name;
  tn::Value (*apply)(tn::Value x, int32_t axis);
  Use use;
};

constexpr std::array<Reduction, 6> reductions{{{"sum", tn::sum, Use::adds},
                                               {"mean", tn::mean, Use::averages},
                                               {"max", tn::max, Use::orders},
                                               {"min", tn::min, Use::orders},
                                               {"argmax", tn::argmax, Use::orders},
                                               {"argmin", tn::argmin, Use::orders}}};

constexpr std::array<RowOp, 3> scans_and_sorts{{
    {"cumsum", tn::cumsum, Use::adds},
    {"argsort", [](tn::Value x, int32_t axis) { return argsort(x, axis); }, Use::orders},
    {"argsort descending", [](tn::Value x, int32_t axis) { return argsort(x, axis, true); },
     Use::orders},
}};

constexpr std::array<RowOp, 5> norms{{
    {"softmax", tn::softmax, Use::exponentiates},
    {"log_softmax", tn::log_softmax, Use::exponentiates},
    {"rms_norm", [](tn::Value x, int32_t axis) { return rms_norm(x, axis, 1e-5); },
     Use::normalizes},
    {"layer_norm", [](tn::Value x, int32_t axis) { return layer_norm(x, axis, 1e-3); },
     Use::normalizes},
    {"l2_norm", [](tn::Value x, int32_t axis) { return l2_norm(x, axis, 0.01); }, Use::normalizes},
}};

Runs kinds_of_data(Use use) {
  switch (use) {
    case Use::orders:
      return {"ties", "nan", "negative"};
    case Use::normalizes:
      return {"tiny", "shifted"};
    case Use::exponentiates:
      return {"huge", "masked", "negative"};
    default:
      return {"ties", "shifted"};
  }
}

Data row_data(const Sketch& s, tn_type type) {
  if (!tn::is_float(type)) return s.has("negative") && type == TN_I8 ? whole(-99, -9) : Data();
  if (s.has("negative")) return normal(2, -200);
  if (s.has("shifted")) return normal(1, 20);
  if (s.has("tiny")) return normal(1e-3);
  if (s.has("huge")) return normal(3, 3000);
  if (s.has("masked")) return sprinkled(normal(), {-HUGE_VAL}, 3);
  return {};
}

struct RowShape {
  tn::Shape shape;
  std::vector<int32_t> axes;
  Sizes counts;  // of "n"
};

// Rows along one axis: the last, which is contiguous, and others, which are not.
std::vector<RowShape> single_axis_shapes() {
  return {{{5, any_n}, {1}, {1, 2, 31, 32, 33, 257, 1000}},
          {{any_n, 6}, {1}, {1, 700}},
          {{any_n, 128}, {1}, {1, 3, 70}},
          {{any_n, 4096}, {1}, {1, 3}},
          {{any_n, 50021}, {1}, {1}},
          {{any_n, 36}, {0}, {1, 17, 600}},
          {{2, 45, any_n}, {1}, {1, 5, 64}},
          {{0, 7}, {1}, {1}}};
}

std::vector<RowShape> many_axis_shapes() {
  return {{{}, {}, {1}},
          {{any_n, 7, 9}, {}, {1, 6, 3000}},
          {{any_n, 5, 6, 7}, {0, 2, 3}, {1, 9}},
          {{3, any_n, 4, 5}, {1, 3}, {1, 40}},
          {{2, 3, 2, any_n, 2, 1, 3, 2}, {0, 3, 5, 6}, {1, 5}},
          {{any_n, 1, 8}, {1}, {1, 33}},
          {{70000, 2}, {1}, {1}},
          {{70000, 3}, {0}, {1}}};
}

using ApplyToRows = std::function<tn::Value(tn::Value, const std::vector<int32_t>&)>;

void add_rows(Suite& suite, const char* name, Use use, const ApplyToRows& apply,
              const RowShape& rows, tn_type type, Layout layout = Layout::plain) {
  Runs runs = sweep("n", rows.counts);
  if (layout == Layout::plain && rows.counts.size() > 2) {
    runs = runs + Runs{runs.back()} * kinds_of_data(use);
  }
  const Sizes axes(rows.axes.begin(), rows.axes.end());
  suite.add(label({name, type_text(type), shape_text(rows.shape), "over", shape_text(axes),
                   layout_name(layout)}),
            runs, [=](Sketch& s) {
              const tn::Value x = s.input(layout, type, sized(s, rows.shape), row_data(s, type));
              s.output(apply(x, rows.axes));
            });
}

// Every shape in F32, and every type and layout in one shape.
void add_row_op(Suite& suite, const char* name, Use use, const ApplyToRows& apply) {
  const std::vector<RowShape> shapes = single_axis_shapes();
  for (const RowShape& rows : shapes) add_rows(suite, name, use, apply, rows, TN_F32);
  for (const tn_type type : plain_types) {
    if (type == TN_F32 || !(tn::is_float(type) || use == Use::adds || use == Use::orders)) continue;
    add_rows(suite, name, use, apply, {{3, any_n}, {1}, {1, 40, 777}}, type);
  }
  for (const Layout layout : {Layout::transposed, Layout::reversed}) {
    add_rows(suite, name, use, apply, {{any_n, 75}, {1}, {1, 34}}, TN_F32, layout);
  }
}

void add_one_axis_op(Suite& suite, const RowOp& op) {
  add_row_op(suite, op.name, op.use,
             [=](tn::Value x, const std::vector<int32_t>& axes) { return op.apply(x, axes[0]); });
}

void add_reductions(Suite& suite) {
  suite.family("reduce");
  for (const Reduction& op : reductions) {
    const ApplyToRows apply = [=](tn::Value x, const std::vector<int32_t>& axes) {
      return op.apply(x, axes, x.rank() % 2 == 1);
    };
    add_row_op(suite, op.name, op.use, apply);
    for (const RowShape& rows : many_axis_shapes()) {
      add_rows(suite, op.name, op.use, apply, rows, TN_F32);
    }
    if (op.use == Use::orders) continue;
    add_rows(suite, op.name, op.use, apply, {{any_n, 0}, {1}, {1, 5}}, TN_F32);
    add_rows(suite, op.name, op.use, apply, {{any_n}, {0}, {1, 4097, 600000}}, TN_F16);
    for (const Layout layout : {Layout::stepped, Layout::broadcast}) {
      add_rows(suite, op.name, op.use, apply, {{any_n, 75}, {0}, {1, 34}}, TN_F32, layout);
    }
  }
}

void add_top_k(Suite& suite) {
  for (const int64_t k : {0, 1, 2, 8, 40, 64, 300}) {
    for (const int64_t width : {64, 1000, 50021}) {
      if (k > width || (k < 8 && width == 1000)) continue;
      const auto apply = [=](tn::Value x, const std::vector<int32_t>&) { return top_k(x, 1, k); };
      const Sizes counts = width > 1000 ? Sizes{1} : Sizes{1, 2, 9};
      add_rows(suite, label({"top_k", named("k", k)}).c_str(), Use::orders, apply,
               {{any_n, width}, {1}, counts}, k == 8 ? TN_F16 : TN_F32);
    }
  }
  suite.add("top_k and its values, over [0]", sweep("n", {1, 20}) * Runs{"", "ties"},
            [](Sketch& s) {
              const tn::Value x = s.input(TN_I32, {30, s.symbol("n")});
              s.output(gather_along(x, top_k(x, 0, 5), 0));
            });
}

void add_group_norms(Suite& suite) {
  const Runs runs = sweep("n", {1, 3}) + Runs{"n=2"} * kinds_of_data(Use::normalizes);
  for (const tn::Shape& shape : {tn::Shape{any_n, 12}, {any_n, 12, 33}, {any_n, 24, 17, 16}}) {
    for (const int64_t groups : {1, 3}) {
      for (const tn_type type : {TN_F32, TN_F16}) {
        const Layout layout = type == TN_F16 ? Layout::transposed : Layout::plain;
        suite.add(
            label({"group_norm", type_text(type), shape_text(shape), named("groups", groups)}),
            runs, [=](Sketch& s) {
              const tn::Value x = s.input(layout, type, sized(s, shape), row_data(s, type));
              s.output(group_norm(x, groups, 1e-3));
            });
      }
    }
  }
}

}  // namespace

void add_row_cases(Suite& suite) {
  suite.family("sort");
  for (const RowOp& op : scans_and_sorts) add_one_axis_op(suite, op);
  add_top_k(suite);
  suite.family("norm");
  for (const RowOp& op : norms) add_one_axis_op(suite, op);
  add_group_norms(suite);
  add_reductions(suite);
}

}  // namespace tenon::conform
