#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <tenon/cpp/types.hpp>

#include "tests/formats/files.h"

namespace tenon::test {
namespace {

using Writing = InFolder;
using testing::ElementsAre;

// Five tensors of 12 bytes, written in pieces that ignore their ends.
Words write_five(const std::string& path, const tn::WriterOptions& options = {},
                 uint32_t alignment = 32) {
  tn::Writer writer(path, options);
  writer.set("general.alignment", alignment);
  writer.set("name", "first");
  writer.set("name", "second");
  writer.set("split.count", uint16_t{9});
  std::string data;
  for (const char letter : std::string("abcde")) {
    writer.add({letter}, tn::f32, {3});
    data += std::string(12, letter);
  }
  for (size_t at = 0; at < data.size(); at += 5) writer.write(&data[at], 5);
  return writer.commit();
}

void expect_five(const std::string& path) {
  const tn::File file(path);
  EXPECT_EQ(file.get<std::string>("name"), "second");
  std::string names;
  for (const tn::FileTensor& tensor : file.tensors()) {
    names += tensor.name;
    EXPECT_EQ(bytes_in(tensor), std::string(12, tensor.name[0]));
  }
  EXPECT_EQ(names, "abcde");
}

TEST_F(Writing, StoresTheAlignmentInTheTypeThatGgufNames) {
  tn::Writer writer("a.gguf");
  writer.set("general.alignment", int64_t{64});
  EXPECT_EQ(tn::File(writer.commit()[0]).find_meta("general.alignment").value().type, TN_META_U32);
}

TEST_F(Writing, StreamsOneFile) {
  EXPECT_THAT(write_five("m.gguf"), ElementsAre("m.gguf"));
  expect_five("m.gguf");
  EXPECT_FALSE(tn::File("m.gguf").find_meta("split.count"));
}

TEST_F(Writing, SplitsAndReadsFromAnyShard) {
  const Words paths = write_five("m.gguf", {.shard_bytes = 24}, 128);
  EXPECT_THAT(paths, ElementsAre("m-00001-of-00003.gguf", "m-00002-of-00003.gguf",
                                 "m-00003-of-00003.gguf"));
  EXPECT_EQ(files(), paths);
  for (const std::string& path : paths) expect_five(path);
  EXPECT_EQ(write_five("n", {.shard_tensors = 4}).back(), "n-00002-of-00002.gguf");
}

TEST_F(Writing, AMissingOrMisplacedShardIsNamed) {
  const Words paths = write_five("m.gguf", {.shard_tensors = 2});
  ASSERT_EQ(rename(paths[1].c_str(), "renamed.gguf"), 0);
  EXPECT_TRUE(cannot_open(paths[0], {paths[1], "missing"}));
  EXPECT_TRUE(cannot_open("renamed.gguf", {"shard 2 of 3", "-00002-of-00003.gguf"}));
  write_bytes(paths[1], read_bytes(paths[2]));
  EXPECT_TRUE(cannot_open(paths[0], {paths[1], "not shard 2"}));
}

TEST_F(Writing, NeverReplacesAnInput) {
  write_bytes("in.gguf", "precious");
  ASSERT_EQ(symlink("in.gguf", "soft.gguf"), 0);
  ASSERT_EQ(link("in.gguf", "m-00002-of-00002.gguf"), 0);
  for (const char* path : {"in.gguf", "./in.gguf", "soft.gguf", "m.gguf"}) {
    EXPECT_TRUE(is_refused(
        [&] {
          write_five(path, {{"in.gguf"}, 0, 3});
        },
        {"is the input in.gguf"}));
  }
  EXPECT_EQ(read_bytes("in.gguf"), "precious");
  EXPECT_EQ(files().size(), 3);
}

TEST_F(Writing, RefusesAPlaceThatIsNoFile) {
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  EXPECT_TRUE(is_refused([] { write_five("absent/m.gguf"); }, {"folder absent/ does not exist"}));
  EXPECT_TRUE(is_refused([] { write_five("."); }, {"a folder"}));
  EXPECT_TRUE(is_refused([] { write_five("pipe"); }, {"not a regular file"}));
  EXPECT_TRUE(is_refused([] { write_five(""); }, {"empty"}));
}

TEST_F(Writing, ReplacesThroughALinkAndKeepsPermissions) {
  write_bytes("real.gguf", "earlier");
  ASSERT_EQ(chmod("real.gguf", 0600), 0);
  ASSERT_EQ(symlink("real.gguf", "link.gguf"), 0);
  write_five("link.gguf");
  expect_five("real.gguf");
  struct stat status {};
  ASSERT_EQ(stat("real.gguf", &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600);
}

TEST_F(Writing, MisuseLeavesNothing) {
  {
    tn::Writer writer("m.gguf");
    writer.add("w", tn::f32, {2});
    EXPECT_TRUE(is_refused([&] { writer.add("w", tn::f32, {2}); }, {"twice"}));
    EXPECT_TRUE(is_refused([&] { writer.add("u", tn::u8, {2}); }, {"cannot hold", "U8"}));
    EXPECT_TRUE(is_refused([&] { writer.add("q", tn::q4_k, {32}); }, {"blocks of 256"}));
    writer.write("1234", 4);
    EXPECT_TRUE(is_refused([&] { writer.set("late", 1); }, {"before"}));
    EXPECT_TRUE(is_refused([&] { writer.write("12345", 5); }, {"only 4"}));
    EXPECT_TRUE(is_refused([&] { writer.commit(); }, {"4 bytes are missing", "tensor w"}));
  }
  EXPECT_THAT(files(), ElementsAre());
}

TEST_F(Writing, AFullDiskKeepsTheEarlierFile) {
  write_bytes("m.gguf", "earlier");
  const auto fill = [] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{200, 200};
    setrlimit(RLIMIT_FSIZE, &limit);
    _exit(is_refused([] { write_five("m.gguf"); }, {"cannot write m.gguf"}) ? 0 : 1);
  };
  EXPECT_EXIT(fill(), testing::ExitedWithCode(0), "");
  EXPECT_THAT(files(), ElementsAre("m.gguf"));
  EXPECT_EQ(read_bytes("m.gguf"), "earlier");
}

TEST_F(Writing, AnInterruptKeepsTheEarlierFile) {
  write_bytes("m.gguf", "earlier");
  const int probe = open(".", O_TMPFILE | O_WRONLY, 0600);
  if (probe < 0) GTEST_SKIP() << "this file system has no O_TMPFILE";
  close(probe);
  const auto interrupt = [] {
    tn::Writer writer("m.gguf");
    writer.add("w", tn::f32, {2});
    writer.write("1234", 4);
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  };
  EXPECT_EXIT(interrupt(), testing::KilledBySignal(SIGINT), "");
  EXPECT_THAT(files(), ElementsAre("m.gguf"));
  EXPECT_EQ(read_bytes("m.gguf"), "earlier");
}

}  // namespace
}  // namespace tenon::test
