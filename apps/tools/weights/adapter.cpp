#include "apps/tools/weights/adapter.h"

#include <algorithm>
#include <cmath>

#include "apps/cli/options.h"
#include "apps/text/refuse.h"
#include "apps/tools/hugging_face/layout.h"
#include "apps/tools/hugging_face/peft.h"

namespace tenon::tools {
namespace {

std::string architecture_of(const tn::File& file) {
  return file.get<std::string>("general.architecture", "");
}

// Axes of 1 at the front mean nothing in GGUF, and writers differ in keeping them.
bool same_extent(const tn::Shape& one, const tn::Shape& other) {
  const Extent a(one);
  const Extent b(other);
  return a.matrices == b.matrices && a.rows == b.rows && a.columns == b.columns;
}

}  // namespace

Adapter::Adapter(const std::string& path, float scale, const tn::File& base, const tn::Device& cpu)
    : file_(adapter_weights_path(path)), scale_(scale), decoder_(std::make_shared<Recoder>(cpu)) {
  paths_ = file_.paths();
  if (file_.format() == TN_FILE_GGUF) {
    read_gguf(base);
  } else {
    paths_.push_back(peft_config_path(file_));
    changes_ = read_peft(file_, base);
  }
  if (changes_.empty()) refuse(file_.path(), "the adapter has no tensors");
  for (const auto& [name, change] : changes_) check(name, change, base);
}

void Adapter::read_gguf(const tn::File& base) {
  const std::string& path = file_.path();
  if (file_.get<std::string_view>("general.type", "") != "adapter" ||
      file_.get<std::string_view>("adapter.type", "") != "lora") {
    refuse(path,
           "this is not a LoRA adapter: general.type must be 'adapter' and adapter.type 'lora'");
  }
  if (architecture_of(file_) != architecture_of(base)) {
    refuse(path, "the adapter is for the architecture '{}', and the model's is '{}'",
           architecture_of(file_), architecture_of(base));
  }
  if (file_.find_meta("adapter.alora.invocation_tokens")) {
    refuse(path, "an activated LoRA (aLoRA) applies to some tokens only, which Tenon cannot do");
  }
  const auto alpha = file_.get<float>("adapter.lora.alpha", 0);

  for (const tn::FileTensor& tensor : file_.tensors()) {
    Source source(tensor);
    const bool is_a = source.name.ends_with(".lora_a");
    if (!is_a && !source.name.ends_with(".lora_b")) {
      changes_[tensor.name].replacement = source;
      continue;
    }
    const std::string name = source.name.substr(0, source.name.rfind('.'));
    Change& change = changes_[name];
    if (!is_a && alpha != 0)
      change.factor = alpha / static_cast<float>(Extent(source.shape).columns);
    if (!name.ends_with("token_embd.weight")) {
      (is_a ? change.a : change.b) = source;
    } else if (is_a) {
      change.b = source;  // a row for each token, so that it can be gathered
    } else {
      const float* values = decoded_.emplace_back(decoder_->floats({{{source}}})).data();
      change.a = Source(source.name, tn::f32, source.shape, values).transposed();
    }
  }
}

void Adapter::check(const std::string& name, const Change& change, const tn::File& base) const {
  const std::string& path = file_.path();
  const Source& any = change.a ? *change.a : change.b ? *change.b : *change.replacement;
  std::optional<tn::FileTensor> target = base.find_tensor(name);
  if (!target && name == "output.weight" && can_untie(base))
    target = base.find_tensor("token_embd.weight");
  if (!target) refuse(path, "{} is for {}, which the model does not have", any.name, name);
  const tn::Shape shape = Source(*target).shape;

  if (change.a.has_value() != change.b.has_value())
    refuse(path, "{} lacks its other half", any.name);
  if (change.a) {
    const Extent a(change.a->shape);
    const Extent b(change.b->shape);
    if (a.rows != b.columns || a.rows == 0 || a.matrices != b.matrices ||
        !same_extent({a.matrices, b.rows, a.columns}, shape)) {
      refuse(path, "{} {} times {} {} does not fit the model's {} {}", change.b->name,
             shape_text(change.b->shape), change.a->name, shape_text(change.a->shape), name,
             shape_text(shape));
    }
    if (!std::isfinite(change.factor)) refuse(path, "the alpha of {} is not finite", any.name);
  }
  if (change.replacement && !same_extent(change.replacement->shape, shape)) {
    refuse(path, "{} {} does not fit the model's {} {}", change.replacement->name,
           shape_text(change.replacement->shape), name, shape_text(shape));
  }

  for (const auto* source : {&change.a, &change.b, &change.replacement}) {
    if (!*source) continue;
    try {
      // The weight keeps this from being a plain copy, which would not look at the numbers.
      decoder_->run({{{**source, -1}}}, [](const char* /*data*/, uint64_t /*bytes*/) {});
    } catch (const tn::Error& error) {
      throw tn::Error(error.status(), path + ": " + error.what());
    }
  }
}

LowRank Adapter::low_rank(const Change& change) const {
  LowRank update{Extent(change.a->shape).rows, decoder_->floats({{{*change.b}}}),
                 decoder_->floats({{{*change.a}}})};
  for (float& value : update.b) value *= scale_ * change.factor;
  return update;
}

std::pair<std::string, float> parse_scaled(const std::string& text) {
  const size_t colon = text.rfind(':');
  if (colon == text.npos) throw cli::UsageError("'" + text + "' must be FILE:SCALE");
  return {text.substr(0, colon), cli::parse_number<float>(text.substr(colon + 1))};
}

bool can_untie(const tn::File& model) {
  return !model.find_tensor("output.weight") && !modules_of(architecture_of(model)).empty();
}

}  // namespace tenon::tools
