#include "apps/text/tokenizer.h"

#include <algorithm>
#include <array>

#include "apps/text/refuse.h"
#include "apps/text/vocabulary.h"

namespace tenon::text {
namespace {

// Many files name only one of their model's ways to stop, so the usual ones count too.
constexpr std::string_view stop_texts[] = {
    "<|endoftext|>", "<|end_of_text|>", "<|im_end|>",    "<|eot_id|>",
    "<|eom_id|>",    "<|end|>",         "<end_of_turn>", "<EOT>"};

bool is_sentencepiece(const tn::File& file) {
  const auto model = file.get<std::string_view>("tokenizer.ggml.model", "none");
  if (model == "none" || model == "no_vocab") refuse(file.path(), "the file has no vocabulary");
  if (model != "llama" && model != "gpt2") {
    refuse(
        file.path(),
        "the tokenizer '{}' is unknown; Tenon has gpt2 (byte-level BPE) and llama (SentencePiece)",
        model);
  }
  return model == "llama";
}

}  // namespace

struct Tokenizer::Tables {
  Tables(const tn::File& file, bool is_spm)
      : vocabulary(file),
        scheme(is_spm ? sentencepiece(vocabulary) : byte_bpe(vocabulary)),
        bos(vocabulary.with_role("bos")),
        eos(vocabulary.with_role("eos")) {
    if (is_spm && vocabulary.size() > 2) {
      bos = bos.value_or(1);
      eos = eos.value_or(2);
    }
    adds_bos = bos && file.get("tokenizer.ggml.add_bos_token", scheme->adds_bos_by_default());
    adds_eos = eos && file.get("tokenizer.ggml.add_eos_token", false);

    for (const auto& token : {eos, vocabulary.with_role("eot"), vocabulary.with_role("eom")}) {
      if (token) stops.push_back(*token);
    }
    for (const std::string_view text : stop_texts) {
      const Token token = vocabulary.added_token_at(text, true);
      if (token >= 0 && vocabulary.text(token) == text) stops.push_back(token);
    }

    for (Token token = 0; token < vocabulary.size(); ++token) {
      const std::string_view text = vocabulary.text(token);
      const bool is_special = vocabulary.is_special(token);
      if (!text.empty() && (is_special || vocabulary.kind(token) == TokenKind::user_defined)) {
        starts_added[static_cast<uint8_t>(text[0])] = true;
      }
      if (!is_special && vocabulary.kind(token) != TokenKind::unused) scheme->decode(token, pieces);
      piece_starts.push_back(pieces.size());
    }
  }

  Vocabulary vocabulary;
  std::unique_ptr<Scheme> scheme;
  std::optional<Token> bos;
  std::optional<Token> eos;
  bool adds_bos = false;
  bool adds_eos = false;
  std::vector<Token> stops;
  std::array<bool, 256> starts_added{};  // spares most bytes of a text the search
  std::string pieces;
  std::vector<size_t> piece_starts{0};
};

Tokenizer::Tokenizer(const tn::File& file)
    : tables_(std::make_shared<const Tables>(file, is_sentencepiece(file))) {}

std::vector<Token> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  if (text.size() > size_t{1} << 30) {
    throw tn::Error(TN_INVALID_ARGUMENT, "the text is larger than the limit of 1 GiB");
  }
  const Tables& tables = *tables_;
  std::vector<Token> tokens;
  if (options.add_special && tables.adds_bos) tokens.push_back(*tables.bos);

  size_t done = 0;
  const auto encode_up_to = [&](size_t end) {
    if (end > done) tables.scheme->encode(text.substr(done, end - done), tokens);
  };
  for (size_t at = 0; at < text.size(); at = std::max(at + 1, done)) {
    if (!tables.starts_added[static_cast<uint8_t>(text[at])]) continue;
    const Token added = tables.vocabulary.added_token_at(text.substr(at), options.parse_special);
    if (added < 0) continue;
    encode_up_to(at);
    tokens.push_back(added);
    done = at + tables.vocabulary.text(added).size();
  }
  encode_up_to(text.size());

  if (options.add_special && tables.adds_eos) tokens.push_back(*tables.eos);
  return tokens;
}

std::string_view Tokenizer::piece(Token token, bool show_special) const {
  if (token < 0 || token >= size()) {
    throw tn::Error(TN_OUT_OF_RANGE, fmt::format("there is no token {} among {}", token, size()));
  }
  if (show_special && tables_->vocabulary.is_special(token)) return tables_->vocabulary.text(token);
  const size_t start = tables_->piece_starts[token];
  return std::string_view(tables_->pieces).substr(start, tables_->piece_starts[token + 1] - start);
}

std::string Tokenizer::decode(const std::vector<Token>& tokens, bool show_special) const {
  std::string text;
  for (const Token token : tokens) text += piece(token, show_special);
  if (tables_->scheme->adds_space() && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

int32_t Tokenizer::size() const { return tables_->vocabulary.size(); }
std::optional<Token> Tokenizer::bos() const { return tables_->bos; }
std::optional<Token> Tokenizer::eos() const { return tables_->eos; }
bool Tokenizer::adds_bos() const { return tables_->adds_bos; }

bool Tokenizer::ends_generation(Token token) const {
  return std::find(tables_->stops.begin(), tables_->stops.end(), token) != tables_->stops.end();
}

}  // namespace tenon::text
