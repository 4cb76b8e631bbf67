// The calls that build graphs, and then planning and running on the CPU. An input is a list of
// calls, each with its arguments: mostly plausible ones, and now and then extreme ones.
#include <algorithm>
#include <array>
#include <cmath>
#include <tenon/tenon.hpp>

#include "tests/fuzz/harness.h"

namespace tenon::fuzz {
namespace {

constexpr uint64_t most_bytes_to_run = 1 << 18;
constexpr tn_type all_types[] = {TN_F32,   TN_I32,    TN_F16,   TN_BOOL, TN_BF16, TN_I8,
                                 TN_U8,    TN_I64,    TN_Q4_0,  TN_Q4_1, TN_Q5_0, TN_Q5_1,
                                 TN_Q8_0,  TN_Q2_K,   TN_Q3_K,  TN_Q4_K, TN_Q5_K, TN_Q6_K,
                                 TN_MXFP4, TN_IQ4_NL, TN_IQ4_XS};

const tn::Device& cpu() {
  static const tn::Device device = tn::Device::open("cpu", "threads=1");
  return device;
}

// Bytes that make small indices and, as floats, zeros and tiny numbers.
std::vector<uint8_t> contents(uint64_t bytes) {
  std::vector<uint8_t> data(bytes);
  for (uint64_t i = 8; i < bytes; i += 16) data[i] = 1;
  return data;
}

tn::Tensor filled(tn_type type, const std::vector<int64_t>& shape) {
  tn::Tensor tensor(cpu(), type, shape);
  tensor.write(contents(tn::type_bytes(type, shape)));
  return tensor;
}

class Session {
 public:
  explicit Session(std::string_view input) : rest_(input) {}

  // Makes the input's calls, and returns whether all of them succeeded.
  bool build(int most_calls);

  void plan_and_run() {
    if (latest_ == nullptr) return;
    tn_graph_output(graph_.get(), "result", latest_);
    graph_.check();
    uint64_t bytes = 0;
    tn::check(tn_graph_memory(graph_.get(), nullptr, &bytes));
    for (const uint32_t flags : {0U, uint32_t{TN_PLAN_NO_FUSION}}) {
      tn_device* device = cpu().get();
      const tn_plan_options options{sizeof options, flags};
      tn_plan* plan = nullptr;
      tn::check(tn_plan_create(graph_.get(), &device, 1, &options, &plan));
      const std::unique_ptr<tn_plan, void (*)(tn_plan*)> owner(plan, tn_plan_release);
      const char* text = nullptr;
      tn::check(tn_plan_explain(plan, TN_EXPLAIN_TEXT + static_cast<int>(flags), &text));
      if (bytes <= most_bytes_to_run) run(plan, flags == 0 ? symbol_value_ : symbol_bound);
    }
  }

  template <class Result, class... Parameters>
  void call(Result (*function)(Parameters...)) {
    // Braces evaluate from left to right.
    keep(std::apply(function, std::tuple<Parameters...>{take(Parameters{})...}));
  }

 private:
  static constexpr int64_t symbol_bound = 5;

  uint8_t byte() {
    if (rest_.empty()) return 0;
    const auto first = static_cast<uint8_t>(rest_[0]);
    rest_.remove_prefix(1);
    return first;
  }
  template <class List>
  auto one_of(const List& list) {
    return list[byte() % std::size(list)];
  }

  int64_t take(int64_t) {
    static constexpr int64_t rare[] = {-1,
                                       -2,
                                       -33,
                                       8,
                                       17,
                                       32,
                                       33,
                                       64,
                                       256,
                                       65536,
                                       INT32_MAX,
                                       1LL << 31,
                                       1LL << 32,
                                       1LL << 58,
                                       INT64_MAX,
                                       INT64_MIN,
                                       INT32_MIN,
                                       INT64_MAX - 1,
                                       INT64_MIN + 1,
                                       -(1LL << 40),
                                       1LL << 62};
    const uint8_t choice = byte();
    if (choice < 176) return choice % 5;
    return choice < 200 ? one_of(dims_) : rare[choice % std::size(rare)];
  }
  // An axis, a flag or a type.
  int32_t take(int32_t) {
    const uint8_t choice = byte();
    if (choice < 192) return choice % 12 - 3;
    return choice < 250 ? all_types[choice % std::size(all_types)] : INT32_MAX + (choice & 1U);
  }
  uint32_t take(uint32_t) {
    const uint8_t choice = byte();
    return choice % (choice < 224 ? 5 : TN_MAX_RANK + 2);
  }
  double take(double) {
    static constexpr double reals[] = {0,    1,    2,     -1,       0.5,       1e-5, 300,
                                       -3e9, 1e19, 1e300, INFINITY, -INFINITY, NAN};
    return one_of(reals);
  }
  const char* take(const char*) { return one_of(std::array{"a", "b", "\"\\\n{%s}", ""}); }
  tn_graph* take(tn_graph*) { return graph_.get(); }

  const tn_value* take(const tn_value*) { return take(latest_); }
  tn_value* take(tn_value*) {
    const uint8_t choice = byte();
    if (choice >= 128 || values_.empty()) return leaf(choice % 4);
    return values_[values_.size() - 1 - choice % values_.size()];
  }

  // Any count that take(uint32_t) gives fits. Axes that the input leaves out cost it no bytes.
  template <class Element>
  const Element* take(const Element*) {
    auto* list = stored<std::array<Element, TN_MAX_RANK + 1>>({});
    std::generate_n(list->begin(), take(0U), [&] { return take(Element{}); });
    return list->data();
  }
  const tn_window_options* take(const tn_window_options*) {
    const auto fill = [&](int64_t(&to)[3]) { std::copy_n(take(to), 3, to); };
    tn_window_options* window = stored<tn_window_options>({sizeof(tn_window_options), take(0U)});
    fill(window->stride), fill(window->padding), fill(window->dilation);
    fill(window->output_padding);
    return window;
  }
  const tn_attention_options* take(const tn_attention_options*) {
    const uint32_t flags = byte() % 8;
    return stored<tn_attention_options>(
        {sizeof(tn_attention_options), flags, operand_if(flags & TN_ATTENTION_LENGTHS),
         operand_if(flags & TN_ATTENTION_MASK), take(0.0), take(0.0), take(int64_t{})});
  }
  const tn_rope_options* take(const tn_rope_options*) {
    const uint32_t flags = byte() % 4;
    return stored<tn_rope_options>({sizeof(tn_rope_options), flags,
                                    operand_if(flags & TN_ROPE_FACTORS), take(0.0), take(0.0),
                                    take(int64_t{})});
  }

  tn_value* operand_if(uint32_t given) { return given != 0 ? take(latest_) : nullptr; }

  template <class T>
  T* stored(T value) {
    return static_cast<T*>(storage_.emplace_back(std::make_shared<T>(value)).get());
  }

  // A new input, constant or state, of a shape that many ops take.
  tn_value* leaf(int kind) {
    const int64_t n = kind < 2 ? dims_[0] : 2;
    const std::vector<int64_t> shapes[] = {{n},          {n, 2},       {2, 2, 2},     {n, 2, 32},
                                           {2, 2, 4, 4}, {n, 256},     {32, 256},     {},
                                           {1},          {n, 1, 3, 7}, {0, 2},        {17, 33},
                                           {2},          {2, 32, 32},  {2, n, 2, 32}, {n, 32}};
    const std::vector<int64_t> shape = one_of(shapes);
    const uint8_t choice = byte();
    const tn_type type = all_types[choice % (choice < 160 ? 2 : std::size(all_types))];
    uint64_t bytes = 0;
    if (kind < 2 || tn_type_bytes(type, shape.size(), shape.data(), &bytes) != TN_OK) {
      const std::string name = "x" + std::to_string(tn_graph_value_count(graph_.get()));
      return tn_graph_input(graph_.get(), name.c_str(), type, shape.size(), shape.data());
    }
    if (kind == 2) return graph_.constant(tn::Constant(cpu(), type, shape, contents(bytes))).get();
    return tn_graph_state(graph_.get(), nullptr, filled(type, shape).get());
  }

  void keep(tn_value* value) {
    if (value != nullptr) values_.push_back(latest_ = value);
  }
  void keep(tn_dim dim) { dims_.push_back(dim); }
  void keep(tn_status) {}

  void run(tn_plan* plan, int64_t n) {
    std::vector<tn::Tensor> tensors;
    std::vector<tn_binding> bindings{{"n", nullptr, n}};
    for (uint64_t i = 0; const tn_value* value = tn_graph_value(graph_.get(), i); ++i) {
      tn_value_info info{sizeof info};
      tn::check(tn_value_describe(value, &info));
      if (info.op != TN_OP_INPUT) continue;
      std::vector<int64_t> shape(info.shape, info.shape + info.rank);
      for (int64_t& size : shape) size = size == dims_[0] ? n : tn_graph_bound(graph_.get(), size);
      bindings.push_back({info.name, tensors.emplace_back(filled(info.type, shape)).get()});
    }
    for (uint32_t i = 0; const char* name = tn_plan_output_name(plan, i); ++i) {
      tn_tensor* output = nullptr;
      tn::check(tn_plan_create_output(plan, name, bindings.data(), bindings.size(), &output));
      storage_.emplace_back(output, tn_tensor_release);
      bindings.push_back({name, output});
    }
    tn::check(tn_plan_run(plan, bindings.data(), bindings.size(), nullptr));
  }

  std::string_view rest_;
  tn::Graph graph_;
  std::vector<tn_dim> dims_{tn_graph_symbol(graph_.get(), "n", symbol_bound)};
  int64_t symbol_value_ = 1 + std::ssize(rest_) % symbol_bound;
  std::vector<tn_value*> values_;
  tn_value* latest_ = nullptr;
  std::vector<std::shared_ptr<void>> storage_;
};

template <auto... functions>
constexpr std::array<void (*)(Session&), sizeof...(functions)> calls_of{
    [](Session& session) { session.call(functions); }...};

constexpr auto calls = calls_of<
    tn_graph_symbol, tn_dim_add, tn_dim_sub, tn_dim_mul, tn_value_dim, tn_graph_input,
    tn_graph_output, tn_value_set_name, tn_fill, tn_arange, tn_reshape, tn_permute, tn_transpose,
    tn_slice, tn_narrow, tn_view, tn_broadcast, tn_contiguous, tn_cast, tn_quantize, tn_concat,
    tn_pad, tn_repeat, tn_add, tn_sub, tn_mul, tn_div, tn_pow, tn_minimum, tn_maximum, tn_equal,
    tn_not_equal, tn_less, tn_less_equal, tn_greater, tn_greater_equal, tn_where, tn_abs, tn_neg,
    tn_sign, tn_scale, tn_clamp, tn_floor, tn_ceil, tn_round, tn_trunc, tn_sqrt, tn_rsqrt, tn_exp,
    tn_log, tn_sin, tn_cos, tn_tanh, tn_erf, tn_sigmoid, tn_relu, tn_leaky_relu, tn_gelu,
    tn_gelu_tanh, tn_silu, tn_softplus, tn_sum, tn_mean, tn_max, tn_min, tn_argmax, tn_argmin,
    tn_cumsum, tn_argsort, tn_top_k, tn_softmax, tn_log_softmax, tn_rms_norm, tn_layer_norm,
    tn_group_norm, tn_l2_norm, tn_gather, tn_gather_along, tn_scatter, tn_write_rows, tn_assign,
    tn_assign_view, tn_matmul, tn_matmul_tf32, tn_linear, tn_matmul_indexed, tn_attention, tn_rope,
    tn_conv, tn_conv_transpose, tn_max_pool, tn_mean_pool, tn_resize>;

bool Session::build(int most_calls) {
  bool all_succeeded = true;
  for (int i = 0; i < most_calls && !rest_.empty(); ++i) {
    one_of(calls)(*this);
    const tn_status status = tn_graph_check(graph_.get());
    demand(status != TN_INTERNAL_ERROR, "building gives no internal error");
    all_succeeded &= status == TN_OK;
    tn_graph_clear_error(graph_.get());
  }
  return all_succeeded;
}

}  // namespace

// Each call with the first of these lists of arguments that it takes.
std::vector<std::string> seeds() {
  const auto bytes = [](auto... numbers) { return std::string{static_cast<char>(numbers)...}; };
  // Constants, by their places in leaf()'s shapes and in all_types.
  const std::string ids = bytes(130, 0, 1), id_matrix = bytes(130, 1, 1),
                    flags = bytes(130, 1, 171);
  const std::string matrix = bytes(130, 1, 0), cube = bytes(130, 2, 0), rows = bytes(130, 15, 0);
  const std::string state = bytes(131, 1, 0), two_twos = bytes(2, 2, 2), f32 = bytes(4);
  const std::string lists[] = {cube + cube + cube,
                               cube + cube + id_matrix,
                               cube + cube,
                               cube + ids,
                               cube + bytes(1, 2),
                               cube + bytes(3, 3) + bytes(3, 4, 5),
                               cube + bytes(3, 3, 1, 1, 1),
                               cube + bytes(2, 2, 4),
                               cube + bytes(2, 0, 1, 1),
                               cube + bytes(2, 1),
                               cube + bytes(2),
                               matrix + bytes(2) + two_twos,
                               matrix + id_matrix + bytes(3),
                               matrix + id_matrix + matrix + bytes(3),
                               flags + matrix + matrix,
                               rows + bytes(197) + rows,
                               state + matrix,
                               state + matrix + bytes(2, 2, 1),
                               state + ids + matrix,
                               f32 + bytes(2),
                               bytes(0) + f32 + bytes(2) + two_twos,
                               bytes(1, 1),
                               bytes(0) + cube,
                               cube};
  std::vector<std::string> all;
  for (size_t number = 0; number < calls.size(); ++number) {
    const auto* taken = std::find_if(
        std::begin(lists), std::end(lists),
        [&](const std::string& list) { return Session(bytes(number) + list).build(1); });
    demand(taken != std::end(lists), "each call has a seed");
    all.push_back(bytes(number) + *taken);
  }
  return all;
}

bool accepts(std::string_view input) {
  Session session(input);
  session.build(12);
  session.plan_and_run();
  return true;
}

}  // namespace tenon::fuzz
