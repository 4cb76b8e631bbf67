#include "apps/tools/hugging_face/vocabulary.h"

#include <fmt/format.h>

#include "apps/text/pre_tokenizer.h"
#include "apps/text/text_file.h"

namespace tenon::tools {
namespace {

using text::TokenKind;

// The steps of a normaliser, a pre-tokenizer or a post-processor.
std::vector<Settings> steps_of(const Settings& stage) {
  if (!stage) return {};
  for (const char* list : {"normalizers", "pretokenizers", "processors"}) {
    if (stage[list]) return stage[list].members();
  }
  return {stage};
}

[[noreturn]] void refuse_step(const Settings& step) {
  refuse(step.path(), "Tenon cannot honour the step {} among the {}", step["type"].text(),
         step.key());
}

// The value of tokenizer.ggml.pre that cuts words as tokenizer.json does.
std::string_view word_rules_name(const Settings& tokenizer) {
  for (const Settings& step : steps_of(tokenizer["normalizer"])) {
    if (step["type"].text() != "NFC") refuse_step(step);
  }
  std::vector<std::string> patterns;
  for (const Settings& step : steps_of(tokenizer["pre_tokenizer"])) {
    const std::string type = step["type"].text();
    if (type == "Split" && step["behavior"].text() == "Isolated" && !step["invert"].is_on()) {
      patterns.push_back(step["pattern"]["Regex"].get<std::string>());
    } else if (type == "Digits" && step["individual_digits"].is_on()) {
      patterns.emplace_back(R"(\p{N})");
    } else if (type == "ByteLevel") {
      if (step["add_prefix_space"].is_on()) step["add_prefix_space"].refuse_as_unsupported();
      if (step["use_regex"].get(true)) patterns.emplace_back(text::gpt2_pattern);
    } else {
      refuse_step(step);
    }
  }
  const bool whole_words = tokenizer["model"]["ignore_merges"].is_on();
  for (const text::WordRules& rules : text::known_word_rules()) {
    if (rules.whole_words == whole_words &&
        std::equal(patterns.begin(), patterns.end(), rules.patterns.begin(),
                   rules.patterns.end())) {
      return rules.names[0];
    }
  }
  refuse(tokenizer.path(),
         "GGUF has no name that Tenon knows for this pre_tokenizer, with ignore_merges {}: {}",
         whole_words, fmt::join(patterns, " then "));
}

std::vector<std::string> merges_of(const Settings& model) {
  std::vector<std::string> merges;
  for (const Settings& merge : model["merges"].members()) {
    merges.push_back(
        merge.json().is_string()
            ? merge.text()
            : fmt::format("{}", fmt::join(merge.get<std::vector<std::string>>(), " ")));
  }
  return merges;
}

class VocabularyConverter {
 public:
  VocabularyConverter(const std::string& folder, const Settings& config, uint32_t size,
                      tn::Writer& writer)
      : folder_(folder), config_(config), writer_(writer), pieces_(size) {}

  void convert() {
    const std::vector<Settings> steps = steps_of(tokenizer_["pre_tokenizer"]);
    const auto is_byte_level = [](const Settings& step) {
      return step["type"].text() == "ByteLevel";
    };
    if (std::any_of(steps.begin(), steps.end(), is_byte_level)) {
      read_bpe_model();
      set_merges(word_rules_name(tokenizer_), merges_of(tokenizer_["model"]));
    } else if (file_exists(folder_ + "tokenizer.model")) {
      read_sentencepiece_model();
    } else if (tokenizer_) {
      read_sentencepiece_json();
    } else if (file_exists(folder_ + "vocab.json")) {
      read_vocab_and_merges();
    } else {
      refuse(folder_,
             "it has no tokenizer.json, tokenizer.model or vocab.json; --no-vocab converts the "
             "weights alone");
    }
    read_added_tokens();
    set_roles();
    set_pieces();
    set_chat_template();
  }

 private:
  bool is_sentencepiece() const { return adds_space_.has_value(); }

  Piece& piece_at(int64_t id, const std::string& path) {
    if (id < 0 || id >= std::ssize(pieces_)) {
      refuse(path, "it has the token {}, but the model has {} embeddings", id, pieces_.size());
    }
    return pieces_[id];
  }

  void read_ids(const Settings& vocabulary) {
    if (!vocabulary.json().is_object())
      refuse(vocabulary.path(), "the vocabulary must be a JSON object");
    for (const Settings& entry : vocabulary.members()) {
      piece_at(entry.get<int64_t>(), entry.path()) = {entry.key(), TokenKind::normal};
    }
  }

  void read_bpe_model() {
    const Settings model = tokenizer_["model"];
    if (model["type"] && model["type"].text() != "BPE") model["type"].refuse_as_unsupported();
    for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      if (model[key].is_on()) model[key].refuse_as_unsupported();
    }
    read_ids(model["vocab"]);
  }

  void set_merges(std::string_view word_rules, const std::vector<std::string>& merges) {
    writer_.set("tokenizer.ggml.model", "gpt2");
    writer_.set("tokenizer.ggml.pre", word_rules);
    writer_.set("tokenizer.ggml.merges", merges);
  }

  void read_vocab_and_merges() {
    read_ids(Settings::read(folder_ + "vocab.json"));
    std::vector<std::string> merges = text::read_lines(folder_ + "merges.txt");
    std::erase_if(merges, [](const std::string& line) {
      return line.empty() || line.starts_with("#version");
    });
    set_merges(options_["tokenizer_class"].text().starts_with("Qwen2") ? "qwen2" : "gpt-2", merges);
  }

  void read_sentencepiece_model() {
    const std::string path = folder_ + "tokenizer.model";
    const SentencePieceModel model = read_sentencepiece(path);
    for (int64_t id = 0; id < std::ssize(model.pieces); ++id) piece_at(id, path) = model.pieces[id];
    adds_space_ = model.adds_space;
  }

  // SentencePiece as transformers restates it: the scores are left only in the merges' order.
  void read_sentencepiece_json() {
    read_bpe_model();
    const Settings model = tokenizer_["model"];
    if (!model["byte_fallback"].is_on())
      refuse(tokenizer_.path(), "this is neither byte-level BPE nor SentencePiece");
    adds_space_ = false;
    for (const char* stage : {"normalizer", "pre_tokenizer"}) {
      for (const Settings& step : steps_of(tokenizer_[stage])) {
        const std::string type = step["type"].text();
        if (type == "Prepend" || type == "Metaspace") {
          adds_space_ = step["prepend_scheme"].text() != "never";
        } else if (type != "Replace" || step["content"].text() != "\u2581") {
          refuse_step(step);
        }
      }
    }

    const std::vector<std::string> merges = merges_of(model);
    for (Piece& piece : pieces_) {
      piece.score = -static_cast<float>(merges.size());
      if (piece.text.size() == 6 && piece.text.starts_with("<0x")) piece.kind = TokenKind::byte;
    }
    for (size_t rank = merges.size(); rank-- > 0;) {
      std::string joined = merges[rank];
      std::erase(joined, ' ');
      piece_at(model["vocab"][joined].get<int64_t>(), model.path()).score =
          -static_cast<float>(rank);
    }
    if (const Settings unknown = model["vocab"][model["unk_token"].text()]) {
      piece_at(unknown.get<int64_t>(), model.path()).kind = TokenKind::unknown;
    }
  }

  void add_token(const Settings& origin, int64_t id, const std::string& text, bool is_special) {
    Piece& piece = piece_at(id, origin.path());
    if (piece.text == text && piece.kind != TokenKind::normal &&
        piece.kind != TokenKind::user_defined)
      return;
    piece = {text, is_special ? TokenKind::control : TokenKind::user_defined};
  }

  void read_added_tokens() {
    for (const Settings& token :
         Settings::read_if_present(folder_ + "added_tokens.json").members()) {
      add_token(token, token.get<int64_t>(), token.key(), false);
    }
    for (const Settings& token : options_["added_tokens_decoder"].members()) {
      add_token(token, std::atoll(token.key().c_str()), token["content"].text(),
                token["special"].is_on());
    }
    for (const Settings& token : tokenizer_["added_tokens"].members()) {
      add_token(token, token["id"].get<int64_t>(), token["content"].text(),
                token["special"].is_on());
    }
  }

  // One id or a list of them. Those outside the vocabulary are defaults that nobody changed.
  std::vector<uint32_t> ids_in(const Settings& setting) const {
    std::vector<uint32_t> ids;
    for (const Settings& each :
         setting.json().is_array() ? setting.members() : std::vector{setting}) {
      const auto id = each.get<int64_t>(-1);
      if (id >= 0 && id < std::ssize(pieces_)) ids.push_back(static_cast<uint32_t>(id));
    }
    return ids;
  }

  // The tokens with a role such as "eos": first the tokenizer's, then the model's.
  std::vector<uint32_t> with_role(const std::string& role) {
    std::vector<uint32_t> ids;
    for (const Settings& named : {options_[role + "_token"], special_tokens_[role + "_token"]}) {
      const std::string text = named.json().is_object() ? named["content"].text() : named.text();
      const auto found = std::find_if(pieces_.begin(), pieces_.end(),
                                      [&](const Piece& piece) { return piece.text == text; });
      if (text.empty() || found == pieces_.end()) continue;
      if (found->kind == TokenKind::normal) found->kind = TokenKind::control;
      ids.push_back(static_cast<uint32_t>(found - pieces_.begin()));
      break;
    }
    for (const Settings& file : {config_, generation_}) {
      for (const uint32_t id : ids_in(file[role + "_token_id"])) {
        if (std::find(ids.begin(), ids.end(), id) == ids.end()) ids.push_back(id);
      }
    }
    return ids;
  }

  // Whether the post-processor puts a special token at the start, or at the end.
  bool template_adds(bool at_start) const {
    for (const Settings& step : steps_of(tokenizer_["post_processor"])) {
      const std::vector<Settings> parts = step["single"].members();
      if (!parts.empty())
        return static_cast<bool>((at_start ? parts.front() : parts.back())["SpecialToken"]);
    }
    return at_start && !tokenizer_ && is_sentencepiece();
  }

  void set_roles() {
    const auto set = [&](const std::string& role, std::initializer_list<const char*> names) {
      const std::vector<uint32_t> ids = with_role(role);
      for (size_t i = 0; i < std::min(ids.size(), names.size()); ++i) {
        writer_.set(fmt::format("tokenizer.ggml.{}_token_id", names.begin()[i]), ids[i]);
      }
    };
    set("bos", {"bos"});
    set("eos", {"eos", "eot", "eom"});
    set("unk", {"unknown"});
    set("pad", {"padding"});
    writer_.set("tokenizer.ggml.add_bos_token", options_["add_bos_token"].get(template_adds(true)));
    writer_.set("tokenizer.ggml.add_eos_token",
                options_["add_eos_token"].get(template_adds(false)));
  }

  void set_pieces() {
    std::vector<std::string> texts;
    std::vector<int32_t> kinds;
    std::vector<float> scores;
    for (const Piece& piece : pieces_) {
      texts.push_back(piece.text.empty() ? fmt::format("[PAD{}]", texts.size()) : piece.text);
      kinds.push_back(static_cast<int32_t>(piece.kind));
      scores.push_back(piece.score);
    }
    writer_.set("tokenizer.ggml.tokens", texts);
    writer_.set("tokenizer.ggml.token_type", kinds);
    if (!is_sentencepiece()) return;
    writer_.set("tokenizer.ggml.model", "llama");
    writer_.set("tokenizer.ggml.pre", "default");
    writer_.set("tokenizer.ggml.scores", scores);
    writer_.set("tokenizer.ggml.add_space_prefix", options_["add_prefix_space"].get(*adds_space_));
  }

  void set_chat_template() {
    const std::string key = "tokenizer.chat_template";
    const std::string path = folder_ + "chat_template.jinja";
    const Settings stated = options_["chat_template"];
    if (file_exists(path)) return writer_.set(key, text::read_text_file(path));
    if (stated.json().is_string()) return writer_.set(key, stated.text());
    for (const Settings& each : stated.members()) {
      const std::string name = each["name"].text();
      writer_.set(name == "default" ? key : key + "." + name, each["template"].text());
    }
  }

  const std::string& folder_;
  const Settings& config_;
  tn::Writer& writer_;
  std::vector<Piece> pieces_;
  std::optional<bool> adds_space_;  // set for SentencePiece alone
  Settings tokenizer_ = Settings::read_if_present(folder_ + "tokenizer.json");
  Settings options_ = Settings::read_if_present(folder_ + "tokenizer_config.json");
  Settings special_tokens_ = Settings::read_if_present(folder_ + "special_tokens_map.json");
  Settings generation_ = Settings::read_if_present(folder_ + "generation_config.json");
};

}  // namespace

void convert_vocabulary(const std::string& folder, const Settings& config, uint32_t size,
                        tn::Writer& writer) {
  VocabularyConverter(folder, config, size, writer).convert();
}

}  // namespace tenon::tools
