/* Opens the core, computes and closes it, 100 times, and checks that no signal handler changed. */
#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <signal.h>
#include <tenon/tenon.h>

#define CALL(name) (__extension__(__typeof__(&(name))) dlsym(core, #name))

static float sum_up_to(void* core, int count) {
  tn_device* device = 0;
  tn_graph* graph = 0;
  tn_binding result = {"sum", 0, 0};
  float sum = -1;
  CALL(tn_device_open)(0, "cpu", 0, &device);
  CALL(tn_graph_create)(&graph);
  CALL(tn_graph_output)
  (graph, "sum", CALL(tn_sum)(CALL(tn_arange)(graph, TN_F32, count, 1, 1), 0, 0, 0));
  CALL(tn_tensor_create)(device, TN_F32, 0, 0, &result.tensor);
  CALL(tn_graph_compute)(graph, device, &result, 1);
  CALL(tn_tensor_read)(result.tensor, 0, &sum, sizeof sum, 0);
  CALL(tn_tensor_release)(result.tensor);
  CALL(tn_graph_release)(graph);
  CALL(tn_device_release)(device);
  return sum;
}

int main(int argc, char** argv) {
  struct sigaction before[_NSIG], after;
  for (int number = 1; number <= SIGRTMAX; ++number) sigaction(number, 0, &before[number]);
  for (int count = 1; count <= 100; ++count) {
    void* core = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
    if (core == 0 || 2 * sum_up_to(core, count) != (float)(count * (count + 1))) return 1;
    dlclose(core);
  }
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (sigaction(number, 0, &after) == 0 && after.sa_handler != before[number].sa_handler)
      return 2;
  }
  return 0;
}
