// A Hugging Face folder, as the metadata and the tensors of a GGUF file.
#pragma once

#include "apps/tools/weights/model_writer.h"

namespace tenon::tools {

class Checkpoint {
 public:
  explicit Checkpoint(std::string folder);

  // The files of the folder that may be read.
  std::vector<std::string> paths() const;

  // Sets the metadata, and returns the tensors, which last as long as this object.
  std::vector<OutputTensor> convert(tn::Writer& writer, bool with_vocabulary);

 private:
  std::string folder_;
  tn::File weights_;
  std::vector<float> rope_factors_;
};

}  // namespace tenon::tools
