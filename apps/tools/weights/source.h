// Weights in memory, seen in the order in which GGUF holds them.
#pragma once

#include <tenon/cpp/types.hpp>
#include <tenon/formats.hpp>

namespace tenon::tools {

// A shape as a stack of matrices. A vector is one row.
struct Extent {
  explicit Extent(const tn::Shape& shape);
  int64_t matrices = 1;
  int64_t rows = 1;
  int64_t columns = 1;
};

struct Source {
  explicit Source(const tn::FileTensor& tensor);
  Source(std::string name, tn::Type type, tn::Shape shape, const void* data);

  Source transposed() const;

  // Interleaves the two halves of each head's rows, which turns RoPE's pairs into neighbours.
  Source interleaved(int64_t head_size) const;

  uint64_t row_bytes() const;

  // Rows that follow each other, counted through all matrices, and aligned. They are put in
  // `scratch` unless the memory already has them so.
  const char* rows(int64_t first, int64_t count, std::vector<char>& scratch) const;

  std::string name;  // in its own file, for errors
  tn::Type type;
  const char* type_name;
  tn::Shape shape;
  const char* data;
  uint64_t bytes;

 private:
  int64_t stored_row(int64_t row) const;

  bool transposed_ = false;
  int64_t head_size_ = 0;
};

// "[2048, 512]"
std::string shape_text(const tn::Shape& shape);

}  // namespace tenon::tools
