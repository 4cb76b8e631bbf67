// LoRA adapters applied at run time, against the reference on merged weights.
#include <cmath>

#include "tests/models/fixture.h"

namespace tenon::test {
namespace {

struct TinyAdapter {
  static constexpr int64_t rank = 4;

  TinyAdapter(const TinyModel& base, const Words& targets, uint32_t seed)
      : architecture(base.architecture) {
    for (const std::string& name : targets) {
      const std::vector<int64_t>& shape = base.tensors.at(name).shape;
      const bool table = name == "token_embd.weight";
      tensors[name + ".lora_a"] =
          table ? random_array({shape[0], rank}, seed++) : random_array({rank, shape[1]}, seed++);
      tensors[name + ".lora_b"] = random_array({shape[table ? 1 : 0], rank}, seed++);
    }
  }

  void write(const std::string& path, tn::Type type = tn::f32) const {
    const auto metadata = [&](tn::Writer& writer) {
      writer.set("general.type", "adapter");
      writer.set("general.architecture", architecture);
      writer.set("adapter.type", "lora");
      writer.set("adapter.lora.alpha", 8.F);
    };
    write_gguf(path, metadata, tensors, type);
  }

  void merge_into(TinyModel& model, double scale) const {
    for (auto& [name, weight] : model.tensors) {
      if (!tensors.contains(name + ".lora_a")) continue;
      const Row& a = tensors.at(name + ".lora_a").values;
      const Row& b = tensors.at(name + ".lora_b").values;
      const bool table = name == "token_embd.weight";
      const int64_t in = weight.shape[1];
      for (int64_t i = 0; i < std::ssize(weight.values); ++i) {
        for (int64_t r = 0; r < rank; ++r) {
          weight.values[i] += scale * 8 / rank *
                              (table ? a[i / in * rank + r] * b[i % in * rank + r]
                                     : b[i / in * rank + r] * a[r * in + i % in]);
        }
      }
    }
  }

  std::string architecture;
  std::map<std::string, Array> tensors;
};

class Lora : public OnDevice {
 protected:
  double error_against(const TinyModel& merged, Words flags) const {
    flags.insert(flags.begin(), {"generate", "-m", "m.gguf", "-p", "some words", "-n", "1",
                                 "--json", "--save-logits", "l.gguf"});
    const std::vector<int32_t> tokens = tenon(flags).tokens("/prompt_ids");
    return relative_error(read_floats("l.gguf", "logits"),
                          reference_forward(merged, tokens).logits);
  }
};

TEST_P(Lora, SeveralAdaptersWithScales) {
  TinyModel tiny;
  tiny.write("m.gguf");
  const TinyAdapter first(tiny,
                          {"token_embd.weight", "blk.0.attn_q.weight", "blk.2.ffn_down.weight"}, 1);
  const TinyAdapter second(tiny, {"blk.0.attn_q.weight", "blk.1.ffn_gate.weight", "output.weight"},
                           9);
  first.write("first.gguf");
  second.write("a:b.gguf");
  first.merge_into(tiny, 1);
  second.merge_into(tiny, -0.5);
  EXPECT_GT(error_against(tiny, {}), 0.1);
  EXPECT_LT(error_against(tiny, {"--lora", "first.gguf", "--lora-scaled", "a:b.gguf:-0.5"}), 1e-5);
}

TEST_P(Lora, AFusedMatrixInF16) {
  TinyModel tiny("gpt2");
  tiny.write("m.gguf");
  const TinyAdapter adapter(tiny, {"blk.1.attn_qkv.weight"}, 1);
  adapter.write("a.gguf", tn::f16);
  adapter.merge_into(tiny, 1);
  EXPECT_GT(error_against(tiny, {}), 0.1);
  EXPECT_LT(error_against(tiny, {"--lora", "a.gguf"}), 5e-3);
}

TEST_P(Lora, TiedEmbeddingsAreAdaptedApart) {
  TinyModel tiny("qwen2");
  tiny.write("m.gguf");
  tiny.tensors["output.weight"] = tiny.tensors["token_embd.weight"];
  const TinyAdapter adapter(tiny, {"token_embd.weight", "output.weight"}, 1);
  adapter.write("a.gguf");
  adapter.merge_into(tiny, 1);
  EXPECT_LT(error_against(tiny, {"--lora", "a.gguf"}), 1e-5);
}

TEST_P(Lora, ALayerRangeLeavesOtherBlocksAlone) {
  TinyModel tiny;
  tiny.write("m.gguf");
  TinyAdapter(tiny, {"blk.1.attn_v.weight", "blk.0.attn_v.weight", "blk.2.attn_v.weight"}, 1)
      .write("a.gguf");
  TinyAdapter(tiny, {"blk.1.attn_v.weight"}, 1).merge_into(tiny, 1);
  EXPECT_LT(error_against(tiny, {"--lora", "a.gguf", "--lora-layer-range", "1", "1"}), 1e-5);
}

TENON_ON_EVERY_DEVICE(Lora);

class BadLora : public InFolder {
 protected:
  Outcome generate(const Words& flags = {"--lora", "a.gguf"}) const {
    tiny.write("m.gguf");
    adapter.write("a.gguf");
    return run({"generate", "-m", "m.gguf", "-p", "a", flags[0], flags[1]});
  }

  TinyModel tiny;
  TinyAdapter adapter{tiny, {"blk.0.attn_q.weight"}, 1};
};

TEST_F(BadLora, WrongWidth) {
  adapter.tensors["blk.0.attn_q.weight.lora_a"] = random_array({4, 32}, 1);
  EXPECT_TRUE(failed_with(generate(), {"a.gguf", "blk.0.attn_q.weight"}));
}

TEST_F(BadLora, AnExtraLayer) {
  adapter.tensors["blk.7.attn_q.weight.lora_a"] = adapter.tensors["blk.0.attn_q.weight.lora_a"];
  adapter.tensors["blk.7.attn_q.weight.lora_b"] = adapter.tensors["blk.0.attn_q.weight.lora_b"];
  EXPECT_TRUE(failed_with(generate(), {"a.gguf", "blk.7.attn_q.weight"}));
}

TEST_F(BadLora, Nan) {
  adapter.tensors["blk.0.attn_q.weight.lora_b"].values[3] = NAN;
  EXPECT_TRUE(failed_with(generate(), {"a.gguf", "blk.0.attn_q.weight"}));
}

TEST_F(BadLora, GivenAsTheModelOrTheOtherWayRound) {
  EXPECT_TRUE(failed_with(generate({"--lora", "m.gguf"}), {"m.gguf", "adapter"}));
  EXPECT_TRUE(failed_with(run({"generate", "-m", "a.gguf", "-p", "a"}), {"a.gguf is not a model"}));
}

TEST_F(BadLora, AScaleThatIsNoNumber) {
  EXPECT_TRUE(failed_with(generate({"--lora-scaled", "a.gguf"}), {"a.gguf"}, 2));
  EXPECT_TRUE(failed_with(generate({"--lora-scaled", "a.gguf:half"}), {"half"}, 2));
}

}  // namespace
}  // namespace tenon::test
