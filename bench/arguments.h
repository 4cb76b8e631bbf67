// The arguments that the benchmarks take beside Google Benchmark's own.
#pragma once

#include <benchmark/benchmark.h>
#include <tenon/tenon.hpp>

#include <cstdio>
#include <string_view>

namespace tenon::bench {

struct Arguments {
  tn::Device device;
  bool json = false;
  bool take_turns = false;  // wait for a line on stdin after each case, so that a peer can time it
};

inline void print_usage() {
  std::puts("[--device=ID] [--device-options=KEY=VALUE,...] [--json] [--take-turns], and:");
  benchmark::PrintDefaultHelp();
}

// Gives the exit code of a benchmark program whose work is `run`.
inline int run_program(int argc, char** argv, void (*run)(const Arguments&)) try {
  // Hundreds of cases are too many for the default of half a second each.
  std::string shorter = "--benchmark_min_time=0.05";
  std::vector<char*> words(argv, argv + argc);
  words.insert(words.begin() + 1, shorter.data());
  int count = argc + 1;
  benchmark::Initialize(&count, words.data(), print_usage);

  Arguments arguments;
  tn::Text id;
  tn::Text options;
  for (const std::string_view word : tn::List(words.data() + 1, count - 1)) {
    if (word.starts_with("--device=")) {
      id = &word[word.find('=')] + 1;
    } else if (word.starts_with("--device-options=")) {
      options = &word[word.find('=')] + 1;
    } else if (word == "--json") {
      arguments.json = true;
    } else if (word == "--take-turns") {
      arguments.take_turns = true;
    } else {
      throw std::invalid_argument("unknown argument " + std::string(word) + "; see --help");
    }
  }
  arguments.device = tn::Device::open(id, options);
  run(arguments);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}

}  // namespace tenon::bench
