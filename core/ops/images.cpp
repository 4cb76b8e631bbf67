// Convolutions, pooling and resizing.
#include "core/graph/builder.h"

using namespace tenon;
using namespace tenon::core;

namespace {

// The sizes after the first `skipped` axes.
std::vector<int64_t> fixed_sizes(const tn_value& x, size_t skipped) {
  std::vector<int64_t> sizes;
  for (const Size& size : std::span(x.shape).subspan(skipped)) {
    require(size.fixed(), "only the batch may be symbolic");
    sizes.push_back(size.constant());
  }
  return sizes;
}

size_t spatial_rank(const tn_value& x) {
  require(x.rank() == 3 || x.rank() == 4,
          "it takes [batch, channels, length] or [batch, channels, height, width]");
  return x.rank() - 2;
}

// The node of an op that slides `kernel` over x, with the window's defaults resolved.
Node sliding_node(tn_op op, const std::vector<tn_value*>& inputs, int64_t channels,
                  std::span<const int64_t> kernel, tn_window_options window) {
  const tn_value& x = *inputs[0];
  const bool pools = inputs.size() == 1;
  const bool spreads = op == TN_OP_CONV_TRANSPOSE;
  const std::vector<int64_t> sizes = fixed_sizes(x, 2);
  Shape shape{x.shape[0], channels};
  for (size_t i = 0; i < sizes.size(); ++i) {
    int64_t& stride = window.stride[i];
    int64_t& dilation = window.dilation[i];
    const int64_t padding = window.padding[i];
    const int64_t extra = window.output_padding[i];
    require(kernel[i] >= 1, "the kernel's size must be at least 1");
    require(std::min({stride, dilation, padding, extra}) >= 0 &&
                std::max({stride, dilation, padding}) <= INT32_MAX,
            "strides, padding and dilation must be from 0 to ", INT32_MAX);
    if (stride == 0) stride = pools ? kernel[i] : 1;
    if (dilation == 0) dilation = 1;
    require(extra < (spreads ? std::max(stride, dilation) : 1),
            "output padding is for tn_conv_transpose(), and must be less than the stride or the "
            "dilation");
    const int64_t span = (Size(dilation) * (kernel[i] - 1) + 1).constant();
    if (spreads) {
      shape.push_back(Size(sizes[i] - 1) * stride - 2 * padding + span + extra);
      require(sizes[i] >= 1 && shape.back().constant() >= 1,
              "the input and the padding leave no output");
    } else {
      require(!pools || 2 * padding <= span, "the padding may be at most half of the window");
      require(span <= sizes[i] + 2 * padding, "a window of ", span,
              " does not fit in the padded size ", sizes[i] + 2 * padding);
      shape.emplace_back((sizes[i] + 2 * padding - span) / stride + 1);
    }
  }
  Node node(op, pools ? x.type : TN_F32, shape, inputs);
  node.integers(TN_ATTR_STRIDES, {window.stride, sizes.size()})
      .integers(TN_ATTR_PADDING, {window.padding, sizes.size()})
      .integers(TN_ATTR_DILATION, {window.dilation, sizes.size()});
  return node;
}

tn_value* add_conv(tn_op op, tn_value* x, tn_value* weights, const tn_window_options* options) {
  const tn_window_options asked = read_request(options, "options");
  require(weights->rank() == spatial_rank(*x) + 2, "the weights must have x's rank");
  require_domain(Domain::floats, weights->type, "it");
  const std::vector<int64_t> filter = fixed_sizes(*weights, 0);
  const int64_t groups = std::max(asked.groups, 1U);
  require(filter[0] % groups == 0, "the weights' first axis does not divide into ", groups,
          " groups");
  int64_t in = (Size(filter[1]) * groups).constant();
  int64_t out = filter[0];
  if (op == TN_OP_CONV_TRANSPOSE) std::swap(in, out);
  require(x->shape[1] == in, "these weights, in ", groups, " groups, take ", in, " channels");
  return sliding_node(op, {x, weights}, out, std::span(filter).subspan(2), asked)
      .integer(TN_ATTR_GROUPS, groups)
      .add();
}

tn_value* add_pool(tn_op op, tn_value* x, const int64_t* kernel, const tn_window_options* options) {
  const tn_window_options asked = read_request(options, "options");
  require(asked.groups <= 1, "pooling has no groups");
  const std::span<const int64_t> sizes = given_axes(kernel, spatial_rank(*x), "kernel");
  return sliding_node(op, {x}, fixed_sizes(*x, 1)[0], sizes, asked)
      .integers(TN_ATTR_KERNEL, sizes)
      .add();
}

}  // namespace

tn_value* tn_conv(tn_value* x, tn_value* weights, const tn_window_options* options) {
  return build({x, weights}, [&] { return add_conv(TN_OP_CONV, x, weights, options); });
}

tn_value* tn_conv_transpose(tn_value* x, tn_value* weights, const tn_window_options* options) {
  return build({x, weights}, [&] { return add_conv(TN_OP_CONV_TRANSPOSE, x, weights, options); });
}

tn_value* tn_max_pool(tn_value* x, const int64_t* kernel, const tn_window_options* options) {
  return build({x}, [&] { return add_pool(TN_OP_MAX_POOL, x, kernel, options); });
}

tn_value* tn_mean_pool(tn_value* x, const int64_t* kernel, const tn_window_options* options) {
  return build({x}, [&] { return add_pool(TN_OP_MEAN_POOL, x, kernel, options); });
}

tn_value* tn_resize(tn_value* x, int64_t height, int64_t width, tn_resize_mode mode) {
  return build({x}, [&] {
    if (mode < TN_RESIZE_NEAREST || mode > TN_RESIZE_BILINEAR_CORNERS) {
      fail(TN_UNSUPPORTED, "mode ", mode, " is unknown to this version of Tenon");
    }
    require(x->rank() >= 2, "it takes [..., height, width]");
    const std::vector<int64_t> old = fixed_sizes(*x, x->rank() - 2);
    require(std::min({old[0], old[1], height, width}) >= 1,
            "heights and widths must be at least 1");
    Shape shape = x->shape;
    shape[x->rank() - 2] = height;
    shape.back() = width;
    return Node(TN_OP_RESIZE, x->type, shape, {x}).integer(TN_ATTR_MODE, mode).add();
  });
}
