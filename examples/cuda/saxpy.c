/* Compiles a kernel at run time and launches it, in plain C and without a CUDA header. */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/cuda.h>

static const char text[] =
    "extern \"C\" __global__ void saxpy(int n, float a, const float* x, float* y) {\n"
    "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "  if (i < n) y[i] += a * x[i];\n"
    "}\n";

static void check(tn_status status) {
  if (status == TN_OK) return;
  fprintf(stderr, "%s\n", tn_last_error());
  exit(1);
}

int main(void) {
  const int n = 4;
  const float a = 2, x[] = {1, 2, 3, 4};
  float y[] = {10, 20, 30, 40};

  tn_device* device;
  tn_buffer *x_buffer, *y_buffer;
  check(tn_device_open(NULL, "cuda:0", NULL, &device));
  check(tn_buffer_create(device, TN_MEMORY_DEVICE, sizeof x, NULL, &x_buffer));
  check(tn_buffer_create(device, TN_MEMORY_DEVICE, sizeof y, NULL, &y_buffer));
  check(tn_buffer_write(x_buffer, 0, x, sizeof x, NULL));
  check(tn_buffer_write(y_buffer, 0, y, sizeof y, NULL));

  const tn_cuda_source source = {.size = sizeof source, .text = text};
  tn_cuda_program* program;
  tn_cuda_code* code;
  tn_cuda_kernel* kernel;
  check(tn_cuda_program_create(NULL, &source, &program));
  check(tn_cuda_program_compile(program, NULL, &code));
  check(tn_cuda_kernel_create(device, code, "saxpy", &kernel));

  const tn_cuda_launch launch = {.size = sizeof launch, .grid = {1}, .block = {32}};
  const tn_cuda_argument arguments[] = {TN_CUDA_VALUE(n), TN_CUDA_VALUE(a),
                                        TN_CUDA_BUFFER(x_buffer), TN_CUDA_BUFFER(y_buffer)};
  check(tn_cuda_kernel_launch(kernel, &launch, arguments, 4, NULL));
  check(tn_buffer_read(y_buffer, 0, y, sizeof y, NULL));
  printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);

  tn_cuda_kernel_release(kernel);
  tn_cuda_code_release(code);
  tn_cuda_program_release(program);
  tn_buffer_release(y_buffer);
  tn_buffer_release(x_buffer);
  tn_device_release(device);
  return y[0] == 12 && y[1] == 24 && y[2] == 36 && y[3] == 48 ? 0 : 1;
}
