// What the two networks share: their command line, their weights, and running them.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <tenon/formats.hpp>
#include <tenon/tenon.hpp>

namespace example {

// A graph on a device, whose weights come from a file by name.
struct Network {
  tn::Device device;
  tn::File file;
  bool timed;
  tn::Graph graph = {};

  tn::Value weight(const std::string& name) const {
    return graph.constant(name, file.constant(name, device));
  }

  // The output "y". A timed network also reports the median of further runs, and each group's time.
  std::vector<float> run(std::vector<tn::Binding> bindings) const {
    const tn::Plan plan(graph, device);
    const tn::Tensor y = plan.run(bindings)["y"];
    bindings.emplace_back("y", y);
    std::vector<double> times;
    for (double spent = 0; timed && (spent < 500 || times.size() < 3); spent += times.back()) {
      using Clock = std::chrono::steady_clock;
      const Clock::time_point start = Clock::now();
      plan.run_into(bindings);
      times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    if (timed) {
      std::fprintf(stderr, "%.3f ms on %s\n", times[times.size() / 2], device.id().c_str());
      for (const tn::GroupProfile& group : plan.profile(bindings))
        std::fprintf(stderr, "%10.1f us  %s\n", group.seconds * 1e6, group.label.c_str());
    }
    return y.read<float>();
  }
};

inline void print_numbers(std::span<const float> numbers) {
  for (const float number : numbers) std::printf(" %.7g", number);
  std::printf("\n");
}

using Words = std::vector<std::string>;

// Reads `[--device ID] [--time] MODEL ITEM...`, and gives the items to `run` as one batch.
inline int run_network(int argc, char** argv, const char* item,
                       void (*run)(const Network&, const Words&)) try {
  Words words;
  tn::Text device;
  bool timed = false;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (word == "--device" && i + 1 < argc) {
      device = argv[++i];
    } else if (word == "--time") {
      timed = true;
    } else {
      words.push_back(word);
    }
  }
  if (words.size() < 2) {
    std::fprintf(stderr, "usage: %s [--device ID] [--time] model.safetensors %s...\n", argv[0],
                 item);
    return 2;
  }
  run({tn::Device::open(device), tn::File(words[0]), timed}, {words.begin() + 1, words.end()});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

}  // namespace example
