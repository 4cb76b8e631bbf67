#include "apps/model/input_meter.h"

#include <algorithm>

namespace tenon::model {

InputMeter::InputMeter(const Model& model, int64_t chunk_size, int64_t chunk_count, int64_t batch,
                       bool with_output)
    : cache_(model, chunk_size, std::clamp<int64_t>(batch / chunk_size, 1, chunk_count)),
      pass_(model, cache_, tn::Arena::create(), {batch},
            [this, with_output](const Activations& all, tn::Value counted) {
              meter(std::span(all.products).first(all.products.size() - (with_output ? 0 : 1)),
                    counted);
              return std::vector<tn::Value>();
            }) {
  pass_.plan();
}

void InputMeter::meter(std::span<const Activations::Product> products, tn::Value counted) {
  std::map<const tn_value*, tn::Tensor> by_input;
  for (const auto& [weight, device, input] : products) {
    tn::Tensor& total = by_input[input.get()];
    if (!total) {
      total = tn::Tensor::zeros(device, tn::f32, {input.dim(-1)});
      input.graph().place(device);
      tn::Value squares = input * input;
      if (chunks_at_once() > 1) squares *= cast(reshape(counted, {counted.dim(0), 1}), tn::f32);
      const tn::Value before = input.graph().state(total);
      assign(before, before + sum(squares, 0));
    }
    sums_[weight] = total;
  }
}

// Sequences that have no chunk of their own repeat one, and their tokens count for nothing.
void InputMeter::add(std::span<const std::vector<Token>> chunks) {
  cache_.rewind();
  for (int64_t start = 0; start < cache_.context; start += pass_.limits().tokens) {
    const int64_t count = std::min(pass_.limits().tokens, cache_.context - start);
    std::vector<Token> tokens, counted;
    for (size_t i = 0; i < chunks_at_once(); ++i) {
      const Token* first = &chunks[i % chunks.size()][start];
      tokens.insert(tokens.end(), first, first + count);
      counted.insert(counted.end(), count, i < chunks.size() ? 1 : 0);
    }
    pass_.run({.tokens = tokens, .targets = counted});
  }
}

}  // namespace tenon::model
