// Classifies images with timm/resnet18.a1_in1k. For each binary PPM file it prints the likeliest
// ImageNet class, and then the logits of all.
#include <cmath>
#include <fstream>
#include <limits>

#include "network.h"

namespace example {
namespace {

constexpr int64_t side = 224;
constexpr double crop_share = 0.95;

// A batch norm with fixed statistics is a factor and an offset for each channel.
tn::Value batch_norm(const Network& net, tn::Value x, const std::string& name) {
  const auto channels = [&](const char* part) {
    return reshape(net.weight(name + part), {-1, 1, 1});
  };
  const tn::Value factor = channels(".weight") * rsqrt(channels(".running_var") + 1e-5);
  const tn::Value offset = channels(".bias") - channels(".running_mean") * factor;
  return x * precompute(factor, net.device) + precompute(offset, net.device);
}

tn::Value conv_norm(const Network& net, tn::Value x, const std::string& filters,
                    const std::string& norm, int64_t stride) {
  const tn::Value weights = net.weight(filters + ".weight");
  const tn::Value y = conv(x, weights, {.stride = stride, .padding = weights.dim(-1) / 2});
  return batch_norm(net, y, norm);
}

tn::Value residual_block(const Network& net, tn::Value x, const std::string& name, int64_t stride) {
  const tn::Value y = relu(conv_norm(net, x, name + "conv1", name + "bn1", stride));
  if (stride > 1) x = conv_norm(net, x, name + "downsample.0", name + "downsample.1", stride);
  return relu(conv_norm(net, y, name + "conv2", name + "bn2", 1) + x);
}

tn::Value resnet18(const Network& net, tn::Value images) {
  tn::Value x = relu(conv_norm(net, images, "conv1", "bn1", 2));
  x = max_pool(x, 3, {.stride = 2, .padding = 1});
  for (int stage = 1; stage <= 4; ++stage) {
    const std::string layer = "layer" + std::to_string(stage);
    x = residual_block(net, x, layer + ".0.", stage == 1 ? 1 : 2);
    x = residual_block(net, x, layer + ".1.", 1);
  }
  return linear(mean(x, {2, 3}), net.weight("fc.weight")) + net.weight("fc.bias");
}

// [height, width, 3] bytes.
tn::Tensor read_ppm(const tn::Device& device, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path);
  const auto number = [&] {
    while ((file >> std::ws).peek() == '#') file.ignore(std::numeric_limits<int>::max(), '\n');
    int value = 0;
    file >> value;
    return int64_t{value};
  };
  const bool binary = file.get() == 'P' && file.get() == '6';
  const int64_t width = number();
  const int64_t height = number();
  if (!binary || number() != 255 || width < 1 || height < 1 || file.get() == '\r') {
    throw std::runtime_error(path + " is not a binary PPM image with 8 bits a channel");
  }
  const std::string pixels(std::istreambuf_iterator<char>(file), {});
  if (std::ssize(pixels) / 3 < height * width) throw std::runtime_error(path + " is cut short");
  return {device, tn::u8, {height, width, 3}, std::span(pixels).first(height * width * 3)};
}

// Scales the middle of the image to the network's size and statistics.
void prepare(const tn::Tensor& pixels, const tn::Tensor& prepared) {
  const tn::Graph graph;
  const auto for_channels = [&](const std::vector<float>& values) {
    return graph.constant(tn::Constant(pixels.device(), tn::f32, {3, 1, 1}, values));
  };
  tn::Value x = permute(cast(graph.input("x", tn::u8, pixels.shape()), tn::f32), {2, 0, 1});
  const int64_t kept = std::lround(crop_share * static_cast<double>(std::min(x.dim(1), x.dim(2))));
  for (const int32_t axis : {1, 2}) x = narrow(x, axis, (x.dim(axis) - kept) / 2, kept);
  x = resize(x, side, side, TN_RESIZE_BILINEAR) / 255 - for_channels({0.485F, 0.456F, 0.406F});
  graph.output("y", reshape(x / for_channels({0.229F, 0.224F, 0.225F}), prepared.shape()));
  compute(graph, pixels.device(), {{"x", pixels}, {"y", prepared}});
}

void classify(const Network& net, const Words& paths) {
  const tn::Tensor images(net.device, tn::f32, {std::ssize(paths), 3, side, side});
  for (int64_t i = 0; i < std::ssize(paths); ++i) {
    prepare(read_ppm(net.device, paths[i]), images.narrow(0, i, 1));
  }
  net.graph.output("y", resnet18(net, net.graph.input("images", tn::f32, images.shape())));
  const std::vector<float> all = net.run({{"images", images}});
  const size_t classes = all.size() / paths.size();
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::span logits(&all[i * classes], classes);
    std::printf("class %td:", std::max_element(logits.begin(), logits.end()) - logits.begin());
    print_numbers(logits);
  }
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  return example::run_network(argc, argv, "image.ppm", example::classify);
}
