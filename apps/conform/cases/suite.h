// The suite's scenarios, and the lists that their files share.
#pragma once

#include <array>

#include "apps/conform/cases/scenario.h"

namespace tenon::conform {

class Suite {
 public:
  // Names the family of the scenarios that follow.
  void family(const char* name) { family_ = name; }
  void add(std::string name, Runs runs, std::function<void(Sketch&)> build);
  void add_contract(std::string name, std::function<void(const tn::Device&)> check);
  const std::vector<Scenario>& scenarios() const { return scenarios_; }

 private:
  std::string family_;
  std::vector<Scenario> scenarios_;
};

const Suite& standard_suite();

void add_contracts(Suite& suite);
void add_movement_cases(Suite& suite);
void add_elementwise_cases(Suite& suite);
void add_row_cases(Suite& suite);
void add_indexing_cases(Suite& suite);
void add_matmul_cases(Suite& suite);
void add_attention_cases(Suite& suite);
void add_image_cases(Suite& suite);
void add_fusion_cases(Suite& suite);
void add_large_cases(Suite& suite);

// The graph that `seed` stands for, of about `steps` ops, whose last run is unfused.
Scenario random_scenario(uint64_t seed, int steps);

inline constexpr std::array<tn_type, 3> float_types{TN_F32, TN_F16, TN_BF16};
inline constexpr std::array<tn_type, 8> plain_types{TN_F32, TN_F16, TN_BF16, TN_I8,
                                                    TN_U8,  TN_I32, TN_I64,  TN_BOOL};
inline constexpr std::array<Layout, 5> view_layouts{
    Layout::transposed, Layout::stepped, Layout::inset, Layout::reversed, Layout::broadcast};
const std::vector<tn_type>& quantized_types();
const std::vector<tn_type>& weight_types();  // floats, then the quantised

// A name for a scenario: its parts, between spaces.
std::string label(std::initializer_list<std::string> parts);
inline std::string type_text(tn_type type) { return tn::type_name(type); }
inline std::string named(const char* name, int64_t value) { return sweep(name, {value})[0]; }

// In a scenario's table of shapes, this stands for the symbol "n", which sized() puts in.
inline constexpr tn::Dim any_n = -2;
tn::Shape sized(Sketch& sketch, tn::Dims shape);

// Weights that keep their input's magnitude.
Data weight_data(int64_t depth);

}  // namespace tenon::conform
