// The options that change a model at run time: adapters and control vectors.
#pragma once

#include "apps/cli/command.h"
#include "apps/model/adapters.h"
#include "apps/model/steering.h"

namespace tenon::model {

class Adjustments {
 public:
  void declare(cli::Options& options);

  // Reads the files and checks them against the model, which need not be loaded yet.
  void read(const tn::File& file, cli::Context& context);
  const std::vector<std::string>& paths() const { return paths_; }

  void apply(Model& model, const tn::File& file, cli::Context& context) const;

 private:
  // The options --NAME, --NAME-scaled and --NAME-layer-range.
  struct Request {
    void declare(cli::Options& options, const std::string& what);
    std::vector<std::pair<std::string, float>> files() const;
    bool covers(int64_t layer) const;
    void check_range(bool anything_covered) const;

    std::string flag;
    std::vector<std::string> plain = {};
    std::vector<std::string> scaled = {};
    std::vector<int32_t> layers = {};
  };

  bool adapts(const std::string& tensor) const;

  Request lora_{"--lora"};
  Request control_{"--control-vector"};
  std::deque<tools::Adapter> adapters_;
  ControlVector directions_;
  std::vector<std::string> paths_;
};

}  // namespace tenon::model
