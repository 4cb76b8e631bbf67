// The readers of vocabularies, and the tokenizer. An input is a text, and then either a GGUF file
// or the files of a Hugging Face folder.
#include "apps/tools/hugging_face/vocabulary.h"
#include "tests/fuzz/harness.h"

namespace tenon::fuzz {
namespace {

using namespace std::string_literals;

enum Part { sample, gguf, first_in_folder };
constexpr const char* folder_files[] = {"tokenizer.json",  "tokenizer_config.json",
                                        "tokenizer.model", "vocab.json",
                                        "merges.txt",      "added_tokens.json"};
constexpr uint32_t embeddings = 12;

std::string bpe_vocabulary(const char* word_rules) {
  return gguf_shards([&](tn::Writer& writer) {
    writer.set("tokenizer.ggml.model", "gpt2");
    writer.set("tokenizer.ggml.pre", word_rules);
    writer.set("tokenizer.ggml.tokens", Parts{"a", "b", "\u0120", "ab", "\u0120ab", "<s>", "<t>"});
    writer.set("tokenizer.ggml.token_type", std::vector<int32_t>{1, 1, 1, 1, 1, 3, 4});
    writer.set("tokenizer.ggml.merges", Parts{"a b", "\u0120 ab"});
    writer.set("tokenizer.ggml.bos_token_id", 5U);
  })[0];
}

std::string sentencepiece_vocabulary() {
  return gguf_shards([](tn::Writer& writer) {
    writer.set("tokenizer.ggml.model", "llama");
    writer.set("tokenizer.ggml.tokens",
               Parts{"<unk>", "<s>", "</s>", "<0x0A>", "\u2581", "a", "b", "\u2581a", "ab"});
    writer.set("tokenizer.ggml.token_type", std::vector<int32_t>{2, 3, 3, 6, 1, 1, 1, 1, 1});
    writer.set("tokenizer.ggml.scores", std::vector<float>{0, 0, 0, 0, -9, -9, -9, -2, -1});
    writer.set("tokenizer.ggml.add_eos_token", true);
  })[0];
}

// A protocol buffer's field of up to 127 bytes.
std::string proto_field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

std::string sentencepiece_model() {
  std::string model = proto_field(1, proto_field(1, "<unk>") + "\x18\x02");
  for (const char* piece : {"<s>", "a", "b", "ab", "\u2581"}) {
    model += proto_field(1, proto_field(1, piece) + "\x15\0\0\x80\xbf"s);
  }
  return model + proto_field(2, "\x18\x02") + proto_field(3, "\x18\x01\x20\0"s);
}

std::string converted(const std::vector<std::string_view>& parts) {
  for (size_t i = 0; i < std::size(folder_files); ++i) {
    put_file(folder_files[i], parts[first_in_folder + i]);
  }
  tn::Writer writer(put_file("converted.gguf", ""));
  tools::convert_vocabulary(scratch_path(""), tools::Settings::read_if_present(""), embeddings,
                            writer);
  return writer.commit()[0];
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string text = "ab ab<s>I'm  12345 e\u0301\u4e2d<t>\r\n\xff";
  const std::string byte_level =
      R"({"normalizer":{"type":"NFC"},"pre_tokenizer":{"type":"Sequence","pretokenizers":[)"
      R"({"type":"Digits","individual_digits":true},{"type":"ByteLevel","use_regex":true}]},)"
      R"("post_processor":{"single":[{"SpecialToken":{}}]},)"
      R"("added_tokens":[{"id":3,"content":"<s>","special":true}],)"
      R"("model":{"type":"BPE","vocab":{"a":0,"b":1,"ab":2},"merges":[["a","b"]]}})";
  const std::string metaspace =
      R"({"pre_tokenizer":{"type":"Metaspace","prepend_scheme":"first"},"model":{)"
      R"("byte_fallback":true,"unk_token":"<unk>","merges":["a b"],)"
      R"("vocab":{"<unk>":0,"a":1,"b":2,"ab":3,"<0x0A>":4}}})";
  const std::string options =
      R"({"bos_token":{"content":"<s>"},"eos_token":"b","add_bos_token":true,)"
      R"("added_tokens_decoder":{"9":{"content":"<t>"}},)"
      R"("chat_template":[{"name":"default","template":"x"}]})";
  std::vector<std::string> all{
      joined({text, sentencepiece_vocabulary()}), joined({text, "", byte_level, options}),
      joined({text, "", metaspace}), joined({text, "", "", options, sentencepiece_model()}),
      joined({text, "", "", "", "", R"({"a":0,"b":1,"ab":2})", "#version\na b\n", R"({"<t>":3})"})};
  for (const char* word_rules : {"default", "llama-bpe", "qwen2", "tekken"}) {
    all.push_back(joined({text, bpe_vocabulary(word_rules)}));
  }
  return all;
}

bool accepts(std::string_view input) {
  std::vector<std::string_view> parts = parts_of(input);
  parts.resize(first_in_folder + std::size(folder_files));
  const text::Tokenizer tokenizer(
      tn::File(parts[gguf].empty() ? converted(parts) : put_file("given.gguf", parts[gguf])));
  for (const bool special : {false, true}) {
    const std::vector<text::Token> tokens = tokenizer.encode(parts[sample], {special, special});
    for (const text::Token token : tokens) {
      demand(token >= 0 && token < tokenizer.size(), "each token is in the vocabulary");
    }
    tokenizer.decode(tokens, special);
  }
  return true;
}

}  // namespace tenon::fuzz
