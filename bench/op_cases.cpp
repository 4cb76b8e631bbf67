#include "bench/op_cases.h"

namespace tenon::bench {
namespace {

using tn::Value;

struct Size {
  const char* name;
  int64_t rows, columns;  // of a matrix that is read once
  int64_t side;           // of a product's matrices, and the tokens of attention
  int64_t batch, channels, pixels;
};

// The operands of one case. A strided one is stored with two axes exchanged.
struct Operands {
  workloads::Builder& builder;
  const tn::Device& device;
  tn::Type type;
  Size size;
  bool strided;

  Value dense(tn::Dims shape) const { return builder.input(type, shape); }
  Value laid_out(tn::Shape shape, int32_t a = 0, int32_t b = 1) const {
    if (!strided) return dense(shape);
    std::swap(shape[a], shape[b]);
    return transpose(dense(shape), a, b);
  }
  Value matrix() const { return laid_out({size.rows, size.columns}); }
  Value second() const { return dense({size.rows, size.columns}); }
  Value positive() const { return builder.positive(type, {size.rows, size.columns}); }
  Value state(int64_t rows) const {
    return builder.graph().state(tn::Tensor(device, type, {rows, size.columns}));
  }
  Value square() const { return laid_out({size.side, size.side}); }
  Value image() const {
    return laid_out({size.batch, size.channels, size.pixels, size.pixels}, 1, 3);
  }
  Value heads(int64_t tokens, int64_t count) const { return laid_out({tokens, count, 64}); }
  Value filters(int64_t side) const { return dense({size.channels, size.channels, side, side}); }

  // Sorting takes far longer for each element than anything else.
  Value few_rows() const { return laid_out({size.rows / 16, size.columns}); }

  // Products yield F32, and are timed with their result in the operands' type, as PyTorch gives it.
  Value narrowed(Value x) const { return cast(x, type); }
};

struct SweptOp {
  std::string name;
  std::function<Value(const Operands&)> apply;
  bool strided_too = true;
};

// Layouts are varied for one op of each kind, since the others of that kind share its loops.
void add_elementwise(std::vector<SweptOp>& ops) {
  using Unary = Value (*)(Value);
  using Binary = Value (*)(Value, Value);
  const std::initializer_list<std::pair<const char*, Unary>> unary{
      {"abs", tn::abs},
      {"neg", tn::neg},
      {"sign", tn::sign},
      {"floor", tn::floor},
      {"ceil", tn::ceil},
      {"round", tn::round},
      {"trunc", tn::trunc},
      {"exp", tn::exp},
      {"sin", tn::sin},
      {"cos", tn::cos},
      {"tanh", tn::tanh},
      {"erf", tn::erf},
      {"sigmoid", tn::sigmoid},
      {"relu", tn::relu},
      {"gelu", tn::gelu},
      {"silu", tn::silu},
      {"gelu_tanh", tn::gelu_tanh},
      {"softplus", tn::softplus},
      {"leaky_relu", [](Value x) { return leaky_relu(x); }},
      {"scale", [](Value x) { return scale(x, 0.5); }},
      {"clamp", [](Value x) { return clamp(x, 0, 0.1); }}};
  const std::initializer_list<std::pair<const char*, Binary>> binary{
      {"add", tn::add},
      {"sub", tn::sub},
      {"mul", tn::mul},
      {"div", tn::div},
      {"minimum", tn::minimum},
      {"maximum", tn::maximum},
      {"equal", tn::equal},
      {"not_equal", tn::not_equal},
      {"less", tn::less},
      {"greater", tn::greater},
      {"less_equal", tn::less_equal},
      {"greater_equal", tn::greater_equal}};
  for (const auto& op : unary) {
    ops.push_back({op.first, [op](const Operands& x) { return op.second(x.matrix()); },
                   std::string(op.first) == "exp"});
  }
  for (const auto& op : binary) {
    ops.push_back({op.first, [op](const Operands& x) { return op.second(x.matrix(), x.second()); },
                   std::string(op.first) == "add"});
  }
  ops.insert(
      ops.end(),
      {{"sqrt", [](const Operands& x) { return sqrt(x.positive()); }, false},
       {"rsqrt", [](const Operands& x) { return rsqrt(x.positive()); }, false},
       {"log", [](const Operands& x) { return log(x.positive()); }, false},
       {"pow", [](const Operands& x) { return pow(x.positive(), x.second()); }, false},
       {"add_row", [](const Operands& x) { return x.matrix() + x.dense({x.size.columns}); }},
       {"mul_column",
        [](const Operands& x) {
          return x.matrix() * x.dense({x.size.rows, 1});
        }},
       {"where", [](const Operands& x) {
          const Value condition = x.builder.input(tn::boolean, {x.size.rows, x.size.columns});
          return where(condition, x.matrix(), x.second());
        }}});
}

void add_rows(std::vector<SweptOp>& ops) {
  using Along = Value (*)(Value, int32_t);
  const std::initializer_list<std::pair<std::string, Along>> along{
      {"sum", [](Value x, int32_t axis) { return sum(x, axis); }},
      {"mean", [](Value x, int32_t axis) { return mean(x, axis); }},
      {"max", [](Value x, int32_t axis) { return max(x, axis); }},
      {"min", [](Value x, int32_t axis) { return min(x, axis); }},
      {"argmax", [](Value x, int32_t axis) { return argmax(x, axis); }},
      {"argmin", [](Value x, int32_t axis) { return argmin(x, axis); }},
      {"cumsum", [](Value x, int32_t axis) { return cast(cumsum(x, axis), x.type()); }},
      {"softmax", tn::softmax},
      {"log_softmax", tn::log_softmax},
      {"rms_norm", [](Value x, int32_t axis) { return rms_norm(x, axis, 1e-5); }},
      {"layer_norm", [](Value x, int32_t axis) { return layer_norm(x, axis, 1e-5); }},
      {"l2_norm", [](Value x, int32_t axis) { return l2_norm(x, axis, 1e-5); }}};
  for (const auto& op : along) {
    ops.push_back({op.first, [op](const Operands& x) { return op.second(x.matrix(), 1); }});
  }
  ops.insert(ops.end(),
             {{"sum_all", [](const Operands& x) { return sum(x.matrix()); }},
              {"softmax_columns", [](const Operands& x) { return softmax(x.matrix(), 0); }, false},
              {"argsort", [](const Operands& x) { return argsort(x.few_rows()); }},
              {"top_k", [](const Operands& x) { return top_k(x.few_rows(), 1, 8); }},
              {"group_norm", [](const Operands& x) { return group_norm(x.image(), 4, 1e-5); }}});
}

void add_moves(std::vector<SweptOp>& ops) {
  const auto places = [](const Operands& x) {
    return x.builder.indices({x.size.rows, x.size.columns}, x.size.columns);
  };
  ops.insert(
      ops.end(),
      {{"contiguous", [](const Operands& x) { return contiguous(x.matrix()); }},
       {"cast",
        [](const Operands& x) { return cast(x.matrix(), x.type == tn::f32 ? tn::f16 : tn::f32); }},
       {"fill",
        [](const Operands& x) {
          return x.builder.graph().fill(x.type, {x.size.rows, x.size.columns}, 1);
        },
        false},
       {"arange",
        [](const Operands& x) {
          const int64_t count = x.size.rows * x.size.columns;
          return x.builder.graph().arange(x.type, count, 0, 0x1p-10);
        },
        false},
       {"flip", [](const Operands& x) { return slice(x.matrix(), 1, -1, tn::to_end, -1); }, false},
       {"broadcast",
        [](const Operands& x) {
          return broadcast(x.dense({x.size.columns}), {x.size.rows, x.size.columns});
        },
        false},
       {"view",
        [](const Operands& x) {
          return view(x.matrix(), {x.size.rows, x.size.columns}, {x.size.columns / 2, 1});
        },
        false},
       {"slice", [](const Operands& x) { return slice(x.matrix(), 1, 0, tn::to_end, 2); }},
       {"permute",
        [](const Operands& x) {
          return permute(x.image(), {0, 2, 3, 1});
        },
        false},
       {"concat",
        [](const Operands& x) {
          return tn::concat({x.matrix(), x.second()}, 1);
        }},
       {"pad",
        [](const Operands& x) {
          return pad(x.matrix(), {1, 3}, {1, 3});
        }},
       {"repeat",
        [](const Operands& x) {
          return repeat(x.few_rows(), {8, 2});
        }},
       {"gather",
        [](const Operands& x) {
          return gather(x.matrix(), x.builder.indices({x.size.rows}, x.size.rows));
        }},
       {"gather_along", [=](const Operands& x) { return gather_along(x.matrix(), places(x), 1); }},
       {"scatter",
        [=](const Operands& x) { return scatter(x.matrix(), places(x), x.second(), 1); }},
       {"scatter_add",
        [=](const Operands& x) { return scatter(x.matrix(), places(x), x.second(), 1, true); }}});
}

// A case needs an output, which here is one element of the state.
void add_writes(std::vector<SweptOp>& ops) {
  const auto corner = [](Value state) { return narrow(narrow(state, 0, 0, 1), 1, 0, 1); };
  ops.insert(
      ops.end(),
      {{"assign",
        [=](const Operands& x) { return corner(assign(x.state(x.size.rows), x.matrix())); }},
       {"assign_view",
        [=](const Operands& x) {
          return corner(assign_view(x.state(2 * x.size.rows), x.matrix(), {2 * x.size.columns, 1}));
        },
        false},
       {"write_rows", [=](const Operands& x) {
          const Value places = x.builder.indices({x.size.rows}, 2 * x.size.rows);
          return corner(write_rows(x.state(2 * x.size.rows), places, x.matrix()));
        }}});
}

void add_products(std::vector<SweptOp>& ops) {
  ops.insert(
      ops.end(),
      {{"matmul",
        [](const Operands& x) {
          return x.narrowed(matmul(x.dense({x.size.side, x.size.side}), x.square()));
        }},
       {"matmul_vector",
        [](const Operands& x) {
          return x.narrowed(matmul(x.matrix(), x.dense({x.size.columns})));
        }},
       {"matmul_batch",
        [](const Operands& x) {
          const int64_t side = x.size.side / 8;
          return x.narrowed(matmul(x.dense({64, side, side}), x.laid_out({64, side, side}, 1, 2)));
        }},
       {"matmul_indexed",
        [](const Operands& x) {
          const int64_t side = x.size.side / 2;
          return x.narrowed(matmul_indexed(x.dense({4, 1, side}), x.dense({8, side, side}),
                                           x.builder.indices({4, 2}, 8)));
        },
        false},
       {"attention",
        [](const Operands& x) {
          const int64_t tokens = x.size.side;
          return x.narrowed(attention(x.heads(tokens, 8), x.heads(tokens, 8), x.heads(tokens, 8)));
        }},
       {"attention_step",
        [](const Operands& x) {
          const int64_t keys = 2 * x.size.columns;
          return x.narrowed(attention(x.dense({1, 32, 64}), x.heads(keys, 8), x.heads(keys, 8)));
        }},
       {"rope", [](const Operands& x) {
          return rope(x.heads(x.size.rows, 32), x.builder.indices({x.size.rows}, 4096));
        }}});
}

void add_images(std::vector<SweptOp>& ops) {
  const auto doubled = [](tn_resize_mode mode) {
    return [=](const Operands& x) {
      return resize(x.image(), 2 * x.size.pixels, 2 * x.size.pixels, mode);
    };
  };
  ops.insert(
      ops.end(),
      {{"conv",
        [](const Operands& x) {
          return x.narrowed(conv(x.image(), x.filters(3), {.padding = 1}));
        }},
       {"conv_stepped",
        [](const Operands& x) {
          return x.narrowed(conv(x.image(), x.filters(3), {.stride = 2, .padding = 1}));
        },
        false},
       {"conv_signal",
        [](const Operands& x) {
          const Size& size = x.size;
          const Value signal = x.dense({size.batch, size.channels, size.pixels * size.pixels});
          return x.narrowed(
              conv(signal, x.dense({size.channels, size.channels, 5}), {.padding = 2}));
        },
        false},
       {"conv_pointwise",
        [](const Operands& x) { return x.narrowed(conv(x.image(), x.filters(1))); }, false},
       {"conv_depthwise",
        [](const Operands& x) {
          const tn::WindowOptions window{.padding = 1,
                                         .groups = static_cast<uint32_t>(x.size.channels)};
          return x.narrowed(conv(x.image(), x.dense({x.size.channels, 1, 3, 3}), window));
        },
        false},
       {"conv_transpose",
        [](const Operands& x) {
          return x.narrowed(conv_transpose(x.image(), x.filters(2), {.stride = 2}));
        },
        false},
       {"conv_transpose_overlap",
        [](const Operands& x) {
          const tn::WindowOptions window{.stride = 2, .padding = 1, .output_padding = 1};
          return x.narrowed(conv_transpose(x.image(), x.filters(3), window));
        },
        false},
       {"max_pool",
        [](const Operands& x) { return max_pool(x.image(), 3, {.stride = 2, .padding = 1}); }},
       {"mean_pool", [](const Operands& x) { return mean_pool(x.image(), 2); }},
       {"resize_nearest", doubled(TN_RESIZE_NEAREST), false},
       {"resize_bilinear", doubled(TN_RESIZE_BILINEAR), false}});
}

// The multiplications and additions behind each element of a product.
int64_t operations_for_each(Value value) {
  const std::vector<Value> x = value.inputs();
  switch (value.op()) {
    case TN_OP_MATMUL:
    case TN_OP_MATMUL_INDEXED:
      return 2 * x[0].dim(-1);
    case TN_OP_ATTENTION:
      return 4 * x[1].dim(1);
    case TN_OP_CONV:
      return 2 * x[1].elements() / x[1].dim(0);
    case TN_OP_CONV_TRANSPOSE:
      return 2 * x[1].elements() / x[1].dim(0) * x[0].elements() / value.elements();
    default:
      return 0;
  }
}

}  // namespace

std::vector<OpCase> op_cases(const tn::Device& device) {
  const bool gpu = device.info().kind != TN_DEVICE_CPU;
  const Size small{"small", 32, 64, 64, 1, 8, 16};
  const Size large = gpu ? Size{"large", 8192, 4096, 4096, 64, 128, 56}
                         : Size{"large", 2048, 4096, 768, 8, 64, 56};
  const Size odd =
      gpu ? Size{"odd", 8191, 4099, 3001, 63, 100, 57} : Size{"odd", 2047, 4099, 701, 7, 60, 57};
  std::vector<SweptOp> ops;
  for (const auto add :
       {add_elementwise, add_rows, add_moves, add_writes, add_products, add_images})
    add(ops);

  std::vector<OpCase> cases;
  for (const SweptOp& op : ops) {
    for (const tn::Type type : {tn::f32, tn::f16}) {
      const auto add = [&](const Size& size, bool strided) {
        const std::string name = op.name + "/" + tn::type_name(type) + "/" + size.name;
        cases.push_back(
            {name + (strided ? "/strided" : ""), type, [=](workloads::Builder& builder) {
               return op.apply({builder, device, type, size, strided});
             }});
      };
      for (const Size& size : {small, large, odd}) add(size, false);
      if (op.strided_too) add(large, true);
    }
  }
  return cases;
}

Work work_of(const tn::Graph& graph) {
  Work work{workloads::bound_bytes(graph)};
  for (const Value value : graph.values()) {
    if (value.op() == TN_OP_ASSIGN || value.op() == TN_OP_WRITE_ROWS)
      work.bytes += static_cast<double>(value.inputs().back().bytes());
    work.operations += static_cast<double>(operations_for_each(value) * value.elements());
  }
  return work;
}

}  // namespace tenon::bench
