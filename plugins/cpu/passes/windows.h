// Activations that need no copy: one F32 load in which the rows, not the depth, run along memory. A
// convolution's are such, and a copy would hold each pixel once for every place in the kernel.
#pragma once

#include "plugins/cpu/context.h"
#include "plugins/cpu/program/walk.h"

namespace tenon::cpu {

class Windows {
 public:
  Windows(const sdk::Program& activation, const Setup& setup)
      : program_(activation), load_(activation.code[0]) {
    const Size& step =
        load_.layout.strides.empty() ? Size() : load_.layout.strides[activation.outer_rank - 1];
    if (activation.code.size() == 1 && load_.kind == sdk::Instruction::Kind::load &&
        setup.storage(load_.storage).type == TN_F32 && activation.columns().fixed() &&
        activation.columns().constant() <= deepest && step.fixed() && step.constant() >= 1 &&
        step.constant() <= WindowRows::largest_step) {
      storage_ = &setup.storage(load_.storage);
      depth_offsets_.resize(activation.columns().constant());
    }
  }

  // Tells whether the activations are windows.
  bool resize(Symbols symbols) {
    if (storage_ == nullptr) return false;
    const std::span shape(program_.shape), strides(load_.layout.strides);
    rows_.resize(shape.first(program_.outer_rank), strides, symbols);
    depth_.resize(shape.subspan(program_.outer_rank), strides.subspan(program_.outer_rank),
                  symbols);
    depth_.list_offsets({0, std::ssize(depth_offsets_)}, load_.layout.offset.at(symbols),
                        depth_offsets_.data());
    // An axis whose symbol is 1 drops out of the walk, and another one's stride takes its place.
    if (rows_.stride() < 1 || rows_.stride() > WindowRows::largest_step) return false;
    // At a stride of many powers of two, the whole depth would crowd into a few cache sets.
    return rows_.run_length() >= shortest_run && depth_.stride() % 256 != 0;
  }

  // The rows that follow each other in memory.
  int64_t run_length() const { return rows_.run_length(); }

  WindowRows block(const Context& context, Range rows, int64_t* row_offsets) const {
    rows_.list_offsets(rows, 0, row_offsets);
    return {context.address<float>(*storage_), row_offsets, depth_offsets_.data(), rows_.stride()};
  }

 private:
  static constexpr int64_t shortest_run = 5;
  static constexpr int64_t deepest = 1 << 16;

  const sdk::Program& program_;
  const sdk::Instruction& load_;
  const sdk::Storage* storage_ = nullptr;
  Walk rows_;
  Walk depth_;
  std::vector<int64_t> depth_offsets_;
};

}  // namespace tenon::cpu
