// Ends with a buffer, a stream, a plan and queued work in static objects, which were constructed
// before Tenon was first used and so are destroyed after anything of Tenon's own.
#include <tenon/tenon.hpp>

namespace {

struct Held {
  tn::Buffer buffer;
  tn::Stream stream;
  tn::Plan plan;
  ~Held() { tn_stream_wait(nullptr); }  // even a failure must work this late
};
Held held[2];

}  // namespace

int main(int, char** arguments) try {
  const std::terminate_handler own = std::get_terminate();
  tn::Runtime().load_plugin(arguments[1]);
  for (int i = 0; i < 2; ++i) {
    const tn::Device device = tn::Device::open(i == 0 ? "cpu" : "mock");
    const tn::Graph graph;
    graph.output("y", graph.arange(tn::f32, 1 << 20) * 2);
    held[i].buffer = tn::Buffer(device, 64);
    held[i].stream = tn::Stream(device);
    held[i].plan = tn::Plan(graph, device);
    held[i].plan.run({}, held[i].stream);
  }
  return std::get_terminate() == own && std::get_new_handler() == nullptr ? 0 : 2;
} catch (const std::exception&) {
  return 1;
}
