#include "apps/model/pass.h"
#include "tests/models/fixture.h"

namespace tenon::test {
namespace {

using model::Cache;
using model::Model;
using model::Pass;

std::vector<tn::Value> all_logits(const model::Activations& activations, tn::Value /*targets*/) {
  return {activations.logits};
}

class Forward : public OnDevice {
 protected:
  Model load(const TinyModel& tiny, tn::Type type = tn::f32) const {
    tiny.write("model.gguf", type);
    return {tn::File("model.gguf"), {device}};
  }

  // The error of the logits of a prompt in two steps and then of tokens one by one.
  double error_of(const Model& loaded, const TinyModel& tiny) const {
    const std::vector<int32_t> tokens = tokens_of(random_text(44), false);
    Cache cache(loaded, 50);
    Pass many(loaded, cache, arena, {40}, all_logits);
    Pass one(loaded, cache, arena, {}, all_logits);
    std::vector<float> logits;
    for (const size_t count : {3, 37, 1, 1, 1, 1}) {
      Pass& pass = count == 1 ? one : many;
      pass.run({{&tokens[cache.lengths[0]], count}});
      logits.insert(logits.end(), pass.result<float>().begin(), pass.result<float>().end());
    }
    return relative_error(logits, reference_forward(tiny, tokens).logits);
  }

  tn::Arena arena = tn::Arena::create();
};

TEST_P(Forward, EachArchitectureMatchesFloat64) {
  for (const char* architecture : {"llama", "qwen2", "qwen3", "gpt2"}) {
    const TinyModel tiny(architecture);
    EXPECT_LT(error_of(load(tiny), tiny), 1e-5) << architecture;
  }
}

TEST_P(Forward, NarrowWeightsLoseOnlyTheirActivationsRounding) {
  for (const char* architecture : {"llama", "gpt2"}) {
    const TinyModel tiny(architecture);
    EXPECT_LT(error_of(load(tiny, tn::f16), tiny), 5e-3) << architecture;
    EXPECT_LT(error_of(load(tiny, tn::bf16), tiny), 2e-2) << architecture;
    EXPECT_LT(error_of(load(tiny, tn::q8_0), tiny), 5e-2) << architecture;
  }
}

TEST_P(Forward, ScalesPositions) {
  TinyModel tiny("qwen2");
  tiny.rope_scale = 0.25;
  EXPECT_LT(error_of(load(tiny), tiny), 1e-5);
}

TEST_P(Forward, YarnBlendsFrequenciesAndSharpensAttention) {
  TinyModel tiny("qwen2");
  tiny.write("model.gguf", tn::f32, [](tn::Writer& writer) {
    writer.set("qwen2.rope.scaling.type", "yarn");
    writer.set("qwen2.rope.scaling.factor", 4.F);
    writer.set("qwen2.rope.scaling.original_context_length", 512U);
  });
  // In 512 positions, pair 2.4 turns 32 times and pair 11.3 once.
  Array& factors = tiny.tensors["rope_freqs.weight"];
  for (int pair = 0; pair < 16; ++pair) {
    factors.values.push_back(1 / (1 - 0.75 * std::clamp((pair - 2) / 10.0, 0.0, 1.0)));
  }
  for (auto& [name, array] : tiny.tensors) {
    if (name.find("attn_q") == std::string::npos && name.find("attn_k") == std::string::npos)
      continue;
    for (double& value : array.values) value *= 1.1386294;  // 1 + ln(4) / 10
  }
  EXPECT_LT(error_of({tn::File("model.gguf"), {device}}, tiny), 1e-5);
}

TEST_P(Forward, SplitsLayersBetweenTwoDevices) {
  const tn::Device other = tn::Device::open("cpu", "threads=1");
  for (const char* architecture : {"llama", "gpt2"}) {
    const TinyModel tiny(architecture);
    tiny.write("model.gguf");
    const Model split(tn::File("model.gguf"), {device, other, 2});
    EXPECT_TRUE(split.blocks[0].down.weight.device() == other);
    EXPECT_TRUE(split.blocks[1].down.weight.device() == device);
    EXPECT_LT(error_of(split, tiny), 1e-5) << architecture;
  }
}

TEST_P(Forward, KeepsOnlyTheLastTokensLogits) {
  const TinyModel tiny;
  const Model loaded = load(tiny);
  const std::vector<int32_t> tokens = tokens_of(random_text(20), false);
  const Rows expected = reference_forward(tiny, tokens).logits;
  Cache cache(loaded, 32);
  Pass pass(loaded, cache, arena, {32, 8}, all_logits);
  for (const int64_t kept : {1, 8, 3}) {
    cache.rewind();
    pass.run({tokens, kept});
    EXPECT_LT(relative_error(pass.result<float>(), std::span(expected).last(kept)), 1e-5) << kept;
  }
}

TEST_P(Forward, SequencesHaveTheirOwnCachesAndLengths) {
  const TinyModel tiny("qwen3");
  const Model loaded = load(tiny);
  const Words texts{"a long beginning", "short           ", "middling        "};
  Cache cache(loaded, 20, 3);
  Pass many(loaded, cache, arena, {16, 1}, all_logits);
  Pass one(loaded, cache, arena, {}, all_logits);
  const auto last_logits = [&](const Words& each) {
    Rows rows;
    for (const std::string& text : each) {
      rows.push_back(reference_forward(tiny, tokens_of(text, false)).logits.back());
    }
    return rows;
  };

  many.run({tokens_of(texts[0] + texts[1] + texts[2], false)});
  EXPECT_LT(relative_error(many.result<float>(), last_logits(texts)), 1e-5);
  cache.lengths = {16, 5, 8};
  one.run({tokens_of("xyz", false)});
  one.run({tokens_of("123", false)});
  const Rows expected = last_logits({"a long beginningx1", "shorty2", "middlingz3"});
  EXPECT_LT(relative_error(one.result<float>(), expected), 1e-5);
}

TEST_P(Forward, RefusesAStepThatDoesNotFitAndGoesOn) {
  const TinyModel tiny;
  const Model loaded = load(tiny);
  Cache cache(loaded, 6);
  Pass pass(loaded, cache, arena, {4, 1}, all_logits);
  EXPECT_THROW(pass.run({tokens_of("abcde", false)}), tn::Error);
  pass.run({tokens_of("abcd", false)});
  EXPECT_THROW(pass.run({tokens_of("efg", false)}), tn::Error);
  pass.run({tokens_of("ef", false)});
  const Rows expected = reference_forward(tiny, tokens_of("abcdef", false)).logits;
  EXPECT_LT(relative_error(pass.result<float>(), std::span(expected).last(1)), 1e-5);
}

TENON_ON_EVERY_DEVICE(Forward);

}  // namespace
}  // namespace tenon::test
