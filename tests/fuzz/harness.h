// What the fuzzers share. Each defines seeds() and accepts().
#pragma once

#include <functional>
#include <tenon/formats.hpp>

namespace tenon::fuzz {

using Parts = std::vector<std::string>;

// The inputs to start from, all of which must be accepted.
std::vector<std::string> seeds();

// Gives the input to Tenon. Throwing a tn::Error is a refusal too, unless it is an internal error.
bool accepts(std::string_view input);

// Reports a finding unless `promise` holds.
void demand(bool holds, const char* promise);

// One input holds several files.
std::string joined(const Parts& parts);
std::vector<std::string_view> parts_of(std::string_view input);

// A name in this process's own temporary folder.
std::string scratch_path(const std::string& name);

// Writes a file there, or removes it if there are no bytes.
std::string put_file(const std::string& name, std::string_view bytes);

// The shards of the GGUF file whose contents `fill` declares. The tensors' bytes count up.
Parts gguf_shards(const std::function<void(tn::Writer&)>& fill, uint64_t tensor_bytes = 0,
                  const tn::WriterOptions& options = {});

// Reads all that the file hands out, and checks that its tensors' bytes came from `input`.
void examine(const tn::File& file, std::string_view input);

}  // namespace tenon::fuzz
