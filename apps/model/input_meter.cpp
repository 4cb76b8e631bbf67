#include "apps/model/input_meter.h"

namespace tenon::model {

InputMeter::InputMeter(const Model& model, int64_t chunk_size, int64_t batch, bool with_output)
    : cache_(model, chunk_size),
      pass_(model, cache_, tn::Arena::create(), {batch},
            [this, with_output](const Activations& all, tn::Value /*targets*/) {
              meter(std::span(all.products).first(all.products.size() - (with_output ? 0 : 1)));
              return std::vector<tn::Value>();
            }) {}

void InputMeter::meter(std::span<const Activations::Product> products) {
  std::map<const tn_value*, tn::Tensor> by_input;
  for (const auto& [weight, device, input] : products) {
    tn::Tensor& total = by_input[input.get()];
    if (!total) {
      total = tn::Tensor::zeros(device, tn::f32, {input.dim(-1)});
      input.graph().place(device);
      const tn::Value before = input.graph().state(total);
      assign(before, before + sum(input * input, 0));
    }
    sums_[weight] = total;
  }
}

void InputMeter::add(std::span<const Token> chunk) {
  cache_.rewind();
  const size_t most = pass_.limits().tokens;
  for (size_t start = 0; start < chunk.size(); start += most) {
    pass_.run({chunk.subspan(start, std::min(most, chunk.size() - start))});
  }
}

}  // namespace tenon::model
