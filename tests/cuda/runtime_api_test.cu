// Memory and streams pass between Tenon and the runtime API, in both directions.
#include <tenon/cuda.h>

#include <cstdio>
#include <cstdlib>

static void expect(bool holds, const char* what) {
  if (holds) return;
  std::printf("failed: %s\n%s\n%s\n", what, tn_last_error(),
              cudaGetErrorString(cudaGetLastError()));
  std::exit(1);
}
#define SUCCEEDS(call) expect((call) == 0, #call)

__global__ void add_index(int* values) { values[threadIdx.x] += threadIdx.x; }

int main() {
  tn_device* device = nullptr;
  if (tn_device_open(nullptr, "cuda:0", nullptr, &device) != TN_OK) {
    std::printf("skipped: %s\n", tn_last_error());
    return 77;
  }
  constexpr int count = 64;
  constexpr size_t bytes = count * sizeof(int);
  cudaStream_t native = nullptr;
  int* theirs = nullptr;
  SUCCEEDS(cudaStreamCreateWithFlags(&native, cudaStreamNonBlocking));
  SUCCEEDS(cudaMalloc(&theirs, bytes));

  tn_stream* stream = nullptr;
  tn_buffer *borrowed = nullptr, *ours = nullptr;
  SUCCEEDS(tn_cuda_stream_wrap(device, native, nullptr, nullptr, &stream));
  SUCCEEDS(tn_buffer_wrap(
      device, theirs, bytes, 0, [](void* memory) { cudaFree(memory); }, theirs, &borrowed));
  SUCCEEDS(tn_buffer_create(device, TN_MEMORY_DEVICE, bytes, stream, &ours));

  const int start = 1000;
  SUCCEEDS(tn_cuda_stream_fill(stream, borrowed, 0, bytes, &start, sizeof start));
  add_index<<<1, count, 0, native>>>(theirs);
  SUCCEEDS(tn_buffer_copy(ours, 0, borrowed, 0, bytes, stream));
  add_index<<<1, count, 0, native>>>(static_cast<int*>(tn_buffer_address(ours)));

  // The runtime's kernel as Tenon's.
  cudaFunction_t function = nullptr;
  tn_cuda_kernel* kernel = nullptr;
  SUCCEEDS(cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(add_index)));
  SUCCEEDS(tn_cuda_kernel_wrap(device, function, nullptr, nullptr, &kernel));
  const tn_cuda_launch launch{sizeof launch, 0, {1}, {count}};
  const tn_cuda_argument argument = TN_CUDA_BUFFER(ours);
  SUCCEEDS(tn_cuda_kernel_launch(kernel, &launch, &argument, 1, stream));

  int values[count];
  SUCCEEDS(cudaStreamSynchronize(native));
  SUCCEEDS(cudaMemcpy(values, tn_buffer_address(ours), bytes, cudaMemcpyDeviceToHost));
  for (int i = 0; i < count; ++i)
    expect(values[i] == start + 3 * i, "each step ran once, in order");

  // The native stream goes before the buffers that were used on it.
  tn_stream_release(stream);
  SUCCEEDS(cudaStreamDestroy(native));
  tn_cuda_kernel_release(kernel);
  tn_buffer_release(borrowed);
  tn_buffer_release(ours);
  tn_device_release(device);
  SUCCEEDS(cudaDeviceSynchronize());
}
