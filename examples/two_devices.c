/* One graph on two plugins. The example plugin runs the ops that it knows, and the CPU the rest.
 * Run it with that plugin installed, or with its directory in TENON_PLUGIN_PATH. */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

static void check(tn_status status) {
  if (status == TN_OK) return;
  fprintf(stderr, "%s\n", tn_last_error());
  exit(1);
}

int main(void) {
  tn_device* devices[2];
  check(tn_device_open(NULL, "example", NULL, &devices[0]));
  check(tn_device_open(NULL, "cpu", NULL, &devices[1]));

  /* y = sqrt(x * x) + x, for any length up to 1024 */
  tn_graph* graph;
  check(tn_graph_create(&graph));
  const tn_dim length = tn_graph_symbol(graph, "length", 1024);
  tn_value* input = tn_graph_input(graph, "x", TN_F32, 1, &length);
  tn_graph_output(graph, "y", tn_add(tn_sqrt(tn_mul(input, input)), input));

  tn_plan* plan;
  const char* explanation;
  check(tn_plan_create(graph, devices, 2, NULL, &plan));
  check(tn_plan_explain(plan, TN_EXPLAIN_TEXT, &explanation));
  fputs(explanation, stdout);

  /* Host memory serves as it is, without a copy. */
  float data[8] = {-3, -1, 2, 5};
  const int64_t shape[] = {4};
  tn_buffer* buffer;
  tn_binding bindings[] = {{"x", NULL, 0}, {"y", NULL, 0}};
  check(tn_buffer_wrap(devices[1], data, sizeof data, 0, NULL, NULL, &buffer));
  check(tn_tensor_view(buffer, 0, TN_F32, 1, shape, NULL, &bindings[0].tensor));
  check(tn_tensor_view(buffer, 4 * sizeof(float), TN_F32, 1, shape, NULL, &bindings[1].tensor));
  check(tn_plan_run(plan, bindings, 2, NULL));
  printf("y = %g %g %g %g\n", data[4], data[5], data[6], data[7]);

  for (int i = 0; i < 2; ++i) {
    tn_tensor_release(bindings[i].tensor);
    tn_device_release(devices[i]);
  }
  tn_buffer_release(buffer);
  tn_plan_release(plan);
  tn_graph_release(graph);
  return data[4] == 0 && data[5] == 0 && data[6] == 4 && data[7] == 10 ? 0 : 1;
}
