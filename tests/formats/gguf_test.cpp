#include <unistd.h>

#include <tenon/cpp/types.hpp>

#include "tests/formats/files.h"

namespace tenon::test {
namespace {

using GgufReading = InFolder;
using testing::ElementsAre;

std::string gguf_start(uint64_t tensors, uint64_t entries) {
  return "GGUF" + packed(3U, tensors, entries);
}

std::string with_data(std::string header, const std::string& data) {
  header.resize((header.size() + 31) / 32 * 32);
  return header + data;
}

std::string one_tensor(const std::string& description, size_t bytes) {
  return with_data(gguf_start(1, 0) + counted("w") + description, std::string(bytes, 'x'));
}

// An F32 matrix of two rows, and a block of IQ2_XXS with its padding.
std::string sample_gguf() {
  return with_data(
      gguf_start(2, 5) + counted("name") + packed(8U) + counted("tiny") +        //
          counted("layers") + packed(3U, int16_t{-3}) +                          //
          counted("scores") + packed(9U, 6U, 2UL, 0.5F, 1.5F) +                  //
          counted("words") + packed(9U, 8U, 2UL) + counted("a") + counted("") +  //
          counted("nested") + packed(9U, 9U, 1UL, 4U, 2UL, 7U, 8U) +             //
          counted("matrix") + packed(2U, 4UL, 2UL, 0U, 0UL) +                    //
          counted("exotic") + packed(1U, 256UL, 16U, 32UL),
      packed(0.F, 1.F, 2.F, 3.F, 4.F, 5.F, 6.F, 7.F) + std::string(66, 'q') + std::string(30, 0));
}

TEST_F(GgufReading, GivesMetadataOfEveryForm) {
  write_bytes("m.gguf", sample_gguf());
  const tn::File file("m.gguf");
  EXPECT_EQ(file.get<std::string>("name"), "tiny");
  EXPECT_EQ(file.get<int64_t>("layers"), -3);
  EXPECT_EQ(file.get<double>("layers"), -3);
  EXPECT_EQ(file.get("absent", 9), 9);
  EXPECT_THAT(file.get<std::vector<float>>("scores"), ElementsAre(0.5, 1.5));
  EXPECT_THAT(file.get<Words>("words"), ElementsAre("a", ""));
  EXPECT_THAT(*file.get<std::vector<tn::Meta>>("nested").at(0).as<std::vector<int>>(),
              ElementsAre(7, 8));
  EXPECT_TRUE(is_refused([&] { file.get<uint32_t>("layers"); }, {"m.gguf", "layers", "range"}));
  EXPECT_TRUE(is_refused([&] { file.get<float>("scores"); }, {"scores", "wrong type"}));
  EXPECT_TRUE(is_refused([&] { file.get<int>("absent"); }, {"no absent"}));
}

TEST_F(GgufReading, GivesShapesInNumpyOrderAndListsForeignTypes) {
  write_bytes("m.gguf", sample_gguf());
  const tn::File file("m.gguf");
  const tn::FileTensor matrix = file.tensor("matrix");
  EXPECT_EQ(tn::Shape(matrix.dims().begin(), matrix.dims().end()), (tn::Shape{2, 4}));
  EXPECT_EQ(read_floats("m.gguf", "matrix").at(5), 5);
  EXPECT_EQ(file.tensor("exotic").type, 0);
  EXPECT_STREQ(file.tensor("exotic").type_name, "IQ2_XXS");
  EXPECT_EQ(bytes_in(file.tensor("exotic")), std::string(66, 'q'));
}

TEST_F(GgufReading, WritesBackTheSameBytes) {
  write_bytes("m.gguf", sample_gguf());
  const tn::File file("m.gguf");
  tn::Writer writer("copy.gguf");
  for (const tn::Meta& meta : file.metadata()) writer.set(meta);
  for (const tn::FileTensor& tensor : file.tensors()) writer.add(tensor);
  for (const tn::FileTensor& tensor : file.tensors()) writer.write(tensor.data, tensor.bytes);
  writer.commit();
  EXPECT_EQ(read_bytes("copy.gguf"), sample_gguf());
}

TEST_F(GgufReading, RefusesEveryCutButThatOfTheLastPadding) {
  const std::string whole = sample_gguf();
  const size_t unpadded = whole.size() - 30;
  for (size_t size = 1; size < whole.size(); ++size) {
    if (size == unpadded) continue;
    EXPECT_TRUE(cannot_read(whole.substr(0, size), {"cut short"})) << size;
  }
  write_bytes("m.gguf", whole.substr(0, unpadded));
  EXPECT_EQ(tn::File("m.gguf").tensors().size(), 2);
  EXPECT_TRUE(
      cannot_read(whole.substr(0, whole.size() - 1),
                  {"exotic", std::to_string(whole.size() - 1), std::to_string(whole.size())}));
}

TEST_F(GgufReading, SaysWhatAForeignFileIs) {
  EXPECT_TRUE(cannot_read("\n<!DOCTYPE html><title>404</title>", {"HTML"}));
  EXPECT_TRUE(
      cannot_read("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", {"Git LFS"}));
  EXPECT_TRUE(cannot_read("GGUF" + packed(0x03000000U, 0UL, 0UL), {"big-endian"}));
  EXPECT_TRUE(cannot_read("GGUF" + packed(1U, 0U, 0U), {"version 1"}));
  EXPECT_TRUE(cannot_read("PK\3\4 and so on", {"PyTorch"}));
  EXPECT_TRUE(cannot_read("Entry not found", {"Entry not found"}));
  EXPECT_TRUE(cannot_read(R"({"error": "gated"})", {"JSON"}));
  EXPECT_TRUE(cannot_read(std::string(100, 0), {"unfinished download"}));
  EXPECT_TRUE(cannot_read("", {"empty"}));
  EXPECT_TRUE(cannot_open("absent.gguf", {"absent.gguf", "No such file"}));
  EXPECT_TRUE(cannot_open(".", {"folder"}));
}

TEST_F(GgufReading, RefusesFaultyDescriptions) {
  EXPECT_TRUE(
      cannot_read(one_tensor(packed(1U, 8UL, 99U, 0UL), 32), {"tensor w", "unknown type 99"}));
  EXPECT_TRUE(cannot_read(one_tensor(packed(1U, 33UL, 2U, 0UL), 64), {"tensor w", "33", "Q4_0"}));
  EXPECT_TRUE(cannot_read(one_tensor(packed(1U, 8UL, 0U, 4UL), 64), {"tensor w", "misaligned"}));
  EXPECT_TRUE(cannot_read(one_tensor(packed(1U, 8UL, 0U, -32L), 64), {"tensor w", "absurd"}));
  EXPECT_TRUE(cannot_read(one_tensor(packed(1U, -8L, 0U, 0UL), 32), {"impossible shape"}));
  EXPECT_TRUE(cannot_read(one_tensor(packed(3U, 0UL, 1UL << 32, 1UL << 32, 0U, 0UL), 0),
                          {"impossible shape"}));
  EXPECT_TRUE(cannot_read(one_tensor(packed(1000U), 32), {"1000 axes"}));

  const std::string vector = packed(1U, 8UL, 0U, 0UL);
  const std::string data(64, 0);
  EXPECT_TRUE(
      cannot_read(with_data(gguf_start(2, 0) + counted("a") + vector + counted("a") + vector, data),
                  {"twice"}));
  EXPECT_TRUE(
      cannot_read(with_data(gguf_start(2, 0) + counted("a") + vector + counted("b") + vector, data),
                  {"inside another"}));
  const std::string entry = counted("general.alignment") + packed(4U, 0U);
  EXPECT_TRUE(cannot_read(gguf_start(0, 1) + entry, {"general.alignment"}));
  EXPECT_TRUE(cannot_read(gguf_start(0, 2) + entry + entry, {"twice"}));
  EXPECT_TRUE(cannot_read(gguf_start(0, 1) + counted("k") + packed(7U, '\2'), {"k", "BOOL"}));
  EXPECT_TRUE(cannot_read(gguf_start(0, 1) + counted("k") + packed(13U, 0UL),
                          {"unknown kind of value 13"}));
}

TEST_F(GgufReading, MetadataAtTheLimitTakesLittleMemory) {
  write_bytes("huge.gguf", gguf_start(0, 2) + counted("k") + packed(9U, 0U, 32UL << 20));
  ASSERT_EQ(truncate("huge.gguf", 4L << 30), 0);
  const LittleMemory watch;
  EXPECT_TRUE(cannot_open("huge.gguf", {"the limit for all metadata"}));
}

TEST_F(GgufReading, RefusesAbsurdClaimsInLittleMemory) {
  std::string deep = gguf_start(0, 1) + counted("k") + packed(9U);
  for (int i = 0; i < 1000; ++i) deep += packed(9U, 1UL);
  const std::string array = gguf_start(0, 1) + counted("k") + packed(9U);
  const std::pair<std::string, const char*> claims[] = {
      {gguf_start(1UL << 60, 0), "limit"},
      {gguf_start(0, 1UL << 60), "limit"},
      {gguf_start(1 << 19, 0), "limit"},
      {gguf_start(1 << 17, 0), "twice"},
      {gguf_start(0, 1 << 16), "twice"},
      {gguf_start(0, 1) + packed(-1L), "cut short"},
      {gguf_start(0, 1) + packed(1UL << 30), "limit"},
      {array + packed(8U, 200'000'000UL), "limit"},
      {array + packed(6U, 1UL << 62), "limit"},
      {array + packed(9U, 1'000'000UL), "limit"},
      {deep, "deep"}};
  const LittleMemory watch;
  for (const auto& [start, phrase] : claims) {
    write_bytes("huge.gguf", start);
    ASSERT_EQ(truncate("huge.gguf", 4L << 30), 0);  // sparse, so that its size excuses the claim
    EXPECT_TRUE(cannot_open("huge.gguf", {phrase}));
  }
}

TEST_F(GgufReading, SurvivesAnyDamagedByte) {
  const std::string whole = sample_gguf();
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(~damaged[at]);
    write_bytes("m.gguf", damaged);
    tn_file* file = nullptr;
    const tn_status status = tn_file_open("m.gguf", &file);
    EXPECT_THAT(status, testing::AnyOf(TN_OK, TN_BAD_FILE, TN_UNSUPPORTED)) << at;
    tn_file_release(file);
  }
}

TEST_F(GgufReading, KeepsTheRulesOfTheAbi) {
  write_bytes("m.gguf", sample_gguf());
  const tn::File file("m.gguf");
  struct {
    tn_meta meta;
    uint64_t later;
  } longer{{sizeof longer}, 7};
  ASSERT_EQ(tn_file_meta_at(file.handle(), 0, &longer.meta), TN_OK);
  EXPECT_EQ(longer.meta.size, sizeof longer);
  EXPECT_EQ(longer.later, 0);
  const tn::Writer writer("out.gguf");
  EXPECT_EQ(tn_writer_set_meta(writer.handle(), &longer.meta), TN_OK);
  longer.later = 1;
  EXPECT_EQ(tn_writer_set_meta(writer.handle(), &longer.meta), TN_UNSUPPORTED);

  tn_meta unsized{};
  EXPECT_EQ(tn_file_meta_at(file.handle(), 0, &unsized), TN_INVALID_ARGUMENT);
  EXPECT_EQ(tn_file_meta_at(file.handle(), 5, &longer.meta), TN_INVALID_ARGUMENT);
  EXPECT_EQ(tn_file_meta_at(nullptr, 0, &longer.meta), TN_INVALID_ARGUMENT);
  EXPECT_EQ(tn_file_open("m.gguf", nullptr), TN_INVALID_ARGUMENT);
  EXPECT_EQ(tn_file_find_tensor(file.handle(), nullptr), -1);
}

}  // namespace
}  // namespace tenon::test
