#include "apps/tools/weights/model_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "apps/cli/json.h"
#include "apps/cli/progress.h"
#include "apps/text/pattern.h"
#include "apps/text/refuse.h"

namespace tenon::tools {
namespace {

constexpr std::string_view importance_keys = "quantize.imatrix.";

// "500M" or "2G", in powers of 1000 as llama-gguf-split counts them.
uint64_t parse_size(const std::string& text) {
  if (text.empty()) return 0;
  const size_t unit = std::string_view("KMG").find(static_cast<char>(std::toupper(text.back())));
  const double count =
      unit == text.npos ? 0 : cli::parse_number<double>(text.substr(0, text.size() - 1));
  if (count < 0.001 || count > 1e9)
    throw cli::UsageError("'" + text + "' must be a size such as 500M or 2G");
  return static_cast<uint64_t>(count * std::pow(1000, unit + 1));
}

struct TypeOverride {
  std::string text;
  text::Pattern pattern;
  tn::Type type;
  bool is_used = false;
};

TypeOverride parse_override(const std::string& text) {
  const size_t sign = text.rfind('=');
  if (sign == text.npos) throw cli::UsageError("'" + text + "' must be PATTERN=TYPE");
  try {
    const tn::Type type = tn::find_type(text.substr(sign + 1));
    if (!tn::is_float(type) && !tn::is_quantized(type))
      refuse(text, "weights cannot have this type");
    return {text, text::Pattern(text.substr(0, sign)), type};
  } catch (const tn::Error& error) {
    throw cli::UsageError(error.what());
  }
}

ModelFacts facts_of(const std::vector<OutputTensor>& tensors) {
  ModelFacts facts{.is_tied = true};
  for (const OutputTensor& tensor : tensors) {
    facts.layers = std::max(facts.layers, layer_of(tensor.name) + 1);
    if (tensor.name == "output.weight") facts.is_tied = false;
    if (tensor.name.ends_with("ffn_gate_inp.weight"))
      facts.experts = Extent(tensor.source.shape).rows;
  }
  return facts;
}

// Models of one family differ in depth more often than in width, which means() checks.
void check_depth(const ImportanceMatrix& importance, const std::string& path, int64_t layers) {
  for (const auto& [name, entry] : importance.entries) {
    if (layer_of(name) < layers) continue;
    refuse(path, "it is of another model: it has {}, and the model has {} layers", name, layers);
  }
}

const char* type_name_of(const OutputTensor& tensor) {
  return tensor.type == tensor.source.type ? tensor.source.type_name : tn::type_name(tensor.type);
}

}  // namespace

tn::File open_model(const std::string& path) {
  tn::File model(path);
  if (model.format() != TN_FILE_GGUF) {
    refuse(path, "this is safetensors, not GGUF; 'tenon convert' turns its folder into GGUF");
  }
  const auto kind = model.get<std::string_view>("general.type", "model");
  if (kind == "adapter" || kind == "imatrix") refuse(path, "this is an {}, not a model", kind);
  return model;
}

std::vector<OutputTensor> unchanged_tensors(const tn::File& model) {
  std::vector<OutputTensor> tensors;
  for (const tn::FileTensor& tensor : model.tensors())
    tensors.push_back({tensor.name, Source(tensor)});
  return tensors;
}

void ModelWriter::declare(cli::Options& options) {
  options.add("--imatrix", importance_path_, "An importance matrix, to quantise with")
      .value("FILE");
  options.flag("--pure", is_pure_, "Give every matrix the main type, and none a more precise one");
  options
      .add("--tensor-type", override_texts_,
           "The type of the matrices whose names match; the first match counts")
      .value("REGEX=TYPE");
  options.add("--output-tensor-type", output_type_, "The type of output.weight").value("TYPE");
  options.add("--token-embedding-type", embedding_type_, "The type of token_embd.weight")
      .value("TYPE");
  options.add("--split-max-size", shard_size_, "Write shards of this size, such as 500M or 2G")
      .value("SIZE");
  options.add("--split-max-tensors", shard_tensors_, "Write shards of this many tensors");
  options.flag("--dry-run", is_dry_, "List the types and sizes, and write nothing");
}

void ModelWriter::open(const std::string& path, std::vector<std::string> inputs) {
  if (!importance_path_.empty()) {
    importance_ = ImportanceMatrix::read(importance_path_);
    inputs.push_back(importance_path_);
  }
  writer_.emplace(path,
                  tn::WriterOptions{std::move(inputs), parse_size(shard_size_), shard_tensors_});
}

void ModelWriter::open_like(const tn::File& model, const std::string& path,
                            std::vector<std::string> inputs) {
  for (const std::string& shard : model.paths()) inputs.push_back(shard);
  open(path, std::move(inputs));
  model_ = model;
}

std::vector<bool> ModelWriter::choose_types(std::vector<OutputTensor>& tensors,
                                            const std::optional<std::string>& mix) {
  if (is_pure_ && !mix) throw cli::UsageError("--pure needs a --type to give the matrices");
  if (mix) mix_ = &mix_named(*mix);
  ModelFacts facts = facts_of(tensors);
  facts.has_importance = importance_.has_value();
  if (importance_) check_depth(*importance_, importance_path_, facts.layers);
  std::vector<TypeOverride> overrides;
  if (!embedding_type_.empty())
    overrides.push_back(parse_override("^token_embd.weight$=" + embedding_type_));
  if (!output_type_.empty()) {
    overrides.push_back(parse_override(
        (facts.is_tied ? "^token_embd.weight$=" : "^output.weight$=") + output_type_));
  }
  for (const std::string& text : override_texts_) overrides.push_back(parse_override(text));

  std::vector<bool> chosen;
  std::vector<std::string> foreign;
  for (OutputTensor& tensor : tensors) {
    chosen.push_back(false);
    if (!is_quantizable(tensor.name, tensor.source.shape)) continue;
    tn::Type type = 0;
    for (TypeOverride& each : overrides) {
      if (!each.pattern.occurs_in(tensor.name)) continue;
      if (type == 0) type = each.type;
      each.is_used = true;
    }
    if (type == 0 && mix_ != nullptr)
      type = is_pure_ ? mix_->type : type_in_mix(*mix_, facts, tensor.name);
    if (type == 0) continue;
    if (tensor.type == 0)
      foreign.push_back(fmt::format("{} ({})", tensor.name, tensor.source.type_name));
    if (!tn::is_float(tensor.type) && !tn::is_quantized(tensor.type)) continue;
    tensor.type = type_that_fits(type, Extent(tensor.source.shape).columns);
    chosen.back() = true;
  }
  for (const TypeOverride& each : overrides) {
    if (!each.is_used) refuse(each.text, "the pattern matches none of the model's matrices");
  }
  if (!foreign.empty()) {
    cli::note(fmt::format("Copying {} tensors whose types Tenon cannot decode, such as {}.",
                          foreign.size(), foreign[0]));
  }
  return chosen;
}

std::vector<float> ModelWriter::importance_for(const OutputTensor& tensor, tn::Type type) const {
  if (!importance_ || !tn::is_quantized(type)) return {};
  return importance_->means(tensor.name, tensor.source.shape);
}

// Copies the model's metadata, and makes what it says of the types true.
void ModelWriter::describe_types(const std::vector<OutputTensor>& tensors) {
  std::map<tn::Type, uint64_t> elements;
  bool quantizes = false;
  bool retypes = false;
  bool keeps_quantized = false;
  int64_t weighed = 0;
  std::vector<std::string> unweighed;  // in the layers, since few files cover the others
  for (const OutputTensor& tensor : tensors) {
    const Extent extent(tensor.source.shape);
    elements[tensor.type] += extent.matrices * extent.rows * extent.columns;
    const bool is_new = tensor.change || tensor.type != tensor.source.type;
    retypes |= tensor.type != tensor.source.type;
    quantizes |= is_new && tn::is_quantized(tensor.type);
    keeps_quantized |= !is_new && tn::is_quantized(tensor.type);
    if (!is_new || !tn::is_quantized(tensor.type)) continue;
    if (!importance_for(tensor, tensor.type).empty()) {
      ++weighed;
    } else if (layer_of(tensor.name) >= 0) {
      unweighed.push_back(tensor.name);
    }
  }
  if (importance_ && quantizes && weighed == 0) {
    refuse(importance_path_, "it has an entry for none of the tensors to be quantised");
  }
  if (importance_ && !unweighed.empty()) {
    cli::note(
        fmt::format("Warning: {} has no entry for {} of the matrices, such as {}, so they are "
                    "quantised without it. It may be of another model.",
                    importance_path_, unweighed.size(), unweighed[0]));
  }
  if (importance_ && !quantizes)
    cli::note("Nothing is quantised, so the importance matrix is not used.");

  for (const tn::Meta& meta : model_ ? model_->metadata() : std::vector<tn::Meta>()) {
    const std::string_view key = meta.key;
    const bool is_stale = key.starts_with(importance_keys) && (weighed > 0 || !keeps_quantized);
    if (!is_stale) writer_->set(meta);
  }
  const Mix* mix = mix_;
  if (mix == nullptr && (retypes || !model_)) {
    const auto by_count = [](const auto& a, const auto& b) { return a.second < b.second; };
    const tn::Type most = std::max_element(elements.begin(), elements.end(), by_count)->first;
    const Mix* before =
        model_ ? mix_numbered(model_->get<uint32_t>("general.file_type", 0)) : nullptr;
    mix = before != nullptr && before->type == most ? before : mix_mostly(most);
  }
  if (mix != nullptr) writer_->set("general.file_type", mix->file_type);
  if (quantizes) writer_->set("general.quantization_version", uint32_t{2});
  if (weighed > 0) {
    const std::string prefix(importance_keys);
    writer_->set(prefix + "file", importance_path_);
    if (!importance_->datasets.empty()) writer_->set(prefix + "dataset", importance_->datasets[0]);
    writer_->set(prefix + "entries_count", static_cast<uint32_t>(importance_->entries.size()));
    writer_->set(prefix + "chunks_count", importance_->chunk_count);
  }
}

void ModelWriter::write_tensors(const std::vector<OutputTensor>& tensors, cli::Context& context) {
  uint64_t total = 0;
  for (const OutputTensor& tensor : tensors) total += tensor.bytes();
  cli::Progress progress("writing", total);

  // Copies and vectors are no work for a GPU, and would each cost it a kernel.
  const auto is_heavy = [](const OutputTensor& tensor) {
    return (tensor.change || tensor.type != tensor.source.type) && tensor.source.shape.size() > 1;
  };
  const auto plain_recoding = [&](const OutputTensor& tensor) {
    return Recoding{{{tensor.source}},
                    tensor.type,
                    {},
                    is_heavy(tensor) ? importance_for(tensor, tensor.type) : std::vector<float>()};
  };
  Recoder light(context.cpu());
  std::optional<Recoder> heavy;

  // The file is written while the next piece is made, starting with its header and its space on the
  // disk. This is declared after the recoders, since it reads their memory.
  auto writing = std::async(std::launch::async, [this] { writer_->write(nullptr, 0); });
  for (const OutputTensor& tensor : tensors) {
    if (is_heavy(tensor) && !heavy) heavy.emplace(context.device());
    if (is_heavy(tensor) && !tensor.change) heavy->prepare(plain_recoding(tensor));
  }
  for (const OutputTensor& tensor : tensors) {
    Recoding recoding = plain_recoding(tensor);
    if (tensor.change) tensor.change(recoding);
    (is_heavy(tensor) ? *heavy : light).run(recoding, [&](const char* data, uint64_t bytes) {
      writing.get();
      writing = std::async(std::launch::async, [=, this] { writer_->write(data, bytes); });
      progress.advance(bytes, tensor.name);
    });
  }
  writing.get();
}

void ModelWriter::report(const std::vector<OutputTensor>& tensors,
                         const std::vector<std::string>& paths, const cli::Context& context) const {
  uint64_t bytes = 0;
  std::map<std::string, int> counts;
  cli::Json list = cli::Json::array();
  for (const OutputTensor& tensor : tensors) {
    bytes += tensor.bytes();
    ++counts[type_name_of(tensor)];
    if (context.json) {
      list.push(cli::Json::object({{"name", tensor.name},
                                   {"shape", tensor.source.shape},
                                   {"from", tensor.source.type_name},
                                   {"type", type_name_of(tensor)},
                                   {"bytes", tensor.bytes()}}));
    } else if (is_dry_) {
      fmt::print("{:<32} {:<18} {:>7} -> {:<7} {:>9.2f} MB\n", tensor.name,
                 shape_text(tensor.source.shape), tensor.source.type_name, type_name_of(tensor),
                 static_cast<double>(tensor.bytes()) / 1e6);
    }
  }
  if (context.json)
    return cli::Json::object({{"files", paths}, {"bytes", bytes}, {"tensors", list}}).print();
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [type, count] : counts) parts.push_back(fmt::format("{} {}", count, type));
  fmt::print("{}: {:.1f} MB in {} tensors ({})\n",
             is_dry_ ? "Would write" : fmt::format("Wrote {}", fmt::join(paths, ", ")),
             static_cast<double>(bytes) / 1e6, tensors.size(), fmt::join(parts, ", "));
}

void ModelWriter::finish(const std::vector<OutputTensor>& tensors, cli::Context& context) {
  describe_types(tensors);
  for (const OutputTensor& tensor : tensors) {
    const tn::Shape& shape = tensor.source.shape;
    writer_->add({sizeof(tn_file_tensor), tensor.type, tensor.name.c_str(), type_name_of(tensor),
                  shape.size(), shape.data()});
  }
  if (!is_dry_) write_tensors(tensors, context);
  report(tensors, is_dry_ ? std::vector<std::string>() : writer_->commit(), context);
}

}  // namespace tenon::tools
