find_package(nlohmann_json REQUIRED)

# Tiny models, their float64 reference, and a fixture that runs the `tenon` program.
add_library(tenon-test-support STATIC fixture.cpp reference.cpp tiny_model.cpp)
target_include_directories(tenon-test-support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon-test-support PUBLIC GTest::gmock tenon-formats
  PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(tenon-test-support PRIVATE -O0)

tenon_add_test(models
  adapter_test.cpp control_vector_test.cpp forward_test.cpp generate_test.cpp imatrix_test.cpp
  measure_test.cpp mistakes_test.cpp sampler_test.cpp)
target_link_libraries(test-models PRIVATE tenon-model tenon-test-support)
add_dependencies(test-models tenon-cli tenon-cpu)

set_target_properties(tenon-test-support test-models PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
