// A plain float64 forward pass, which shares no code with the one under test.
#pragma once

#include <span>

#include "tests/models/tiny_model.h"

namespace tenon::test {

using Row = std::vector<double>;
using Rows = std::vector<Row>;

// Each has a row for each token.
struct Reference {
  Rows logits;
  std::vector<Rows> blocks;
  std::map<std::string, Rows> inputs;  // of each matrix, by its name
};

// steering[k], where there is one, is added to block k's output.
Reference reference_forward(const TinyModel& model, const std::vector<int32_t>& tokens,
                            const std::map<int, Row>& steering = {});

Row log_probabilities(const Row& logits);

// The L2 norm of the difference over that of `expected`; infinite if their sizes differ.
double relative_error(std::span<const float> actual, std::span<const Row> expected);

}  // namespace tenon::test
