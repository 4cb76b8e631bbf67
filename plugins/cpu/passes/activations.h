// A block of a matmul's activations, in each of the forms that its weights take.
#pragma once

#include <variant>

#include "plugins/cpu/program/interpreter.h"

namespace tenon::cpu {

// Floats, pairs of BF16, or bytes with a rounding.
enum class FloatForm { floats, pairs };
using ActivationForm = std::variant<FloatForm, Rounding>;

class ActivationForms {
 public:
  explicit ActivationForms(int64_t largest_depth) : largest_depth_(largest_depth) {}

  // The form's number.
  int add(const ActivationForm& form) {
    const auto found = std::find(forms_.begin(), forms_.end(), form);
    const auto number = static_cast<int>(found - forms_.begin());
    if (found == forms_.end()) forms_.push_back(form);
    return number;
  }

  bool has(const ActivationForm& form) const {
    return std::find(forms_.begin(), forms_.end(), form) != forms_.end();
  }
  int count() const { return static_cast<int>(forms_.size()); }
  const ActivationForm& operator[](int number) const { return forms_[number]; }

  // Of one row in the first `count` forms.
  int64_t row_bytes(int count) const {
    int64_t bytes = 0;
    for (int i = 0; i < count; ++i) {
      const auto* form = std::get_if<FloatForm>(&forms_[i]);
      bytes += form == nullptr             ? ByteRows::bytes(1, largest_depth_)
               : *form == FloatForm::pairs ? PairRows::bytes(1, largest_depth_)
                                           : FloatRows::bytes(1, largest_depth_);
    }
    return bytes;
  }

 private:
  int64_t largest_depth_;
  std::vector<ActivationForm> forms_;
};

struct ActivationBlock {
  const ActivationForms& forms;
  u8* data;
  int64_t rows;
  const WindowRows* windows = nullptr;  // in place of all the forms

  template <class Rows>
  Rows as(int form) const {
    return {reinterpret_cast<decltype(Rows::data)>(data + rows * forms.row_bytes(form)), rows};
  }
};

// Puts the program's row r at r + `shift` in the block.
class ActivationWriter final : public TileReceiver {
 public:
  ActivationWriter(const Target& target, const ActivationBlock& block, int64_t shift)
      : target_(target), block_(block), shift_(shift) {}

  void receive(const Tile& tile, const float* values) const override {
    for (int form = 0; form < block_.forms.count(); ++form) {
      if (const auto* rounding = std::get_if<Rounding>(&block_.forms[form])) {
        const auto rows = block_.as<ByteRows>(form);
        for_each_chunk(
            tile, values, ByteRows::chunk_length, [&](const float* from, int64_t row, Range part) {
              const Range units{part.first / unit_size % chunk_units, part.count / unit_size};
              target_.quantized.round(from, units, *rounding, rows.from(row, part.first));
            });
      } else if (block_.forms[form] == ActivationForm(FloatForm::pairs)) {
        const auto rows = block_.as<PairRows>(form);
        for_each_chunk(tile, values, INT64_MAX, [&](const float* from, int64_t row, Range part) {
          target_.pairs->round(from, part.count, rows.from(row, part.first));
        });
      } else {
        const auto rows = block_.as<FloatRows>(form);
        for_each_chunk(tile, values, FloatRows::chunk_length,
                       [&](const float* from, int64_t row, Range part) {
                         copy_(from, rows.at(row, part.first), part.count);
                       });
      }
    }
  }

 private:
  // Calls write(values, row of the block, columns).
  template <class Write>
  void for_each_chunk(const Tile& tile, const float* values, int64_t length, Write write) const {
    for (int64_t row = tile.rows.first; row < tile.rows.end(); ++row) {
      for (int64_t at = tile.columns.first; at < tile.columns.end();) {
        const int64_t count = std::min(tile.columns.end() - at, length - at % length);
        write(values, row + shift_, Range{at, count});
        values += count;
        at += count;
      }
    }
  }

  const Target& target_;
  const ActivationBlock& block_;
  int64_t shift_;
  MoveKernels::Convert copy_ = target_.moves.of_type(TN_F32).read;
};

}  // namespace tenon::cpu
