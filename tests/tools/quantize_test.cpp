#include <cmath>

#include "tests/tools/weights.h"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Eight layers of an architecture that Tenon does not know.
Arrays eight_layers() {
  Arrays tensors;
  const auto add = [&](const std::string& name, const std::vector<int64_t>& shape) {
    tensors[name + ".weight"] = random_array(shape, tensors.size());
  };
  add("token_embd", {5, 256});
  add("output_norm", {256});
  for (int i = 0; i < 8; ++i) {
    for (const char* part : {".attn_v", ".ffn_down"})
      add("blk." + std::to_string(i) + part, {2, 256});
  }
  add("blk.0.ffn_up", {16, 512});
  add("blk.0.ffn_up_exps", {2, 8, 256});
  add("blk.0.ffn_gate_inp", {2, 256});
  add("blk.0.attn_q", {2, 96});
  add("blk.0.attn_k", {2, 10});
  return tensors;
}

class Quantizing : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    write_model();
  }

  void write_model() const {
    write_gguf(
        "in.gguf", [](tn::Writer& file) { file.set("general.architecture", "novel"); }, tensors);
  }

  static void write_importance(const std::string& name, const Array& sums, const Array& counts) {
    write_gguf("im.gguf", [](tn::Writer& file) { file.set("general.type", "imatrix"); },
               {{name + ".in_sum2", sums}, {name + ".counts", counts}});
  }

  static std::string types_by_layer(const std::string& part) {
    std::string types;
    for (int i = 0; i < 8; ++i)
      types += type_in("out.gguf", "blk." + std::to_string(i) + part + ".weight")[1];
    return types;
  }

  Arrays tensors = eight_layers();
};
TENON_ON_EVERY_DEVICE(Quantizing);

TEST_P(Quantizing, KeepsEachTypeWithinItsSteps) {
  // The values are uniform, so plain rounding to n levels has a relative error of 1 / (n - 1).
  const std::pair<const char*, double> limits[] = {
      {"F16", 0},          {"BF16", 0},         {"Q8_0", 1. / 240}, {"Q6_K", 1. / 63},
      {"Q5_K_S", 1. / 31}, {"Q4_K_S", 1. / 15}, {"Q5_1", 1. / 31},  {"Q5_0", 1. / 31},
      {"Q4_1", 1. / 15},   {"Q4_0", 1. / 15}};
  for (const auto& [type, limit] : limits) {
    tenon({"quantize", "in.gguf", "out.gguf", type});
    const std::string name = "blk.0.ffn_up.weight";
    EXPECT_THAT(type, testing::StartsWith(type_in("out.gguf", name)));
    EXPECT_LE(error_between(decoded("out.gguf", name), tensors[name]), limit) << type;
  }
}

TEST_P(Quantizing, MixesTypesAsLlamaCppDoes) {
  tenon({"quantize", "in.gguf", "out.gguf", "q4_k_m"});
  EXPECT_EQ(types_by_layer(".attn_v"), "64464466");
  EXPECT_EQ(types_by_layer(".ffn_down"), "64464466");
  EXPECT_EQ(type_in("out.gguf", "token_embd.weight"), "Q6_K");
  EXPECT_EQ(type_in("out.gguf", "blk.0.attn_q.weight"), "Q5_0");
  EXPECT_EQ(type_in("out.gguf", "blk.0.attn_k.weight"), "F16");
  for (const char* name : {"output_norm.weight", "blk.0.ffn_gate_inp.weight"}) {
    EXPECT_EQ(stored("out.gguf", name), stored("in.gguf", name));
  }
  const tn::File file("out.gguf");
  EXPECT_EQ(file.get<std::string>("general.architecture"), "novel");
  EXPECT_EQ(file.get<int>("general.file_type"), 15);
  EXPECT_EQ(file.get<int>("general.quantization_version"), 2);

  tenon({"quantize", "in.gguf", "out.gguf", "Q4_K_S"});
  EXPECT_EQ(types_by_layer(".attn_v"), "55554444");
  EXPECT_EQ(types_by_layer(".ffn_down"), "54444444");
  tenon({"quantize", "in.gguf", "out.gguf", "Q4_K_M", "--pure", "--tensor-type",
         R"(blk\.[12]\.attn_v=q3_k)"});
  EXPECT_EQ(types_by_layer(".attn_v"), "43344444");
  EXPECT_EQ(type_in("out.gguf", "token_embd.weight"), "Q4_K");
}

TEST_P(Quantizing, WeighsEachExpertByItsOwnImportance) {
  const std::string name = "blk.0.ffn_up_exps.weight";
  Array sums{{2, 256}, std::vector<double>(512, 1)};
  for (int i = 0; i < 256; i += 8) sums.values[i] = sums.values[256 + i + 1] = 1000;
  std::vector<double> importance(2 * 8 * 256);
  for (int i = 0; i < 2 * 8 * 256; ++i) importance[i] = sums.values[i / 2048 * 256 + i % 256];
  write_importance(name, sums, {{2, 1}, {10, 20}});
  tenon({"quantize", "in.gguf", "plain.gguf", "Q4_0"});
  tenon({"quantize", "--imatrix", "im.gguf", "in.gguf", "out.gguf", "Q4_0"});
  EXPECT_LT(error_between(decoded("out.gguf", name), tensors[name], importance),
            0.7 * error_between(decoded("plain.gguf", name), tensors[name], importance));
  EXPECT_EQ(type_in("out.gguf", "blk.0.ffn_down.weight"), "Q4_1");
  EXPECT_EQ(tn::File("out.gguf").get<int>("quantize.imatrix.entries_count"), 1);

  std::string older = packed(1, static_cast<int>(name.size())) + name + packed(4, 512);
  for (const double sum : sums.values) older += packed(static_cast<float>(sum));
  write_bytes("im.dat", older + packed(4, 5) + "a.txt");
  tenon({"quantize", "--imatrix", "im.dat", "in.gguf", "dat.gguf", "Q4_0"});
  EXPECT_LT(error_between(decoded("dat.gguf", name), decoded("out.gguf", name)), 1e-3);
  EXPECT_EQ(tn::File("dat.gguf").get<std::string>("quantize.imatrix.dataset"), "a.txt");
  write_bytes("im.dat", older.substr(0, older.size() - 1));
  EXPECT_TRUE(failed_with(run({"quantize", "--imatrix", "im.dat", "in.gguf", "dat.gguf", "Q4_0"}),
                          {"im.dat", "cut short"}));
}

TEST_P(Quantizing, TellsOfAnImportanceMatrixOfAnotherDepth) {
  const Words words{"quantize", "--imatrix", "im.gguf", "in.gguf", "out.gguf", "Q4_0", "--dry-run"};
  const Array sums{{256}, std::vector<double>(256, 1)};
  write_importance("blk.8.attn_v.weight", sums, {{1}, {1}});
  EXPECT_TRUE(failed_with(run(words), {"im.gguf", "blk.8.attn_v.weight", "8 layers"}));
  write_importance("blk.0.attn_v.weight", sums, {{1}, {1}});
  EXPECT_THAT(tenon(words).err, HasSubstr("im.gguf has no entry for 18 of the matrices"));
}

TEST_P(Quantizing, TakesTensorsOfSeveralPiecesAndSplitFiles) {
  tensors["tall.weight"] = random_array({20000, 32}, 1);
  write_model();
  tenon({"quantize", "in.gguf", "s.gguf", "F16", "--split-max-tensors", "10"});
  tenon({"quantize", "s-00002-of-00003.gguf", "out.gguf", "BF16"});
  EXPECT_FALSE(tn::File("out.gguf").find_meta("split.count"));
  for (const auto& [name, array] : tensors)
    EXPECT_EQ(error_between(decoded("out.gguf", name), array), 0) << name;
}

TEST_P(Quantizing, CopiesTypesThatItCannotDecode) {
  const int64_t shape[] = {2, 256};
  tn::Writer writer("mixed.gguf");
  writer.add({sizeof(tn_file_tensor), 0, "exotic.weight", "IQ2_XXS", 2, shape});
  writer.add("plain.weight", tn::q8_0, {2, 32});
  writer.write((std::string(132, 'x') + std::string(68, 0)).data(), 200);
  writer.commit();
  const Outcome outcome = tenon({"quantize", "mixed.gguf", "out.gguf", "Q4_0"});
  EXPECT_THAT(outcome.err,
              testing::AllOf(HasSubstr("exotic.weight"), HasSubstr("already quantised")));
  EXPECT_EQ(stored("out.gguf", "exotic.weight"), std::string(132, 'x'));
  EXPECT_EQ(type_in("out.gguf", "plain.weight"), "Q4_0");
}

TEST_P(Quantizing, ADryRunTellsTheSizeAndWritesNothing) {
  const Outcome dry = tenon({"quantize", "in.gguf", "out.gguf", "Q5_K_M", "--dry-run", "--json"});
  EXPECT_THAT(files(), ElementsAre("in.gguf"));
  tenon({"quantize", "in.gguf", "out.gguf", "Q5_K_M"});
  uint64_t bytes = 0;
  const tn::File file("out.gguf");
  for (const tn::FileTensor& tensor : file.tensors()) bytes += tensor.bytes;
  EXPECT_EQ(dry.number("/bytes"), bytes);
}

TEST_P(Quantizing, AMishapLosesNothing) {
  write_bytes("out.gguf", "earlier");
  const std::string input = read_bytes("in.gguf");
  const Words usual{"quantize", "in.gguf", "out.gguf", "Q4_0"};
  const auto with = [&](const std::string& flag, const std::string& value) {
    return run({"quantize", "in.gguf", "out.gguf", "Q4_0", flag, value});
  };
  EXPECT_TRUE(failed_with(run({"quantize", "in.gguf", "./in.gguf", "Q4_0"}), {"is the input"}));
  EXPECT_TRUE(failed_with(run({"quantize", "in.gguf", "absent/out.gguf", "Q4_0"}), {"absent/"}));
  EXPECT_TRUE(failed_with(run({"quantize", "in.gguf", "out.gguf", "Q9"}), {"Q9", "Q4_K_M"}, 2));
  EXPECT_TRUE(failed_with(with("--tensor-type", "atn_v=q8_0"), {"atn_v", "matches none"}));
  EXPECT_TRUE(failed_with(with("--tensor-type", "(=q8_0"), {"regular expression"}, 2));
  EXPECT_TRUE(failed_with(with("--imatrix", "in.gguf"), {"not an importance matrix"}));
  write_importance("blk.0.ffn_up.weight", {{4}, {1, 1, 1, 1}}, {{1}, {1}});
  EXPECT_TRUE(failed_with(with("--imatrix", "im.gguf"), {"blk.0.ffn_up.weight", "another model"}));
  write_importance("other.weight", {{1}, {1}}, {{1}, {1}});
  EXPECT_TRUE(failed_with(with("--imatrix", "im.gguf"), {"im.gguf", "none of the tensors"}));
  write_importance("other.weight", {{1}, {NAN}}, {{1}, {1}});
  EXPECT_TRUE(failed_with(with("--imatrix", "im.gguf"), {"other.weight", "NaN"}));
  EXPECT_TRUE(failed_with(run(usual, "ulimit -f 4;"), {"cannot write out.gguf"}));
  EXPECT_EQ(read_bytes("in.gguf"), input);

  write_bytes("in.gguf", input.substr(0, input.size() - 1));
  EXPECT_TRUE(
      failed_with(run(usual), {"in.gguf", "token_embd.weight", std::to_string(input.size())}));
  tensors["token_embd.weight"].values[600] = NAN;
  write_model();
  EXPECT_TRUE(failed_with(run(usual), {"token_embd.weight", "row 2", "NaN"}));
  tensors["token_embd.weight"].values[600] = 1e6;
  write_model();
  EXPECT_TRUE(failed_with(run({"quantize", "in.gguf", "out.gguf", "F16"}), {"too large for F16"}));
  EXPECT_THAT(files(), ElementsAre("im.gguf", "in.gguf", "out.gguf"));
  EXPECT_EQ(read_bytes("out.gguf"), "earlier");
}

}  // namespace
}  // namespace tenon::test
