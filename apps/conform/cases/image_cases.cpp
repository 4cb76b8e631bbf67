// Convolution, pooling and resizing.
#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

struct Convolution {
  const char* name;
  tn::Shape image;  // without the batch
  tn::Shape weights;
  tn::WindowOptions window = {};
};

struct Pooling {
  const char* name;
  tn::Shape image;
  tn::PerAxis kernel;
  tn::WindowOptions window = {};
};

tn::Value batch_of(Sketch& s, tn::Shape image, tn_type type, Layout layout = Layout::plain) {
  image.insert(image.begin(), s.symbol("n"));
  return s.input(layout, type, image);
}

void add_convolution(Suite& suite, const Convolution& op, bool transposed, tn_type type = TN_F32,
                     Layout layout = Layout::plain) {
  suite.add(label({transposed ? "transposed" : "", op.name, type_text(type), shape_text(op.image),
                   "by", shape_text(op.weights), layout_name(layout)}),
            sweep("n", {1, 3}), [=](Sketch& s) {
              const tn::Value x = batch_of(s, op.image, type == TN_BF16 ? TN_F32 : type, layout);
              const tn::Value weights = layout == Layout::plain ? s.constant(type, op.weights)
                                                                : s.input(layout, type, op.weights);
              s.output((transposed ? tn::conv_transpose : tn::conv)(x, weights, op.window));
            });
}

void add_convolutions(Suite& suite) {
  suite.family("conv");
  const std::vector<Convolution> forward{
      {"padded", {5, 9, 11}, {7, 5, 3, 3}, {.padding = 1}},
      {"signal", {3, 50}, {4, 3, 5}},
      {"signal, every option",
       {6, 61},
       {4, 3, 3},
       {.stride = 2, .padding = 4, .dilation = 3, .groups = 2}},
      {"signal, wide", {40, 150}, {48, 40, 3}, {.padding = 1}},
      {"signal, long", {1, 70001}, {1, 1, 3}},
      {"signal, depthwise", {24, 19}, {24, 1, 4}, {.padding = 3, .groups = 24}},
      {"pointwise", {48, 7, 7}, {40, 48, 1, 1}},
      {"pointwise, strided", {32, 14, 14}, {64, 32, 1, 1}, {.stride = 2}},
      {"stem", {3, 38, 38}, {32, 3, 7, 7}, {.stride = 2, .padding = 3}},
      {"block", {64, 12, 12}, {64, 64, 3, 3}, {.padding = 1}},
      {"block, strided", {32, 15, 15}, {48, 32, 3, 3}, {.stride = 2, .padding = 1}},
      {"deep", {160, 4, 4}, {72, 160, 3, 3}, {.padding = 1}},
      {"patches", {3, 32, 32}, {20, 3, 8, 8}, {.stride = 8}},
      {"depthwise", {12, 10, 13}, {24, 1, 3, 3}, {.padding = 1, .groups = 12}},
      {"depthwise, wide", {20, 23, 150}, {20, 1, 3, 3}, {.padding = 1, .groups = 20}},
      {"depthwise, strided", {7, 20, 75}, {7, 1, 5, 5}, {.stride = 2, .padding = 2, .groups = 7}},
      {"depthwise, tiny", {30, 2, 3}, {30, 1, 3, 3}, {.padding = 1, .groups = 30}},
      {"depthwise, one row", {4, 3, 40}, {4, 1, 3, 3}, {.padding = {0, 5}, .groups = 4}},
      {"depthwise, tall",
       {2, 700, 9},
       {2, 1, 4, 2},
       {.stride = {3, 1}, .padding = {9, 0}, .dilation = 3, .groups = 2}},
      {"depthwise, dilated", {3, 30, 30}, {3, 1, 3, 3}, {.padding = 6, .dilation = 6, .groups = 3}},
      {"signal, long and depthwise",
       {2, 9001},
       {2, 1, 5},
       {.stride = 2, .padding = 2, .groups = 2}},
      {"depthwise, far apart", {3, 20, 90}, {3, 1, 7, 7}, {.stride = 3, .groups = 3}},
      {"every option",
       {6, 17, 12},
       {9, 2, 2, 3},
       {.stride = {3, 1}, .padding = {0, 4}, .dilation = {2, 3}, .groups = 3}},
      {"kernel beyond the image", {2, 2, 3}, {3, 2, 5, 5}, {.padding = 2}},
      {"no filters", {2, 4, 4}, {0, 2, 3, 3}},
  };
  const std::vector<Convolution> backward{
      {"upsampling", {8, 6, 7}, {8, 5, 4, 4}, {.stride = 2, .padding = 1}},
      {"signal", {3, 20}, {3, 4, 5}},
      {"signal, with gaps", {4, 13}, {4, 3, 2}, {.stride = 5, .output_padding = 3, .groups = 2}},
      {"signal, whole strides",
       {6, 11},
       {6, 2, 16},
       {.stride = 8, .padding = 11, .output_padding = 7, .groups = 2}},
      {"patches", {16, 5, 4}, {16, 3, 4, 4}, {.stride = 4}},
      {"whole strides on one axis", {4, 5, 6}, {4, 3, 3, 6}, {.stride = {2, 3}, .padding = {1, 4}}},
      {"signal, overlapping", {3, 41}, {3, 4, 7}, {.stride = 3, .padding = 4, .output_padding = 2}},
      {"overlapping", {4, 3, 34}, {4, 5, 4, 3}, {.stride = 2, .padding = {0, 1}, .groups = 2}},
      {"pointwise", {20, 5, 5}, {20, 18, 1, 1}},
      {"wide", {48, 8, 8}, {48, 32, 3, 3}, {.stride = 2, .padding = 1, .output_padding = 1}},
      {"dilated", {3, 6, 5}, {3, 5, 5, 4}, {.stride = {4, 3}, .padding = 2, .dilation = {6, 2}}},
      {"cut to one result", {3, 1, 2}, {3, 2, 5, 3}, {.stride = {3, 4}, .padding = {2, 3}}},
      {"depthwise, dilated", {5, 9, 40}, {5, 1, 3, 2}, {.dilation = 2, .groups = 5}},
      {"depthwise", {6, 5, 4}, {6, 1, 3, 3}, {.stride = 2, .groups = 6}},
      {"every option",
       {6, 5, 7},
       {6, 2, 2, 3},
       {.stride = {3, 2},
        .padding = {0, 2},
        .dilation = {2, 3},
        .output_padding = {2, 1},
        .groups = 3}},
  };
  for (const bool transposed : {false, true}) {
    const std::vector<Convolution>& ops = transposed ? backward : forward;
    for (const Convolution& op : ops) add_convolution(suite, op, transposed);
    for (const tn_type type : {TN_F16, TN_BF16}) add_convolution(suite, ops[0], transposed, type);
    for (const Layout layout : view_layouts) {
      add_convolution(suite, ops[0], transposed, TN_F32, layout);
    }
  }
  for (const int op : {9, 14}) add_convolution(suite, forward[op], false, TN_F16);
}

void add_poolings(Suite& suite) {
  suite.family("image");
  const std::vector<Pooling> ops{
      {"padded", {4, 15, 16}, 3, {.stride = 2, .padding = 1}},
      {"tiles", {3, 9, 70}, 2},
      {"wide", {9, 30, 141}, 3, {.stride = 2, .padding = 1}},
      {"global", {20, 7, 7}, 7},
      {"every option",
       {2, 13, 11},
       {2, 3},
       {.stride = {1, 2}, .padding = {1, 0}, .dilation = {2, 1}}},
      {"signal", {5, 41}, 4, {.stride = 3, .padding = 2}},
      {"signal, long", {1, 70001}, 2, {.stride = 1}},
  };
  for (const bool maximum : {true, false}) {
    const auto add = [&](const Pooling& op, tn_type type, Layout layout) {
      suite.add(label({maximum ? "max_pool" : "mean_pool", op.name, type_text(type),
                       layout_name(layout)}),
                {"n=1", "n=3", maximum ? "n=1 nan" : "n=1 ties"}, [=](Sketch& s) {
                  const tn::Value x = batch_of(s, op.image, type, layout);
                  s.output((maximum ? tn::max_pool : tn::mean_pool)(x, op.kernel, op.window));
                });
    };
    for (const Pooling& op : ops) add(op, TN_F32, Layout::plain);
    add(ops[0], TN_F16, Layout::transposed);
    add(ops[0], TN_BF16, Layout::reversed);
  }
}

void add_resizes(Suite& suite) {
  constexpr std::array names{"nearest", "bilinear", "bilinear corners"};
  constexpr std::array<std::array<int64_t, 4>, 8> sizes{{{6, 5, 12, 10},
                                                         {13, 17, 5, 7},
                                                         {7, 9, 23, 4},
                                                         {1, 6, 4, 1},
                                                         {8, 8, 8, 8},
                                                         {20, 45, 41, 100},
                                                         {30, 200, 11, 70},
                                                         {9, 150, 20, 700}}};
  for (const tn_resize_mode mode :
       {TN_RESIZE_NEAREST, TN_RESIZE_BILINEAR, TN_RESIZE_BILINEAR_CORNERS}) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      const auto size = sizes[i];
      const tn_type type = i < 3 ? TN_F32 : float_types[(i - 2) % 3];
      const Layout layout = i == 2 ? Layout::transposed : Layout::plain;
      suite.add(label({"resize", names[mode - 1], type_text(type), shape_text({size[0], size[1]}),
                       "to", shape_text({size[2], size[3]})}),
                sweep("n", {1, 4}), [=](Sketch& s) {
                  const tn::Value x = batch_of(s, {3, size[0], size[1]}, type, layout);
                  s.output(resize(x, size[2], size[3], mode));
                });
    }
  }
}

}  // namespace

void add_image_cases(Suite& suite) {
  add_convolutions(suite);
  add_poolings(suite);
  add_resizes(suite);
}

}  // namespace tenon::conform
