// The three ways to multiply, and what they share.
#pragma once

#include "plugins/cuda/plan/generate/groups.h"
#include "plugins/cuda/plan/generate/program_code.h"

namespace tenon::cuda {

// Sections of a matmul whose weights want their activations in the same form.
struct Product {
  const sdk::Matmul& matmul;
  std::vector<const sdk::Matmul::Section*> sections;
  tn_type dense_type;  // of the weights; 0 if they are quantised

  Size all_rows() const { return product(matmul.batch) * matmul.rows; }
};

// multiply_by_rows() takes `tokens` rows in each block, and more than one only where tensor cores
// can. Each returns an empty step if its kernel does not fit the chip. The first two need
// weights that kernels/matmul/weights.cuh can stream, and the second also no batch.
Step multiply_by_rows(Blueprint& blueprint, const Product& product, int tokens);
Step multiply_by_tiles(Blueprint& blueprint, const Product& product, int64_t fewest_rows,
                       int64_t most_rows);
Step multiply_generally(Blueprint& blueprint, const Product& product);

// Whether multiply_generally() would hand the work to cuBLASLt.
bool suits_blas(const Blueprint& blueprint, const Product& product);

// The sizes of a section, as weights.cuh has them.
struct SectionSizes {
  SectionSizes(const Blueprint& blueprint, const sdk::Matmul::Section& section);

  int64_t units(int with_streams) const { return ceil_div(tiles, with_streams / weight_count); }

  int64_t tiles;
  int weight_count;
  int streams;  // the fewest that its epilogue allows
  int64_t chunk_columns;
  int64_t chunk_bytes;
  int64_t slab_bytes;
};

// Writes the struct S<index> that the streaming kernels take.
void write_section(Writer& out, const sdk::Matmul& matmul, const sdk::Matmul::Section& section,
                   size_t index, int width);

// Statements that return the offset of the weight's matrix for batch entry `batch`.
std::string batch_offset(Writer& out, const sdk::Matmul& matmul, const sdk::View& weight);

// The kernel of stage_rows.cuh for this `order` of `columns` columns.
KernelId staging_kernel(Blueprint& blueprint, const sdk::Matmul& matmul, tn_type type,
                        std::string_view order, int64_t columns);

}  // namespace tenon::cuda
