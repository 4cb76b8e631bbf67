#include <tenon/cpp/types.hpp>

#include <fstream>

#include "tests/formats/files.h"

namespace tenon::test {
namespace {

using Safetensors = InFolder;

std::string one_float(const std::string& name, float value) {
  return safetensors(R"({")" + name + R"(":{"dtype":"F32","shape":[],"data_offsets":[0,4]}})",
                     packed(value));
}

TEST_F(Safetensors, GivesTensorsAndMetadata) {
  write_bytes("model.safetensors", safetensors(R"({
    "b\u00e9": {"data_offsets": [2, 14], "shape": [2, 3], "dtype": "BF16"},
    "__metadata__": {"format": "pt"},
    "small": {"dtype": "F8_E5M2", "shape": [2], "data_offsets": [0, 2]},
    "none": {"dtype": "F32", "shape": [0, 5], "data_offsets": [2, 2]}}  )",
                                               "xy0123456789ab"));
  const tn::File file(".");
  EXPECT_EQ(file.format(), TN_FILE_SAFETENSORS);
  EXPECT_EQ(file.get<std::string>("format"), "pt");
  const tn::FileTensor matrix = file.tensor("b\u00e9");
  EXPECT_EQ(matrix.type, tn::bf16);
  EXPECT_EQ(matrix.dims()[1], 3);
  EXPECT_EQ(bytes_in(matrix), "0123456789ab");
  EXPECT_STREQ(file.tensor("small").type_name, "F8_E5M2");
  EXPECT_EQ(file.tensor("none").bytes, 0);

  const tn::Device cpu = tn::Device::open("cpu");
  const std::vector<char> copied = file.constant("b\u00e9", cpu).read<char>();
  EXPECT_EQ(std::string(copied.begin(), copied.end()), "0123456789ab");
  EXPECT_THAT([&] { file.constant("small", cpu); },
              testing::ThrowsMessage<tn::Error>(testing::HasSubstr("small is F8_E5M2")));
}

TEST_F(Safetensors, ReadsShardsAndNamesAMissingOne) {
  write_bytes(
      "model.safetensors.index.json",
      "\xef\xbb\xbf{\"metadata\": {\"total_size\": 12},\r\n"
      R"("weight_map": {"a": "1.safetensors", "b": "2.safetensors", "c": "3.safetensors"}})");
  write_bytes("1.safetensors", one_float("a", 1));
  write_bytes("3.safetensors", one_float("c", 3));
  EXPECT_TRUE(cannot_open(".", {"2.safetensors", "missing"}));
  write_bytes("2.safetensors", "version https://git-lfs.github.com/spec/v1");
  EXPECT_TRUE(cannot_open(".", {"2.safetensors", "Git LFS"}));
  write_bytes("2.safetensors", one_float("other", 2));
  EXPECT_TRUE(cannot_open(".", {"tensor b", "2.safetensors"}));
  write_bytes("2.safetensors", one_float("b", 2));
  const tn::File file(".");
  EXPECT_EQ(bytes_in(file.tensor("b")), packed(2.F));
  EXPECT_EQ(file.paths().size(), 4);
}

TEST_F(Safetensors, RefusesFaultyFiles) {
  const std::string whole = one_float("a", 1);
  for (size_t size = 2; size < whole.size(); ++size) {
    EXPECT_TRUE(cannot_read(whole.substr(0, size), {"cut short"})) << size;
  }
  EXPECT_TRUE(
      cannot_read(whole.substr(0, whole.size() - 1),
                  {"tensor a", std::to_string(whole.size() - 1), std::to_string(whole.size())}));
  const auto tensor = [](const std::string& fields) {
    return safetensors(R"({"w":{)" + fields + "}}", "12345678");
  };
  EXPECT_TRUE(cannot_read(tensor(R"("dtype":"F32","shape":[1],"data_offsets":[0,8])"),
                          {"w has 8 bytes", "needs 4"}));
  EXPECT_TRUE(cannot_read(tensor(R"("dtype":"F32","shape":[-1],"data_offsets":[0,4])"),
                          {"shape", "whole numbers"}));
  EXPECT_TRUE(cannot_read(tensor(R"("dtype":"F99","shape":[1],"data_offsets":[0,4])"), {"F99"}));
  EXPECT_TRUE(cannot_read(tensor(R"("dtype":"F32","shape":[1])"), {"data_offsets"}));
  EXPECT_TRUE(cannot_read(tensor(R"("dtype":)" + std::string(10000, '[')), {"deep"}));
  EXPECT_TRUE(cannot_read(tensor(R"("dtype")"), {"JSON"}));
  EXPECT_TRUE(cannot_read(packed(1UL << 50) + "{}", {"header needs"}));
  EXPECT_TRUE(cannot_read(R"({"weight_map": {"a": "../a.safetensors"}})", {"outside"}));
}

TEST_F(Safetensors, RefusesWhatItsOwnLibraryRefuses) {
  const std::pair<const char*, const char*> faults[] = {
      {R"("dtype":"I64","data_offsets":[0,8])", "its shape"},
      {R"("dtype":"I64","shape":1,"data_offsets":[0,8])", "whole numbers"},
      {R"("dtype":"I64","shape":[[]],"data_offsets":[0,8])", "whole numbers"},
      {R"("dtype":"I64"},"w":{"shape":[],"data_offsets":[0,8])", "lacks"},
      {R"("dtype":"Q4_0","shape":[0,32],"data_offsets":[0,0])", "unknown type Q4_0"},
      {R"("dtype":"F32","shape":[],"data_offsets":[4,8])", "4 of its bytes belong to no tensor"},
      {R"("dtype":"F32","shape":[],"data_offsets":[0,4])", "4 of its bytes belong to no tensor"},
      {"", "does not describe a tensor"}};
  for (const auto& [fields, phrase] : faults) {
    EXPECT_TRUE(
        cannot_read(safetensors(R"({"w":{)" + std::string(fields) + "}}", "12345678"), {phrase}))
        << fields;
  }
}

TEST_F(Safetensors, PacksSmallFloatsAcrossRows) {
  write_bytes("m", safetensors(R"({"__metadata__": {},
    "a": {"dtype": "F4", "shape": [2, 3], "data_offsets": [0, 3]},
    "b": {"dtype": "F6_E2M3", "shape": [2, 2], "data_offsets": [3, 6]},
    "c": {"dtype": "F8_E4M3FNUZ", "shape": [1], "data_offsets": [6, 7]}})",
                               "aaabbbc"));
  EXPECT_EQ(bytes_in(tn::File("m").tensor("b")), "bbb");
}

TEST_F(Safetensors, RefusesAbsurdHeadersInLittleMemory) {
  const std::pair<const char*, char> headers[] = {{"{", '\n'}, {R"({"a":)", '1'}, {R"({")", 'a'}};
  for (const auto& [start, filler] : headers) {
    std::ofstream file("m");
    file << packed(30UL << 20) << start;
    for (const std::string piece(1 << 16, filler); file.tellp() < 31 << 20;) file << piece;
    file.close();
    const LittleMemory watch;
    EXPECT_TRUE(cannot_open("m", {"limit of 4 MiB"}));
  }
  EXPECT_TRUE(cannot_read(one_float(std::string(70'000, 'a'), 1), {"a name has 70000 bytes"}));

  write_bytes("a", one_float("w", 1));
  write_bytes("none", safetensors("{}", ""));
  write_bytes("index", R"({"weight_map": {"w": "a", "w": "none", "w": "./none"}})");
  EXPECT_TRUE(cannot_open("index", {"none", "holds no tensor"}));
}

}  // namespace
}  // namespace tenon::test
