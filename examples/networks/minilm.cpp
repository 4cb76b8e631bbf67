// Embeds sentences with sentence-transformers/all-MiniLM-L6-v2. Each is given as its token ids,
// such as 101,7592,2088,102, and is printed as a line of numbers whose squares sum to 1.
#include <charconv>

#include "network.h"

namespace example {
namespace {

constexpr int64_t heads = 12;

tn::Value dense(const Network& net, tn::Value x, const std::string& name) {
  return linear(x, net.weight(name + ".weight")) + net.weight(name + ".bias");
}

tn::Value normed(const Network& net, tn::Value x, const std::string& name) {
  return layer_norm(x, -1, 1e-12) * net.weight(name + "LayerNorm.weight") +
         net.weight(name + "LayerNorm.bias");
}

tn::Value encoder_layer(const Network& net, tn::Value x, tn::Value lengths,
                        const std::string& name) {
  const auto split = [&](const char* part) {
    return reshape(dense(net, x, name + "attention.self." + part), {x.dim(0), x.dim(1), heads, -1});
  };
  const tn::Value seen =
      attention(split("query"), split("key"), split("value"), {.lengths = lengths});
  x += dense(net, reshape(seen, x.shape()), name + "attention.output.dense");
  x = normed(net, x, name + "attention.output.");
  x += dense(net, gelu(dense(net, x, name + "intermediate.dense")), name + "output.dense");
  return normed(net, x, name + "output.");
}

// `ids` is [sentences, tokens], padded past each sentence's length.
tn::Value minilm(const Network& net, tn::Value ids, tn::Value lengths) {
  const tn::Value places = net.graph.arange(tn::i32, ids.dim(1));
  const auto table = [&](const std::string& kind) {
    return net.weight("embeddings." + kind + "_embeddings.weight");
  };
  tn::Value x = cast(gather(table("word"), ids), tn::f32) + gather(table("position"), places);
  x = normed(net, x + narrow(table("token_type"), 0, 0, 1), "embeddings.");
  for (int layer = 0; layer < 6; ++layer) {
    x = encoder_layer(net, x, lengths, "encoder.layer." + std::to_string(layer) + ".");
  }
  const tn::Value real = reshape(places, {-1, 1}) < reshape(lengths, {-1, 1, 1});
  return l2_norm(sum(where(real, x, 0), 1), -1, 1e-12);
}

std::vector<int32_t> parse_ids(const std::string& text) {
  std::vector<int32_t> ids;
  const char* end = text.data() + text.size();
  for (const char* at = text.data();; ++at) {
    const std::from_chars_result parsed = std::from_chars(at, end, ids.emplace_back());
    at = parsed.ptr;
    if (parsed.ec != std::errc() || (at != end && *at != ',')) {
      throw std::runtime_error("'" + text + "' is not a list of token ids such as 101,7592,102");
    }
    if (at == end) return ids;
  }
}

void embed(const Network& net, const Words& sentences) {
  const int64_t count = std::ssize(sentences);
  std::vector<int32_t> lengths(count);
  for (int64_t i = 0; i < count; ++i)
    lengths[i] = static_cast<int32_t>(parse_ids(sentences[i]).size());
  const int64_t longest = *std::max_element(lengths.begin(), lengths.end());
  const int64_t most = net.file.tensor("embeddings.position_embeddings.weight").dims()[0];
  if (longest > most) {
    throw std::runtime_error("a sentence may have at most " + std::to_string(most) + " tokens");
  }
  std::vector<int32_t> ids(count * longest);
  for (int64_t i = 0; i < count; ++i)
    std::copy_n(parse_ids(sentences[i]).begin(), lengths[i], &ids[i * longest]);

  net.graph.output("y", minilm(net, net.graph.input("ids", tn::i32, {count, longest}),
                               net.graph.input("lengths", tn::i32, {count})));
  const tn::Tensor id_tensor(net.device, tn::i32, {count, longest}, ids);
  const tn::Tensor length_tensor(net.device, tn::i32, {count}, lengths);
  const std::vector<float> all = net.run({{"ids", id_tensor}, {"lengths", length_tensor}});
  const size_t width = all.size() / count;
  for (size_t at = 0; at < all.size(); at += width) print_numbers({&all[at], width});
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  return example::run_network(argc, argv, "ID,ID,", example::embed);
}
