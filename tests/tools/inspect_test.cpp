#include "tests/tools/weights.h"

namespace tenon::test {
namespace {

using Inspecting = InFolder;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Inspecting, ListsMetadataAndTensors) {
  write_gguf(
      "m.gguf",
      [](tn::Writer& file) {
        file.set("note", "\"quoted\"\x1b[2J\xff");
        file.set("sizes", std::vector{1, 2, 3, 4, 5, 6});
      },
      {{"w", random_array({3, 32}, 1)}}, tn::q8_0);
  const Outcome report = tenon({"inspect", "m.gguf", "--json"});
  EXPECT_EQ(report.text("/metadata/note"), "\"quoted\"\x1b[2J\ufffd");
  EXPECT_THAT(report.tokens("/metadata/sizes"), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(report.text("/tensors/0/name"), "w");
  EXPECT_EQ(report.text("/tensors/0/type"), "Q8_0");
  EXPECT_THAT(report.tokens("/tensors/0/shape"), ElementsAre(3, 32));

  const std::string text = tenon({"inspect", "m.gguf"}).out;
  EXPECT_THAT(text, HasSubstr("[3, 32]"));
  EXPECT_THAT(text, testing::Not(HasSubstr("\x1b")));
  EXPECT_TRUE(failed_with(run({"inspect", "absent.gguf"}), {"absent.gguf"}));
}

TEST_F(Inspecting, TokenizesAPromptOrAFile) {
  TinyModel().write("m.gguf");
  write_bytes("t.txt", "\xef\xbb\xbfhi\r\nyou");
  EXPECT_EQ(tenon({"tokenize", "-m", "m.gguf", "-f", "t.txt", "--json"}).tokens("/ids"),
            tokens_of("hi\nyou", true));
  EXPECT_EQ(tenon({"tokenize", "-m", "m.gguf", "-p", "ab", "--no-bos", "--ids"}).out, "[97, 98]\n");
  EXPECT_THAT(tenon({"tokenize", "-m", "m.gguf", "-p", "\u00e9"}).out, HasSubstr("195 \"\\xc3\""));
  EXPECT_TRUE(failed_with(run({"tokenize", "-m", "m.gguf"}), {"-p", "-f"}, 2));
}

}  // namespace
}  // namespace tenon::test
