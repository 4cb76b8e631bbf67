#include <filesystem>
#include <set>

#include "apps/cli/json.h"
#include "apps/cli/progress.h"
#include "apps/model/commands/chunk_options.h"
#include "apps/model/commands/model_options.h"
#include "apps/model/failure.h"
#include "apps/model/input_meter.h"
#include "apps/model/statistics.h"
#include "apps/tools/weights/importance.h"
#include "apps/tools/weights/mix.h"

namespace tenon::model {
namespace {

using tools::ImportanceMatrix;

// Of each input's mean square.
void show_statistics(const ImportanceMatrix& matrix, bool json) {
  cli::Json rows = cli::Json::array();
  std::string table =
      fmt::format("{:<32} {:>9} {:>10} {:>10} {:>10} {:>10} {:>7} {:>8}\n", "tensor", "tokens",
                  "min", "max", "mean", "deviation", "active", "entropy");
  for (const auto& [name, entry] : matrix.entries) {
    Samples squares;
    for (const float mean : matrix.means(name, {std::ssize(entry.sums)})) squares.add(mean);
    const double size = squares.values().size();
    const double total = squares.mean() * size;
    double active = 0;
    double entropy = 0;
    for (const double square : squares.values()) {
      if (square > 1e-5) active += 1 / size;
      if (square > 0) entropy -= square / total * std::log2(square / total);
    }
    const double tokens = std::accumulate(entry.counts.begin(), entry.counts.end(), 0.0);
    rows.push(cli::Json::object({{"name", name},
                                 {"tokens", static_cast<int64_t>(tokens)},
                                 {"min", squares.quantile(0)},
                                 {"max", squares.quantile(1)},
                                 {"mean", squares.mean()},
                                 {"deviation", squares.deviation()},
                                 {"active", active},
                                 {"entropy_bits", entropy}}));
    table +=
        fmt::format("{:<32} {:>9.0f} {:>10.4g} {:>10.4g} {:>10.4g} {:>10.4g} {:>6.1f}% {:>8.2f}\n",
                    name, tokens, squares.quantile(0), squares.quantile(1), squares.mean(),
                    squares.deviation(), 100 * active, entropy);
  }
  if (!json) return fmt::print("{}", table);
  cli::Json::object({{"chunks", matrix.chunk_count}, {"statistics", rows}}).print();
}

void check_same_model(const ImportanceMatrix& matrix, const std::string& path,
                      const tn::File& model) {
  for (const auto& [name, entry] : matrix.entries) {
    const std::optional<tn::FileTensor> tensor = model.find_tensor(name);
    if (tensor && tensor->rank > 0 &&
        tensor->dims().back() * entry.counts.size() == entry.sums.size())
      continue;
    reject("{} is of another model: {} has no {} with {} inputs", path, model.path(), name,
           entry.sums.size() / entry.counts.size());
  }
}

int64_t layers_in(const ImportanceMatrix& matrix) {
  int64_t layers = 0;
  for (const auto& [name, entry] : matrix.entries)
    layers = std::max(layers, tools::layer_of(name) + 1);
  return layers;
}

class Imatrix : public cli::Command {
 public:
  void declare(cli::Options& options) override {
    model_.declare(options, false);
    text_.declare(options, false);
    options.add("-o,--output", output_path_, "The importance matrix to write").value("FILE");
    options.add("--in-file", earlier_paths_, "An importance matrix to add in; may be repeated")
        .value("FILE");
    options.flag("--process-output", with_output_, "Also measure the output matrix");
    options.flag("--show-statistics", shows_statistics_, "Print a summary for each matrix");
  }

  void run(cli::Context& context) override {
    const bool measures = !text_.path.empty();
    if (measures ? model_.path().empty() : earlier_paths_.empty()) {
      throw cli::UsageError("give a model and a text with -m and -f, or files with --in-file");
    }
    if (output_path_.empty() && !shows_statistics_) {
      throw cli::UsageError("give the output with -o, or ask for --show-statistics");
    }
    std::optional<tn::File> file;
    if (!model_.path().empty()) file.emplace(model_.path());
    ImportanceMatrix matrix;
    int64_t layers = measures ? Config(*file).layers : 0;
    std::set<std::filesystem::path> seen;
    for (const std::string& path : earlier_paths_) {
      const ImportanceMatrix earlier = ImportanceMatrix::read(path);
      if (!seen.insert(std::filesystem::weakly_canonical(path)).second)
        reject("{} is given twice, so its tokens would count double", path);
      if (file) check_same_model(earlier, path, *file);
      if (layers == 0) layers = layers_in(earlier);
      if (layers_in(earlier) != layers) {
        reject("{} is of another model: its number of layers is {}, and that of {} is {}", path,
               layers_in(earlier), measures ? file->path() : earlier_paths_.front(), layers);
      }
      matrix.add(earlier, path);
    }

    std::vector<std::string> inputs = file ? file->paths() : std::vector<std::string>();
    inputs.insert(inputs.end(), earlier_paths_.begin(), earlier_paths_.end());
    if (measures) inputs.push_back(text_.path);
    std::optional<tn::Writer> writer;
    if (!output_path_.empty()) writer.emplace(output_path_, tn::WriterOptions{.inputs = inputs});

    if (measures) matrix.add(measure(*file, context), file->path());
    if (writer) {
      matrix.write(*writer);
      writer->commit();
      cli::note(fmt::format("wrote {}: {} matrices, over {} chunks", output_path_,
                            matrix.entries.size(), matrix.chunk_count));
    }
    if (shows_statistics_ || context.json) show_statistics(matrix, context.json);
  }

 private:
  ImportanceMatrix measure(const tn::File& file, cli::Context& context) const {
    const auto chunks = text_.read(load_tokenizer(file));
    const Model model = model_.load(file, context);
    warn_of_long_context(model, text_.size);
    InputMeter meter(model, text_.size, std::ssize(chunks), model_.batch(model), with_output_);
    cli::Progress progress("imatrix", chunks.size());
    Stopwatch stopwatch;
    for (std::span rest(chunks); !rest.empty();) {
      const size_t count = std::min(rest.size(), meter.chunks_at_once());
      meter.add(rest.first(count));
      rest = rest.subspan(count);
      progress.advance(count);
    }
    const size_t tokens = chunks.size() * text_.size;
    cli::note(fmt::format("measured {} tokens, {:.1f} a second", tokens, tokens / stopwatch.lap()));

    ImportanceMatrix matrix{.datasets = {text_.path},
                            .chunk_count = static_cast<uint32_t>(chunks.size()),
                            .chunk_size = static_cast<uint32_t>(text_.size)};
    for (const auto& [name, tensor] : meter.sums()) {
      std::vector<float> sums = tensor.read<float>();
      if (!std::isfinite(std::accumulate(sums.begin(), sums.end(), 0.0))) {
        reject("the inputs of {} are not finite, so the model's weights may be damaged", name);
      }
      // A tied output is the file's token_embd.
      matrix.entries[file.find_tensor(name) ? name : "token_embd.weight"] = {
          std::move(sums), {static_cast<float>(tokens)}};
    }
    return matrix;
  }

  ModelOptions model_;
  ChunkOptions text_;
  std::string output_path_;
  std::vector<std::string> earlier_paths_;
  bool with_output_ = false;
  bool shows_statistics_ = false;
};

const cli::Registration<Imatrix> imatrix_command(
    "imatrix", "Measure which inputs of each matrix matter, for quantising");

}  // namespace
}  // namespace tenon::model
