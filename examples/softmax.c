/* The C API from start to end: softmax(x W^T) for two rows, on the best device. */
#include <stdio.h>
#include <tenon/tenon.h>

int main(void) {
  const float weights[3][2] = {{1, 0}, {0, 1}, {1, 1}};
  const float rows[2][2] = {{0, 0}, {1, 2}};
  float result[2][3] = {{0}};

  tn_device* device = NULL;
  tn_constant* w = NULL;
  tn_tensor *x = NULL, *y = NULL;
  tn_graph* graph = NULL;
  int failed =
      tn_device_open(NULL, NULL, NULL, &device) ||
      tn_constant_create(device, TN_F32, 2, (int64_t[]){3, 2}, weights, sizeof weights, &w) ||
      tn_tensor_create(device, TN_F32, 2, (int64_t[]){2, 2}, &x) ||
      tn_tensor_create(device, TN_F32, 2, (int64_t[]){2, 3}, &y) ||
      tn_tensor_write(x, 0, rows, sizeof rows, NULL) || tn_graph_create(&graph);
  if (!failed) {
    /* Building needs no checks: the first error comes out of the call that uses the graph. */
    tn_value* input = tn_graph_input(graph, "x", TN_F32, 2, (tn_dim[]){2, 2});
    tn_graph_output(graph, "y", tn_softmax(tn_linear(input, tn_graph_constant(graph, "w", w)), -1));

    const tn_binding bindings[] = {{"x", x, 0}, {"y", y, 0}};
    failed = tn_graph_compute(graph, device, bindings, 2) ||
             tn_tensor_read(y, 0, result, sizeof result, NULL);
  }
  if (failed) fprintf(stderr, "%s\n", tn_last_error());

  tn_graph_release(graph);
  tn_tensor_release(y);
  tn_tensor_release(x);
  tn_constant_release(w);
  tn_device_release(device);
  if (failed) return 1;

  for (int i = 0; i < 2; ++i) printf("%.4f %.4f %.4f\n", result[i][0], result[i][1], result[i][2]);
  return result[1][2] > 0.6652F && result[1][2] < 0.6653F ? 0 : 1; /* e^3 / (e + e^2 + e^3) */
}
