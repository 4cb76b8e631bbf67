// An sdk::Program as the struct that kernels/program.cuh runs.
#pragma once

#include "plugins/cuda/plan/generate/writer.h"

namespace tenon::cuda {

// The most neighbouring columns, or if `down` rows, up to `limit`, that can go through the program
// together.
int widest_span(const sdk::Program& program, int limit, bool down = false);

// 8 points if that makes one vector of 16 bytes or less for each large operand, and otherwise 4.
int full_span(const Blueprint& blueprint, const sdk::Program& program, bool down = false);

// Whether a span along this axis is one aligned piece of memory.
bool moves_vectors(const sdk::Instruction& access, size_t axis, int width);

// For each register, how many rounds of reductions come before it is known.
std::vector<int> register_depths(const sdk::Program& program);

// How many registers the program's loads fill for each column.
int loaded_words(const sdk::Program& program);

// How many rounds of reductions it takes.
int reduction_passes(const sdk::Program& program);
int reduction_count(const sdk::Program& program);

// Whether it stores more than one value for each row.
bool stores_points(const sdk::Program& program);

// The `kept_steps` of a Row, whose threads may spend `registers` on it.
int kept_steps(const sdk::Program& program, int64_t columns, int threads, int span, int registers);

void write_program(Writer& out, std::string_view name, const sdk::Program& program, int width,
                   bool down = false);

}  // namespace tenon::cuda
