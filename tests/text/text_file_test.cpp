#include "apps/text/text_file.h"

#include "tests/formats/files.h"

namespace tenon::test {
namespace {

using TextFile = InFolder;

TEST_F(TextFile, IsTheSameHoweverItWasSaved) {
  write_bytes("a.txt", "\xef\xbb\xbfone\r\n\r\ntw\u00f6\r\n \r\n\r\n");
  EXPECT_EQ(text::read_text_file("a.txt"), "one\n\ntw\u00f6\n \n\n");
  EXPECT_THAT(text::read_lines("a.txt"), testing::ElementsAre("one", "", "tw\u00f6"));
  write_bytes("a.txt", "one\rtwo");
  EXPECT_EQ(text::read_text_file("a.txt"), "one\ntwo");
  write_bytes("a.txt", "");
  EXPECT_THAT(text::read_lines("a.txt"), testing::IsEmpty());
}

TEST_F(TextFile, SaysWhyItIsNotText) {
  const auto says = [](const std::string& bytes, const Words& phrases) {
    write_bytes("a.txt", bytes);
    return is_refused([] { text::read_text_file("a.txt"); }, phrases);
  };
  EXPECT_TRUE(says({"\xff\xfeh\0i\0", 6}, {"a.txt", "UTF-16"}));
  EXPECT_TRUE(says({"h\0i\0", 4}, {"UTF-16"}));
  EXPECT_TRUE(says("fine\ncaf\xe9\n", {"line 2", "0xE9", "UTF-8"}));
  EXPECT_TRUE(
      is_refused([] { text::read_text_file("absent.txt"); }, {"absent.txt", "No such file"}));
  EXPECT_TRUE(is_refused([] { text::read_text_file("."); }, {"Is a directory"}));
}

}  // namespace
}  // namespace tenon::test
