// What convert, quantize and lora-merge share: choosing each tensor's type, and writing the file.
#pragma once

#include "apps/cli/command.h"
#include "apps/tools/weights/importance.h"
#include "apps/tools/weights/mix.h"
#include "apps/tools/weights/recoder.h"

namespace tenon::tools {

struct OutputTensor {
  std::string name;
  Source source;
  tn::Type type = source.type;
  std::function<void(Recoding&)> change = {};  // adds to the source, when its turn comes

  uint64_t bytes() const {
    return type == source.type ? source.bytes : tn::type_bytes(type, source.shape);
  }
};

// Refuses a file that is not a model in GGUF.
tn::File open_model(const std::string& path);

std::vector<OutputTensor> unchanged_tensors(const tn::File& model);

class ModelWriter {
 public:
  // The options that all three commands take.
  void declare(cli::Options& options);

  // Checks the options and the output's name, so it comes before any work.
  void open(const std::string& path, std::vector<std::string> inputs);
  tn::Writer& file() { return *writer_; }

  // The same, for a file that takes over the metadata of a GGUF model.
  void open_like(const tn::File& model, const std::string& path, std::vector<std::string> inputs);

  // Gives the tensors the types of the mix, if there is one, and those that options name. Returns
  // for each whether its type was chosen so.
  std::vector<bool> choose_types(std::vector<OutputTensor>& tensors,
                                 const std::optional<std::string>& mix);

  // For the recoding of a tensor into `type`; empty if it has none or no use for any.
  std::vector<float> importance_for(const OutputTensor& tensor, tn::Type type) const;

  // Writes and commits the file, and reports on it.
  void finish(const std::vector<OutputTensor>& tensors, cli::Context& context);

 private:
  void describe_types(const std::vector<OutputTensor>& tensors);
  void write_tensors(const std::vector<OutputTensor>& tensors, cli::Context& context);
  void report(const std::vector<OutputTensor>& tensors, const std::vector<std::string>& paths,
              const cli::Context& context) const;

  std::string importance_path_;
  std::vector<std::string> override_texts_;
  std::string output_type_;
  std::string embedding_type_;
  std::string shard_size_;
  uint32_t shard_tensors_ = 0;
  bool is_pure_ = false;
  bool is_dry_ = false;

  std::optional<tn::Writer> writer_;
  std::optional<tn::File> model_;
  std::optional<ImportanceMatrix> importance_;
  const Mix* mix_ = nullptr;
};

}  // namespace tenon::tools
