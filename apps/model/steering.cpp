#include "apps/model/steering.h"

#include "apps/model/failure.h"
#include "apps/model/file_tensors.h"

namespace tenon::model {
namespace {

std::string direction_name(size_t block) { return fmt::format("direction.{}", block); }

std::vector<tn::Value> block_outputs(const Activations& activations, tn::Value /*targets*/) {
  return {activations.blocks.begin() + 1, activations.blocks.end()};
}

}  // namespace

void add_control_vector(ControlVector& sum, const tn::File& file, double scale,
                        const Config& config) {
  if (file.get<std::string>("general.architecture", "") != "controlvector") {
    reject("{} is not a control vector", file.path());
  }
  const std::vector<tn::FileTensor> tensors = file.tensors();
  if (tensors.empty()) reject("{} has no directions", file.path());
  sum.resize(config.layers);
  for (const tn::FileTensor& tensor : tensors) {
    int64_t block = 1;
    while (block < config.layers && direction_name(block) != tensor.name) ++block;
    if (block == config.layers) {
      reject("{}: the tensor {} is not one of the model's direction.1 to direction.{}", file.path(),
             tensor.name, config.layers - 1);
    }
    const std::vector<float> direction = read_vector(file, tensor.name, config.width);
    sum[block].resize(config.width);
    for (int64_t i = 0; i < config.width; ++i) sum[block][i] += scale * direction[i];
  }
}

void write_control_vector(tn::Writer& writer, const ControlVector& directions,
                          const Config& config) {
  writer.set("general.architecture", "controlvector");
  writer.set("controlvector.model_hint", config.architecture.name);
  writer.set("controlvector.layer_count", static_cast<int32_t>(directions.size() - 1));
  for (size_t block = 1; block < directions.size(); ++block) {
    writer.add(direction_name(block), tn::f32, {config.width});
  }
  for (size_t block = 1; block < directions.size(); ++block) {
    writer.write(directions[block].data(), directions[block].size() * sizeof(float));
  }
  writer.commit();
}

void steer(Model& model, const ControlVector& directions) {
  for (size_t i = 0; i < directions.size(); ++i) {
    if (directions[i].empty()) continue;
    Block& block = model.blocks[i];
    block.steering = tn::Constant(block.device, tn::f32, {model.config.width}, directions[i]);
  }
}

// The two prompts are two sequences of one step, so a shared beginning gives exact zeros.
Contrast::Contrast(const Model& model, int64_t context, int64_t batch, Method method)
    : cache_(model, context, 2),
      pass_(model, cache_, tn::Arena::create(), {std::max<int64_t>(batch / 2, 1)}, block_outputs),
      blocks_(model.blocks.size() - 1, {model.devices.front(), model.config.width, method}) {}

void Contrast::add(std::span<const Token> positive, std::span<const Token> negative) {
  cache_.rewind();
  const size_t most = pass_.limits().tokens;
  for (size_t start = 0; start < positive.size(); start += most) {
    const size_t count = std::min(most, positive.size() - start);
    std::vector<Token> both(&positive[start], &positive[start] + count);
    both.insert(both.end(), &negative[start], &negative[start] + count);
    pass_.run({both});
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const std::span<const float> outputs = pass_.result<float>(i);
      std::vector<float> rows(outputs.size() / 2);
      for (size_t j = 0; j < rows.size(); ++j) rows[j] = outputs[j] - outputs[rows.size() + j];
      blocks_[i].add(rows);
    }
  }
}

}  // namespace tenon::model
