// Arrays, textures and surfaces.
#include "tests/cuda/support.h"

namespace tenon::test {
namespace {

class Textures : public OnGpu {
 protected:
  // The values of expressions in which `t` is the texture.
  std::vector<float> sample(const cu::Texture& texture,
                            const std::vector<std::string>& expressions) const {
    std::string body;
    for (const std::string& expression : expressions) body += "*out++ = " + expression + ";";
    const tn::Tensor out(device, tn::f32, {std::ssize(expressions)});
    kernel("(cudaTextureObject_t t, float* out) {" + body + "}").launch({1, 1}, {texture, out});
    return out.read<float>();
  }

  template <class T>
  cu::Array filled(const cu::ArraySpec& spec, const std::vector<T>& texels) const {
    cu::Array array(device, spec);
    array.write(texels);
    return array;
  }

  static std::vector<float> counting(size_t count) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 0);
    return values;
  }
};

TEST_F(Textures, ArraysCopyInAndOutInEveryDimension) {
  const std::vector<float> values = counting(120);
  for (const cu::ArraySpec& spec : {cu::ArraySpec{TN_CUDA_FORMAT_F32, 4, 30},
                                    {TN_CUDA_FORMAT_U16, 2, 15, 8},
                                    {TN_CUDA_FORMAT_I8, 1, 5, 12, 8}}) {
    const tn::Buffer buffer(device, 496);
    const cu::Array copy(device, spec);
    filled(spec, values).copy_to(buffer, 16, stream);
    copy.copy_from(buffer, 16, stream);
    std::vector<float> back(120);
    copy.read(back, stream);
    stream.wait();
    EXPECT_EQ(back, values);
    EXPECT_REFUSED(TN_INVALID_ARGUMENT, "has 480 bytes, not 4", copy.write(counting(1)));
    EXPECT_REFUSED(TN_INVALID_ARGUMENT, "outside", copy.copy_to(buffer, 32));
  }
}

TEST_F(Textures, InterpolateInEveryDimension) {
  const cu::Sampling linear{TN_CUDA_SAMPLE_LINEAR_FILTER};
  EXPECT_THAT(
      sample(cu::Texture(filled({.width = 8}, counting(8)), linear), {"tex1D<float>(t, 2.75f)"}),
      ElementsAre(2.25));
  EXPECT_THAT(sample(cu::Texture(filled({.width = 4, .height = 2}, counting(8)), linear),
                     {"tex2D<float>(t, 2.0f, 1.0f)"}),
              ElementsAre(3.5));
  const cu::Array cube = filled({.width = 2, .height = 2, .depth = 2}, counting(8));
  EXPECT_THAT(sample(cu::Texture(cube, linear), {"tex3D<float>(t, 1.5f, 0.5f, 0.75f)"}),
              ElementsAre(2));
  EXPECT_THAT(sample(cu::Texture(cube), {"tex3D<float>(t, 1.2f, 0.9f, 1.1f)"}), ElementsAre(5));
}

TEST_F(Textures, AddressModesDecideWhatLiesOutside) {
  const cu::Array line = filled({.width = 4}, counting(4));
  for (const auto& [mode, value] : {std::pair{TN_CUDA_ADDRESS_CLAMP, 3},
                                    {TN_CUDA_ADDRESS_WRAP, 1},
                                    {TN_CUDA_ADDRESS_MIRROR, 2},
                                    {TN_CUDA_ADDRESS_BORDER, -7}}) {
    const cu::Texture texture(
        line, {.flags = TN_CUDA_SAMPLE_NORMALIZED_COORDS, .address = {mode}, .border = {-7}});
    EXPECT_THAT(sample(texture, {"tex1D<float>(t, 1.375f)"}), ElementsAre(value)) << mode;
  }
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "TN_CUDA_SAMPLE_NORMALIZED_COORDS",
                 cu::Texture(line, {.address = {TN_CUDA_ADDRESS_WRAP}}));
}

TEST_F(Textures, IntegersReadAsTheyAreOrAsLight) {
  const cu::Array pixel =
      filled({TN_CUDA_FORMAT_U8, 4, 1, 1}, std::vector<uint8_t>{51, 128, 255, 0});
  EXPECT_THAT(sample(cu::Texture(pixel), {"tex2D<uchar4>(t, 0, 0).y"}), ElementsAre(128));
  EXPECT_NEAR(
      sample(cu::Texture(pixel, {TN_CUDA_SAMPLE_NORMALIZED_READ}), {"tex2D<float4>(t, 0, 0).x"})[0],
      0.2, 1e-6);
  // ((128 / 255 + 0.055) / 1.055) ^ 2.4, to half of the step between codes
  EXPECT_NEAR(sample(cu::Texture(pixel, {TN_CUDA_SAMPLE_NORMALIZED_READ | TN_CUDA_SAMPLE_SRGB}),
                     {"tex2D<float4>(t, 0, 0).y"})[0],
              0.21586, 0.0018);
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "TN_CUDA_SAMPLE_NORMALIZED_READ",
                 cu::Texture(pixel, {TN_CUDA_SAMPLE_LINEAR_FILTER}));
}

TEST_F(Textures, EachMipLevelHasItsOwnTexels) {
  const cu::Array mipmapped(device, {.width = 8, .height = 8, .levels = 4});
  for (uint32_t level = 0; level < 4; ++level) {
    const uint32_t side = mipmapped.level(level).info().width;
    EXPECT_EQ(side, 8 >> level);
    std::vector<float> texels = counting(size_t{side} * side);
    for (float& texel : texels) texel += 100.0F * level;
    mipmapped.level(level).write(texels);
  }
  // At the centre, a level's four middle texels average to the mean of them all.
  const auto at = [](const char* level) {
    return cat("tex2DLod<float>(t, 0.5f, 0.5f, ", level, ")");
  };
  constexpr uint32_t smooth =
      TN_CUDA_SAMPLE_LINEAR_FILTER | TN_CUDA_SAMPLE_LINEAR_MIPMAPS | TN_CUDA_SAMPLE_EXACT_TRILINEAR;
  EXPECT_THAT(
      sample(cu::Texture(mipmapped, {smooth}), {at("0"), at("1"), at("2"), at("3"), at("0.5f")}),
      ElementsAre(31.5, 107.5, 201.5, 300, 69.5));
  EXPECT_THAT(sample(cu::Texture(mipmapped, {.flags = smooth, .min_level = 1, .max_level = 2}),
                     {at("0"), at("3")}),
              ElementsAre(107.5, 201.5));
  // A gradient of one texel asks for level 0.
  EXPECT_THAT(
      sample(cu::Texture(mipmapped, {.flags = smooth, .max_anisotropy = 1, .level_bias = 2}),
             {"tex2DGrad<float>(t, 0.5f, 0.5f, {0.125f, 0}, {0, 0.125f})"}),
      ElementsAre(201.5));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "no level 4", mipmapped.level(4));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "mipmapped", mipmapped.write(counting(64)));
}

TEST_F(Textures, MipmapsHaveOneAndThreeDimensionsToo) {
  const cu::Array line(device, {.width = 4, .levels = 2}),
      cube(device, {.width = 4, .height = 4, .depth = 4, .levels = 2});
  line.level(1).write(counting(2));
  cube.level(1).write(counting(8));
  EXPECT_THAT(sample(cu::Texture(line), {"tex1DLod<float>(t, 0.75f, 1)"}), ElementsAre(1));
  EXPECT_THAT(sample(cu::Texture(cube), {"tex3DLod<float>(t, 0.25f, 0.75f, 0.75f, 1)"}),
              ElementsAre(6));
}

TEST_F(Textures, LieOverLinearAndPitchedBuffers) {
  const tn::Buffer buffer = floats(counting(256)).buffer();
  EXPECT_THAT(sample(cu::Texture(buffer, {.channels = 2, .width = 64, .offset = 512}),
                     {"tex1Dfetch<float2>(t, 3).y"}),
              ElementsAre(135));
  const cu::Texture rows(buffer, {.width = 5, .height = 4, .pitch_bytes = 256},
                         {TN_CUDA_SAMPLE_LINEAR_FILTER});
  EXPECT_THAT(sample(rows, {"tex2D<float>(t, 1.5f, 2.0f)", "tex2D<float>(t, 9.0f, 0.5f)"}),
              ElementsAre(97, 4));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "pitch must be a multiple",
                 cu::Texture(buffer, {.width = 5, .height = 4}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "outside", cu::Texture(buffer, {.width = 257}));
}

TEST_F(Textures, ASurfaceWriteReadsBack) {
  const cu::Kernel paint = kernel(
      "(cudaSurfaceObject_t s) { surf2Dwrite(int(threadIdx.y * 10 + threadIdx.x), s, threadIdx.x * "
      "4, threadIdx.y); }");
  const cu::Array plain(device,
                        {.format = TN_CUDA_FORMAT_I32, .width = 3, .height = 2, .surface = true});
  const cu::Array level =
      cu::Array(
          device,
          {.format = TN_CUDA_FORMAT_I32, .width = 6, .height = 4, .levels = 2, .surface = true})
          .level(1);
  for (const cu::Array& array : {plain, level}) {
    stall(stream);
    paint.launch({1, {3, 2}}, {cu::Surface(array)}, stream);  // released while the launch waits
    std::vector<int> texels(6);
    array.read(texels, stream);
    stream.wait();
    EXPECT_THAT(texels, ElementsAre(0, 1, 2, 10, 11, 12));
  }
}

TEST_F(Textures, ImpossibleArraysAreRefused) {
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "channels, not 3",
                 cu::Array(device, {.channels = 3, .width = 1}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "needs a width", cu::Array(device, {}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "at most 4 levels",
                 cu::Array(device, {.width = 8, .levels = 5}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "limits", cu::Array(device, {.width = 1 << 30, .height = 1}));
  EXPECT_REFUSED(TN_INVALID_ARGUMENT, "TN_CUDA_ARRAY_SURFACE",
                 cu::Surface(cu::Array(device, {.width = 1})));
}

}  // namespace
}  // namespace tenon::test
