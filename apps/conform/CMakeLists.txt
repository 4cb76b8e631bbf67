# The float64 reference and the making of data, where the suite spends its time.
add_library(tenon-reference STATIC
  cases/data.cpp
  harness/compare.cpp
  reference/array.cpp
  reference/elementwise.cpp
  reference/images.cpp
  reference/movement.cpp
  reference/products.cpp
  reference/reference.cpp
  reference/rows.cpp
  reference/tolerance.cpp)
target_include_directories(tenon-reference PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon-reference PUBLIC tenon-abi fmt::fmt)

# The cases and the harness do little work themselves, and are slow to optimise.
add_library(tenon-conform STATIC
  cases/attention_cases.cpp
  cases/contracts.cpp
  cases/elementwise_cases.cpp
  cases/fusion_cases.cpp
  cases/image_cases.cpp
  cases/large_cases.cpp
  cases/indexing_cases.cpp
  cases/matmul_cases.cpp
  cases/movement_cases.cpp
  cases/random_graph.cpp
  cases/row_cases.cpp
  cases/scenario.cpp
  cases/suite.cpp
  harness/guarded_tensor.cpp
  harness/runner.cpp
  harness/selection.cpp
  harness/trial.cpp)
target_compile_options(tenon-conform PRIVATE -O0)
target_link_libraries(tenon-conform PUBLIC tenon-reference Threads::Threads)
set_target_properties(tenon-reference tenon-conform PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

target_sources(tenon-cli PRIVATE command.cpp)
target_link_libraries(tenon-cli PRIVATE tenon-conform)
