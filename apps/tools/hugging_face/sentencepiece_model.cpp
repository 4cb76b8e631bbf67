// tokenizer.model is a protocol buffer, of which a few fields matter.
#include <cstring>

#include "apps/cli/context.h"
#include "apps/text/text_file.h"
#include "apps/tools/hugging_face/vocabulary.h"

namespace tenon::tools {
namespace {

struct ProtoField {
  uint64_t number = 0;
  uint64_t value = 0;      // of an integer
  std::string_view bytes;  // of anything else
};

template <class Visit>
void for_each_field(const std::string& path, std::string_view message, Visit visit) {
  const auto take = [&](uint64_t count) {
    if (count > message.size())
      refuse(path, "this is not a SentencePiece model, or it is cut short");
    const std::string_view taken = message.substr(0, count);
    message.remove_prefix(count);
    return taken;
  };
  const auto integer = [&] {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(shift < 64 ? 1 : UINT64_MAX)[0]);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
  };
  while (!message.empty()) {
    const uint64_t tag = integer();
    const uint64_t form = tag & 7;
    ProtoField field{tag >> 3};
    if (form == 0) {
      field.value = integer();
    } else {
      field.bytes = take(form == 2 ? integer() : form == 1 ? 8 : form == 5 ? 4 : UINT64_MAX);
    }
    visit(field);
  }
}

Piece read_piece(const std::string& path, std::string_view message) {
  Piece piece{"", text::TokenKind::normal};
  for_each_field(path, message, [&](const ProtoField& field) {
    if (field.number == 1) piece.text = field.bytes;
    if (field.number == 2 && field.bytes.size() == 4)
      std::memcpy(&piece.score, field.bytes.data(), 4);
    if (field.number == 3) piece.kind = static_cast<text::TokenKind>(field.value);
  });
  return piece;
}

}  // namespace

SentencePieceModel read_sentencepiece(const std::string& path) {
  const std::string bytes = text::read_bytes(path);
  refuse_lfs_pointer(path, bytes);
  SentencePieceModel model;
  bool is_bpe = false;
  bool maps_characters = false;
  bool trims_spaces = true;
  for_each_field(path, bytes, [&](const ProtoField& part) {
    if (part.number == 1) {
      if (model.pieces.size() == 1 << 21)
        refuse(path, "it has more than the limit of {} pieces", 1 << 21);
      model.pieces.push_back(read_piece(path, part.bytes));
    } else if (part.number == 2) {  // how it was trained
      for_each_field(path, part.bytes, [&](const ProtoField& field) {
        if (field.number == 3) is_bpe = field.value == 2;
        if (field.number == 24 && field.value != 0)
          refuse(path, "Tenon cannot honour treat_whitespace_as_suffix");
      });
    } else if (part.number == 3) {  // how it normalises
      for_each_field(path, part.bytes, [&](const ProtoField& field) {
        if (field.number == 2) maps_characters = !field.bytes.empty();
        if (field.number == 3) model.adds_space = field.value != 0;
        if (field.number == 4) trims_spaces = field.value != 0;
      });
    }
  });
  if (model.pieces.empty()) refuse(path, "this is not a SentencePiece model: it has no pieces");
  if (!is_bpe)
    refuse(path, "Tenon can honour SentencePiece's model_type BPE, but not unigram, word or char");
  if (maps_characters || trims_spaces) {
    cli::note(path +
              " normalises text, which GGUF cannot express: rare characters and runs of spaces "
              "will give other tokens.");
  }
  return model;
}

}  // namespace tenon::tools
