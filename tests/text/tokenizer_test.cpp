#include "apps/text/tokenizer.h"

#include <random>
#include <sstream>

#include "apps/text/pre_tokenizer.h"
#include "apps/text/unicode.h"
#include "tests/formats/files.h"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using text::Tokenizer;
using Tokenizing = InFolder;

// Tokens 0 to 255 are the bytes.
Tokenizer small_bpe(
    const std::string& pre, const Metadata& more = [](tn::Writer&) {}) {
  Words tokens;
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    tokens.push_back(
        text::utf8_of(byte <= 32 || (byte >= 127 && byte <= 160) || byte == 173 ? spare++ : byte));
  }
  tokens.insert(tokens.end(),
                {"bc", "ab", "aa", "aaaa", "abc", "<s>", "<|im_end|>", "<my tool>", "<my tool>!"});
  std::vector<int32_t> kinds(261, 1);
  kinds.insert(kinds.end(), {3, 3, 4, 4});
  tn::Writer writer("v.gguf");
  writer.set("tokenizer.ggml.model", "gpt2");
  writer.set("tokenizer.ggml.pre", pre);
  writer.set("tokenizer.ggml.tokens", tokens);
  writer.set("tokenizer.ggml.token_type", kinds);
  writer.set("tokenizer.ggml.merges", Words{"b c", "a b", "a a", "aa aa"});
  writer.set("tokenizer.ggml.bos_token_id", 261U);
  more(writer);
  writer.commit();
  return Tokenizer(tn::File("v.gguf"));
}

Tokenizer small_sentencepiece() {
  tn::Writer writer("v.gguf");
  writer.set("tokenizer.ggml.model", "llama");
  writer.set("tokenizer.ggml.tokens",
             Words{"<unk>", "<s>", "</s>", "<0x0A>", "\u2581", "a", "b", "\u2581a", "ab", "aa"});
  writer.set("tokenizer.ggml.token_type", std::vector<int32_t>{2, 3, 3, 6, 1, 1, 1, 1, 1, 1});
  writer.set("tokenizer.ggml.scores", std::vector<float>{0, 0, 0, 0, -9, -9, -9, -2, -1, -3});
  writer.commit();
  return Tokenizer(tn::File("v.gguf"));
}

Words words_of(std::string_view rules_name, std::string_view sentence) {
  Words words;
  for (const text::WordRules& rules : text::known_word_rules()) {
    if (rules.names[0] != rules_name) continue;
    text::PreTokenizer(rules).split(sentence,
                                    [&](std::string_view word) { words.emplace_back(word); });
  }
  return words;
}

TEST(PreTokenizer, CutsAsEachFamilyDoes) {
  const char* sentence = "HeLLo I'M  1234!/\n x";
  EXPECT_THAT(words_of("gpt-2", sentence),
              ElementsAre("HeLLo", " I", "'", "M", " ", " 1234", "!/", "\n", " x"));
  EXPECT_THAT(words_of("smollm", sentence),
              ElementsAre("HeLLo", " I", "'", "M", "  ", "1", "2", "3", "4", "!/", "\n", " x"));
  EXPECT_THAT(words_of("llama-bpe", sentence),
              ElementsAre("HeLLo", " I", "'M", " ", " ", "123", "4", "!/\n", " x"));
  EXPECT_THAT(words_of("qwen2", sentence),
              ElementsAre("HeLLo", " I", "'M", " ", " ", "1", "2", "3", "4", "!/\n", " x"));
  EXPECT_THAT(words_of("tekken", sentence),
              ElementsAre("He", "LLo", " I", "'M", " ", " ", "1", "2", "3", "4", "!/\n", " x"));
  EXPECT_THAT(words_of("qwen2", "cafe\u0301\xff"), ElementsAre("caf\u00e9", "\xff"));
}

TEST(PreTokenizer, StepsBackOverAnyRunOfSpaces) {
  const std::string spaces(size_t{12} << 20, ' ');
  EXPECT_EQ(words_of("qwen2", spaces + "x").size(), 2);
}

TEST_F(Tokenizing, BpeMergesByRankThenFromTheLeft) {
  const Tokenizer tokenizer = small_bpe("gpt-2");
  EXPECT_THAT(tokenizer.encode("abc"), ElementsAre('a', 256));
  EXPECT_THAT(tokenizer.encode("aaaaaaa ab"), ElementsAre(259, 258, 'a', ' ', 257));
  EXPECT_THAT(tokenizer.encode(""), ElementsAre());
  EXPECT_THAT(small_bpe("llama-bpe").encode("abc"), ElementsAre(261, 260));
}

TEST_F(Tokenizing, ControlTokensInTextStayTextUnlessAsked) {
  const Tokenizer tokenizer = small_bpe("gpt-2");
  EXPECT_THAT(tokenizer.encode("<s><my tool>!<my tool>"), ElementsAre('<', 's', '>', 264, 263));
  EXPECT_THAT(tokenizer.encode("a<s>", {.parse_special = true}), ElementsAre('a', 261));
  EXPECT_EQ(tokenizer.decode({261, 'x', 263}), "x<my tool>");
  EXPECT_EQ(tokenizer.piece(261, true), "<s>");
  EXPECT_TRUE(tokenizer.ends_generation(262));
  EXPECT_FALSE(tokenizer.ends_generation(261));
  EXPECT_TRUE(is_refused([&] { tokenizer.piece(265); }, {"265"}));
}

TEST_F(Tokenizing, AnyBytesComeBack) {
  std::mt19937 random(1);
  std::string bytes(5000, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  for (const char* pre : {"gpt-2", "smollm", "llama-bpe", "tekken", "default"}) {
    const Tokenizer tokenizer = small_bpe(pre);
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(bytes)), bytes) << pre;
  }
}

TEST_F(Tokenizing, SentencePieceMergesByScoreAndFallsBackOnBytes) {
  const Tokenizer tokenizer = small_sentencepiece();
  EXPECT_THAT(tokenizer.encode("ab a\nxy"), ElementsAre(1, 4, 8, 7, 3, 0));
  EXPECT_THAT(tokenizer.encode("a", {.add_special = false}), ElementsAre(7));
  EXPECT_EQ(tokenizer.decode({1, 4, 8, 7, 3, 2}), "ab a\n");
  EXPECT_TRUE(tokenizer.ends_generation(2));
}

TEST_F(Tokenizing, TakesAWordOfAMillionLetters) {
  const std::string word(1'000'000, 'a');
  EXPECT_EQ(small_bpe("qwen2").encode(word), std::vector<text::Token>(250'000, 259));
  EXPECT_EQ(small_bpe("tekken").encode(std::string(1'000'000, ' ')).size(), 1'000'001);
  EXPECT_EQ(small_sentencepiece().encode(word).size(), 500'002);
}

TEST_F(Tokenizing, RefusesAFaultyVocabulary) {
  const auto says = [](const Metadata& fault, const Words& phrases) {
    return is_refused([&] { small_bpe("gpt-2", fault); }, phrases);
  };
  EXPECT_TRUE(
      says([](tn::Writer& file) { file.set("tokenizer.ggml.pre", "odd"); }, {"v.gguf", "'odd'"}));
  EXPECT_TRUE(says([](tn::Writer& file) { file.set("tokenizer.ggml.model", "bert"); }, {"'bert'"}));
  EXPECT_TRUE(
      says([](tn::Writer& file) { file.set("tokenizer.ggml.model", "none"); }, {"no vocabulary"}));
  EXPECT_TRUE(says([](tn::Writer& file) { file.set("tokenizer.ggml.eos_token_id", 999U); },
                   {"eos_token_id is 999"}));
  EXPECT_TRUE(says([](tn::Writer& file) { file.set("tokenizer.ggml.token_type", std::vector{1}); },
                   {"1 token types"}));
}

class SharedVocabulary : public testing::TestWithParam<const char*> {};

TEST_P(SharedVocabulary, GivesEveryId) {
  const std::string path =
      TENON_SOURCE_DIR "/../shared/vocab/ggml-vocab-" + std::string(GetParam()) + ".gguf";
  const std::string texts = read_bytes(path + ".inp");
  if (texts.empty()) GTEST_SKIP() << path << " is absent";
  const Tokenizer tokenizer{tn::File(path)};
  std::istringstream answers(read_bytes(path + ".out"));
  const std::string separator = "\n__ggml_vocab_test__\n";
  size_t start = 0;
  for (std::string line; std::getline(answers, line);) {
    const size_t end = texts.find(separator, start);
    const std::string sentence = texts.substr(start, end - start);
    start = end + separator.size();
    std::istringstream numbers(line);
    const std::vector<text::Token> ids{std::istream_iterator<text::Token>(numbers), {}};
    EXPECT_EQ(tokenizer.encode(sentence, {.add_special = false}), ids) << sentence;
    EXPECT_EQ(tokenizer.decode(ids), sentence);
  }
  EXPECT_EQ(start, texts.size());
}

INSTANTIATE_TEST_SUITE_P(Public, SharedVocabulary, testing::Values("gpt-2", "llama-spm"));

}  // namespace
}  // namespace tenon::test
