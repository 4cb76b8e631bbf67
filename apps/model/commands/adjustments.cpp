#include "apps/model/commands/adjustments.h"

#include "apps/model/failure.h"

namespace tenon::model {

void Adjustments::Request::declare(cli::Options& options, const std::string& what) {
  options.add(flag, plain, what + "; may be repeated").value("PATH");
  options.add(flag + "-scaled", scaled, "The same, with a scale").value("PATH:SCALE");
  options.add(flag + "-layer-range", layers, "Apply them only to these layers, counted from 0")
      .value("FIRST LAST")
      .values(2)
      .range(0);
}

std::vector<std::pair<std::string, float>> Adjustments::Request::files() const {
  if (!layers.empty() && (layers.size() != 2 || layers[0] > layers[1])) {
    throw cli::UsageError(flag + "-layer-range takes one first layer, and then one last layer");
  }
  std::vector<std::pair<std::string, float>> all;
  all.reserve(plain.size() + scaled.size());
  for (const std::string& path : plain) all.emplace_back(path, 1);
  for (const std::string& text : scaled) all.push_back(tools::parse_scaled(text));
  return all;
}

bool Adjustments::Request::covers(int64_t layer) const {
  return layers.empty() || (layers[0] <= layer && layer <= layers[1]);
}

void Adjustments::Request::check_range(bool anything_covered) const {
  if (layers.empty() || anything_covered) return;
  reject("{0}-layer-range {1} {2} leaves nothing of {0} to apply", flag, layers[0], layers[1]);
}

void Adjustments::declare(cli::Options& options) {
  lora_.declare(options, "A LoRA adapter: a GGUF file or a PEFT folder");
  control_.declare(options, "A control vector");
}

bool Adjustments::adapts(const std::string& tensor) const {
  return lora_.covers(tensor.starts_with("blk.") ? std::stoll(tensor.substr(4)) : -1);
}

void Adjustments::read(const tn::File& file, cli::Context& context) {
  bool adapted = false;
  for (const auto& [path, scale] : lora_.files()) {
    const tools::Adapter& adapter = adapters_.emplace_back(path, scale, file, context.cpu());
    paths_.insert(paths_.end(), adapter.paths().begin(), adapter.paths().end());
    for (const auto& change : adapter.changes()) adapted |= adapts(change.first);
  }
  lora_.check_range(adapted);

  for (const auto& [path, scale] : control_.files()) {
    add_control_vector(directions_, tn::File(path), scale, Config(file));
    paths_.push_back(path);
  }
  bool steered = false;
  for (int64_t layer = 0; layer < std::ssize(directions_); ++layer) {
    if (!control_.covers(layer)) directions_[layer].clear();
    steered |= !directions_[layer].empty();
  }
  control_.check_range(steered);
}

void Adjustments::apply(Model& model, const tn::File& file, cli::Context& context) const {
  const auto wanted = [this](const std::string& tensor) { return adapts(tensor); };
  if (!adapters_.empty()) apply_adapters(model, file, adapters_, wanted, context.cpu());
  steer(model, directions_);
}

}  // namespace tenon::model
