/* app FILE PLUGIN...: an app that uses only what ABI 1.0 has. It stores weights in FILE, and runs a
 * graph of them on the CPU together with each build of plugin.c. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/cuda.h>
#include <tenon/formats.h>

#include "counter.h"

static void expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\nlast error: %s\n", what, tn_last_error());
  exit(1);
}
#define EXPECT(condition) expect(condition, #condition)
#define CHECK(call) expect((call) == TN_OK, #call)

static void write_filter(const char* path) {
  const float taps[] = {1, 10};
  const uint32_t stride = 2;
  const tn_writer_options options = {.size = sizeof options};
  const tn_meta meta = {
      .size = sizeof meta, .type = TN_META_U32, .key = "stride", .data = &stride, .count = 1};
  const tn_file_tensor tensor = {.size = sizeof tensor,
                                 .type = TN_F32,
                                 .name = "taps",
                                 .rank = 3,
                                 .shape = (int64_t[]){1, 1, 2}};
  tn_writer* writer;
  CHECK(tn_writer_create(path, &options, &writer));
  CHECK(tn_writer_set_meta(writer, &meta));
  CHECK(tn_writer_add_tensor(writer, &tensor));
  CHECK(tn_writer_write(writer, taps, sizeof taps));
  CHECK(tn_writer_commit(writer));
  tn_writer_release(writer);
}

static tn_value* apply_filter(const char* path, tn_device* cpu, tn_value* x) {
  tn_file* file;
  tn_meta meta = {.size = sizeof meta};
  tn_file_tensor stored = {.size = sizeof stored};
  tn_constant* taps;
  CHECK(tn_file_open(path, &file));
  CHECK(tn_file_meta_at(file, (uint64_t)tn_file_find_meta(file, "stride"), &meta));
  CHECK(tn_file_tensor_at(file, 0, &stored));
  CHECK(tn_constant_create(cpu, stored.type, (uint32_t)stored.rank, stored.shape, stored.data,
                           stored.bytes, &taps));
  const tn_window_options options = {.size = sizeof options,
                                     .stride = {*(const uint32_t*)meta.data}};
  tn_value* y = tn_conv(x, tn_graph_constant(tn_value_graph(x), "taps", taps), &options);
  tn_constant_release(taps);
  tn_file_release(file);
  return y;
}

static tn_device* open_plugin(tn_runtime* runtime, const char* path) {
  uint32_t count;
  tn_plugin_report report = {.size = sizeof report};
  tn_device* device;
  CHECK(tn_runtime_load_plugin(runtime, path));
  CHECK(tn_runtime_plugin_count(runtime, &count));
  CHECK(tn_runtime_plugin_report(runtime, count - 1, &report));
  CHECK(tn_device_open(runtime, report.backend, NULL, &device));
  return device;
}

static void run_with(tn_device* device, tn_device* cpu, const char* path) {
  tn_graph* graph;
  CHECK(tn_graph_create(&graph));
  const tn_dim shape[] = {tn_graph_symbol(graph, "batch", 8), 1, 4};
  tn_value* x = tn_clamp(tn_scale(tn_graph_input(graph, "x", TN_F32, 3, shape), 2, 1), 0, 8);
  tn_value* y = tn_reshape(apply_filter(path, cpu, x), 3, (tn_dim[]){-1, 1, 1});
  const tn_attention_options causal = {.size = sizeof causal, .flags = TN_ATTENTION_CAUSAL};
  tn_graph_output(graph, "y", tn_attention(tn_scale(y, 0, 0), y, y, &causal)); /* running means */

  tn_plan* plan;
  const tn_plan_options options = {.size = sizeof options};
  tn_plan_info info = {.size = sizeof info};
  CHECK(tn_plan_create(graph, (tn_device*[]){device, cpu}, 2, &options, &plan));
  CHECK(tn_plan_describe(plan, device, &info));
  EXPECT(info.parts >= 1);

  float numbers[] = {1, 2, -3, 4};
  tn_binding bindings[] = {{"x", NULL, 0}, {"y", NULL, 0}};
  CHECK(tn_tensor_create(device, TN_F32, 3, (int64_t[]){1, 1, 4}, &bindings[0].tensor));
  CHECK(tn_tensor_write(bindings[0].tensor, 0, numbers, sizeof numbers, NULL));
  CHECK(tn_plan_create_output(plan, "y", bindings, 1, &bindings[1].tensor));
  CHECK(tn_plan_run(plan, bindings, 2, NULL));
  CHECK(tn_tensor_read(bindings[1].tensor, 0, numbers, 2 * sizeof(float), NULL));
  EXPECT(fabsf(numbers[0] - 53) < 1e-4F && fabsf(numbers[1] - (53 + 80) / 2.0F) < 1e-4F);

  const void* table;
  uint64_t runs;
  CHECK(tn_device_extension(device, COUNTER_EXTENSION, &table));
  CHECK(((const counter_table*)table)->runs(bindings[0].tensor, &runs));
  EXPECT(runs == info.parts);
  EXPECT(tn_cuda_device_wait(device) == TN_UNSUPPORTED);

  tn_tensor_release(bindings[0].tensor);
  tn_tensor_release(bindings[1].tensor);
  tn_plan_release(plan);
  tn_graph_release(graph);
}

int main(int argc, char** argv) {
  EXPECT(argc > 2 && TN_ABI_MAJOR_OF(tn_abi_version()) == TN_ABI_MAJOR);
  write_filter(argv[1]);
  const tn_runtime_options options = {.size = sizeof options};
  tn_runtime* runtime;
  tn_device* cpu;
  CHECK(tn_runtime_create(&options, &runtime));
  CHECK(tn_device_open(runtime, "cpu", "threads=1", &cpu));
  for (int i = 2; i < argc; ++i) {
    printf("%s\n", argv[i]);
    tn_device* device = open_plugin(runtime, argv[i]);
    run_with(device, cpu, argv[1]);
    tn_device_release(device);
  }
  tn_device_release(cpu);
  tn_runtime_release(runtime);
  return 0;
}
