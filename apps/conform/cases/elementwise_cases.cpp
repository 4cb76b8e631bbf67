// Elementwise ops and casts.
#include <cmath>

#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

using tn::Value;

enum class Takes { floats, positives, finite, numbers, all };

struct UnaryOp {
  const char* name;
  Value (*apply)(Value);
  Takes takes = Takes::floats;
};

struct BinaryOp {
  const char* name;
  Value (*apply)(Value, Value);
  Takes takes = Takes::all;
};

constexpr std::array<UnaryOp, 24> unary_ops{{
    {"abs", tn::abs, Takes::numbers},
    {"neg", tn::neg, Takes::numbers},
    {"sign", tn::sign, Takes::numbers},
    {"floor", tn::floor},
    {"ceil", tn::ceil},
    {"round", tn::round},
    {"trunc", tn::trunc},
    {"sqrt", tn::sqrt, Takes::positives},
    {"rsqrt", tn::rsqrt, Takes::positives},
    {"exp", tn::exp},
    {"log", tn::log, Takes::positives},
    {"sin", tn::sin},
    {"cos", tn::cos},
    {"tanh", tn::tanh},
    {"erf", tn::erf},
    {"sigmoid", tn::sigmoid},
    {"relu", tn::relu},
    {"leaky_relu", [](Value x) { return leaky_relu(x, 0.2); }},
    {"gelu", tn::gelu, Takes::finite},
    {"gelu_tanh", tn::gelu_tanh, Takes::finite},
    {"silu", tn::silu, Takes::finite},
    {"softplus", tn::softplus},
    {"scale", [](Value x) { return scale(x, -0.37, 1.25); }},
    {"clamp", [](Value x) { return clamp(x, -0.75, 1.5); }},
}};

constexpr std::array<BinaryOp, 13> binary_ops{{
    {"add", tn::add, Takes::numbers},
    {"sub", tn::sub, Takes::numbers},
    {"mul", tn::mul, Takes::numbers},
    {"div", tn::div, Takes::numbers},
    {"pow", tn::pow, Takes::positives},
    {"minimum", tn::minimum},
    {"maximum", tn::maximum},
    {"equal", tn::equal},
    {"not_equal", tn::not_equal},
    {"less", tn::less},
    {"less_equal", tn::less_equal},
    {"greater", tn::greater},
    {"greater_equal", tn::greater_equal},
}};

bool takes_type(Takes takes, tn_type type) {
  return tn::is_float(type) || takes == Takes::all || (takes == Takes::numbers && type != TN_BOOL);
}

// An activation such as x * sigmoid(x) has no one value at an infinity.
Data operand_data(const Sketch& s, Takes takes, tn_type type) {
  if (s.has("extreme") && takes == Takes::finite) {
    Values values = extreme_values(type);
    std::erase_if(values, [=](double x) { return std::isinf(round_to(type, x)); });
    return one_of(values);
  }
  if (s.has("extreme") || s.has("ties") || !tn::is_float(type)) return {};
  return takes == Takes::positives ? uniform(0.2, 4) : normal(2);
}

Runs lengths_and_kinds() { return sweep("n", {1, 7, 64, 1031}) + Runs{"n=900 extreme"}; }

void add_unary(Suite& suite) {
  suite.family("unary");
  for (const UnaryOp& op : unary_ops) {
    for (const tn_type type : plain_types) {
      if (!takes_type(op.takes, type)) continue;
      suite.add(label({op.name, type_text(type)}), lengths_and_kinds() + Runs{"n=33 strided"},
                [=](Sketch& s) {
                  const Data data = operand_data(s, op.takes, type);
                  s.output(op.apply(s.input(type, {s.symbol("n")}, data)));
                });
    }
  }
  for (const Layout layout : view_layouts) {
    for (const tn_type type : float_types) {
      suite.add(label({"silu", type_text(type), layout_name(layout)}), sweep("n", {1, 5, 70}),
                [=](Sketch& s) {
                  s.output(silu(s.input(layout, type, {s.symbol("n"), 3, 37})));
                });
    }
  }
}

void add_binary(Suite& suite) {
  suite.family("binary");
  for (const BinaryOp& op : binary_ops) {
    for (const tn_type type : plain_types) {
      if (!takes_type(op.takes, type)) continue;
      suite.add(label({op.name, type_text(type)}), lengths_and_kinds() + Runs{"n=200 ties"},
                [=](Sketch& s) {
                  const Data data = operand_data(s, op.takes, type);
                  const Value a = s.input(type, {s.symbol("n")}, data);
                  s.output(op.apply(a, s.input(type, {s.symbol("n")}, data)));
                });
    }
  }
  for (const tn_type type : plain_types) {
    suite.add(label({"where", type_text(type)}), lengths_and_kinds(), [=](Sketch& s) {
      const Value condition = s.input(TN_BOOL, {s.symbol("n"), 1});
      const Value a = s.input(type, {s.symbol("n"), 3});
      s.output(where(condition, a, s.input(type, {3})));
    });
  }
  for (size_t i = 0; i < float_types.size(); ++i) {
    const tn_type first = float_types[i];
    const tn_type second = float_types[(i + 1) % float_types.size()];
    suite.add(label({"mixed", type_text(first), type_text(second)}), sweep("n", {1, 9, 500}),
              [=](Sketch& s) {
                const Value a = s.input(first, {s.symbol("n"), 4});
                const Value b = s.constant(second, {4});
                for (const Value y : {a + b, b * a, a < b, where(a > b, a, b)}) s.output(y);
              });
  }
}

void add_broadcasts(Suite& suite) {
  suite.family("broadcast");
  const std::vector<std::array<tn::Shape, 2>> pairs{
      {{{}, {}}},
      {{{any_n, 5}, {}}},
      {{{1}, {any_n, 8}}},
      {{{any_n, 64}, {64}}},
      {{{any_n, 67}, {67}}},
      {{{any_n, 128}, {any_n, 1}}},
      {{{any_n, 1}, {1, 33}}},
      {{{3, any_n}, {any_n}}},
      {{{any_n, 1}, {1, any_n}}},
      {{{2, 1, any_n, 3}, {5, 1, 3}}},
      {{{any_n, 6, 5, 5}, {6, 1, 1}}},
      {{{2, 1, 3, 1, any_n}, {4, 1, 2, 1}}},
      {{{2, 1, 2, 1, any_n, 1, 2, 3}, {1, 3, 1, 2, 1, 2, 1, 3}}},
      {{{0, any_n}, {1}}},
      {{{any_n, 0, 3}, {1, 3}}},
  };
  const Runs runs = sweep("n", {1, 4, 37}) + Runs{"n=6 strided", "n=6 offset"};
  for (const auto& pair : pairs) {
    for (const tn_type type : {TN_F32, TN_F16, TN_I32}) {
      suite.add(label({"sub", type_text(type), shape_text(pair[0]), shape_text(pair[1])}), runs,
                [=](Sketch& s) {
                  const Value a = s.input(type, sized(s, pair[0]));
                  s.output(a - s.input(type, sized(s, pair[1])));
                });
    }
  }
  for (const Layout first : view_layouts) {
    for (const Layout second : {Layout::plain, Layout::transposed, Layout::reversed}) {
      suite.add(label({"mul", layout_name(first), layout_name(second)}), runs, [=](Sketch& s) {
        const Value a = s.input(first, TN_F32, {s.symbol("n"), 40});
        s.output(a * s.input(second, TN_F32, {s.symbol("n"), 40}));
      });
    }
  }
  for (const tn::Shape& shape : {tn::Shape{70001, 1, 2}, {2, 66000, 1}, {1, 2, 131075}}) {
    suite.add(label({"add", shape_text(shape)}), {""}, [=](Sketch& s) {
      const Value a = s.input(TN_F32, shape);
      s.output(a + s.input(TN_F32, {shape[2]}));
    });
  }
}

void add_casts(Suite& suite) {
  suite.family("cast");
  for (const tn_type from : plain_types) {
    for (const tn_type to : plain_types) {
      suite.add(label({type_text(from), "to", type_text(to)}), lengths_and_kinds(), [=](Sketch& s) {
        const Data data = tn::is_float(from) && !s.has("extreme") ? normal(100) : Data();
        s.output(cast(s.input(from, {s.symbol("n")}, data), to));
      });
    }
  }
  for (const tn_type narrow_type : {TN_F16, TN_BF16, TN_I8}) {
    suite.add(label({"rounds through", type_text(narrow_type)}), sweep("n", {3, 400}),
              [=](Sketch& s) {
                s.output(cast(cast(s.input(TN_F32, {s.symbol("n")}), narrow_type), TN_F32));
              });
  }
  for (const tn_type type : quantized_types()) {
    const int64_t width = 2 * tn::block_size(type);
    const Runs runs = sweep("n", {4, 9, 33});
    suite.add(label({type_text(type), "input to F32"}), runs, [=](Sketch& s) {
      s.output(cast(s.input(type, {s.symbol("n"), width}), TN_F32));
    });
    suite.add(label({type_text(type), "constant to F16"}), {""}, [=](Sketch& s) {
      s.output(cast(s.constant(type, {37, width}), TN_F16));
    });
    suite.add(label({type_text(type), "views to F32"}), {""}, [=](Sketch& s) {
      const Value rows = slice(s.constant(type, {2, 20, width}), 1, 17, 2, -3);
      s.output(cast(transpose(slice(rows, 2, width / 2), 0, 2), TN_F32));
    });
    suite.add(label({"F32 to", type_text(type)}), runs, [=](Sketch& s) {
      s.output(cast(s.input(TN_F32, {s.symbol("n"), width}), type));
    });
    suite.add(label({"F16 to", type_text(type), "by importance"}), runs, [=](Sketch& s) {
      const Value x = s.input(TN_F16, {s.symbol("n"), width}, normal(0.02));
      s.output(quantize(x, type, s.input(TN_F32, {width}, uniform(0.5, 2))));
    });
  }
}

}  // namespace

void add_elementwise_cases(Suite& suite) {
  add_casts(suite);
  add_unary(suite);
  add_binary(suite);
  add_broadcasts(suite);
}

}  // namespace tenon::conform
