// Enlarges a picture of four pixels with the GPU's own interpolation, and writes it as a PPM image.
#include <tenon/cuda.hpp>

#include <fstream>
#include <iostream>

namespace cuda = tn::cuda;

constexpr const char* source = R"(
extern "C" __global__ void resize(cudaTextureObject_t picture, uchar3* out, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const float4 colour = tex2D<float4>(picture, (x + 0.5f) / width, (y + 0.5f) / height);
  out[y * width + x] = make_uchar3(rintf(255 * colour.x), rintf(255 * colour.y), rintf(255 * colour.z));
})";

int main(int argc, char** argv) try {
  const tn::Device device = tn::Device::open("cuda:0");
  const cuda::Array picture(device,
                            {.format = TN_CUDA_FORMAT_U8, .channels = 4, .width = 2, .height = 2});
  picture.write(std::vector<uint8_t>{200, 0, 0, 255, 0, 200, 0, 255,        // red, green
                                     0, 0, 200, 255, 200, 200, 200, 255});  // blue, grey
  const cuda::Texture texture(picture,
                              {TN_CUDA_SAMPLE_LINEAR_FILTER | TN_CUDA_SAMPLE_NORMALIZED_COORDS |
                               TN_CUDA_SAMPLE_NORMALIZED_READ});

  constexpr int width = 321, height = 241;
  const tn::Tensor image(device, tn::u8, {height, width, 3});
  const cuda::Kernel resize(device, cuda::Program(source).compile(), "resize");
  resize.launch({.grid = {(width + 15) / 16, (height + 15) / 16}, .block = {16, 16}},
                {texture, image, width, height});

  const std::vector<uint8_t> pixels = image.read<uint8_t>();
  const char* path = argc > 1 ? argv[1] : "resized.ppm";
  std::ofstream file(path, std::ios::binary);
  file << "P6 " << width << ' ' << height << " 255\n" << std::string(pixels.begin(), pixels.end());
  if (!file.flush()) throw std::runtime_error(std::string("cannot write ") + path);
  std::cout << "wrote " << path << '\n';

  // A corner keeps its colour, and the centre is the mean of all four.
  return pixels.front() == 200 && pixels[pixels.size() / 2] == 100 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
