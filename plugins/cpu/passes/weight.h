// One of a matmul's weights, with the kernel for its type.
#pragma once

#include "common/types.h"
#include "plugins/cpu/passes/activations.h"

namespace tenon::cpu {

class Weight {
 public:
  Weight(const sdk::View& view, const Setup& setup)
      : view_(view), storage_(setup.storage(view.storage)) {
    if (setup.target.pairs != nullptr) paired_ = setup.target.pairs->of_type(storage_.type);
    if (is_quantized(storage_.type)) {
      quantized_ = setup.target.quantized.of_type(storage_.type);
    } else {
      dense_ = setup.target.dense.multiply(storage_.type);
      windowed_ = setup.target.dense.multiply_windows(storage_.type);
      element_bytes_ = bytes_of(storage_.type, 1);
    }
  }

  int64_t many_rows() const { return paired_.fewest_rows; }

  ActivationForm form(bool many) const {
    if (many && paired_.multiply != nullptr) return FloatForm::pairs;
    return dense_ != nullptr ? ActivationForm(FloatForm::floats) : quantized_.rounding;
  }

  void resize(Symbols symbols) {
    const size_t batch_rank = view_.shape.size() - 2;
    entries_.resize(std::span(view_.shape).first(batch_rank), view_.layout.strides, symbols);
    offset_ = view_.layout.offset.at(symbols);
    depth_ = view_.shape.back().at(symbols);
    column_stride_ = view_.layout.strides[batch_rank].at(symbols);
    depth_stride_ = depth_ == 1 ? 1 : view_.layout.strides.back().at(symbols);
  }

  // `further` is how many elements on from the batch entry's weights these are.
  void multiply(const Context& context, const ActivationBlock& block, int form, int64_t entry,
                int64_t further, Range columns, Products products) const {
    const int64_t offset = offset_ + entries_.offset(entry) + further;
    const u8* data =
        dense_ != nullptr
            ? context.address(storage_) + (offset + columns.first * column_stride_) * element_bytes_
            : static_cast<const Constant*>(storage_.constant)
                  ->panel_of_row(offset / depth_ + columns.first);
    const FloatMatrices matrix{data, columns.count, depth_, column_stride_, depth_stride_};
    if (block.windows != nullptr) return windowed_(*block.windows, block.rows, matrix, products);
    if (block.forms[form] == ActivationForm(FloatForm::pairs))
      return paired_.multiply(block.as<PairRows>(form), block.rows, matrix, products);
    if (dense_ != nullptr)
      return dense_(block.as<FloatRows>(form), block.rows, matrix, products, false);
    quantized_.multiply(block.as<ByteRows>(form), block.rows, data, columns.pieces(panel_width),
                        depth_ / unit_size, products);
  }

 private:
  const sdk::View& view_;
  const sdk::Storage& storage_;
  DenseKernels::Multiply dense_ = nullptr;
  DenseKernels::MultiplyWindows windowed_ = nullptr;
  PairKernels::OfType paired_{};
  QuantizedKernels::OfType quantized_{};
  int64_t element_bytes_ = 0;

  Walk entries_;
  int64_t offset_ = 0;
  int64_t depth_ = 0;
  int64_t column_stride_ = 0;
  int64_t depth_stride_ = 0;
};

}  // namespace tenon::cpu
