# Language models over the public API, and in commands/ the commands that run them.
add_library(tenon-model STATIC
  cache.cpp config.cpp direction.cpp eigenvector.cpp file_tensors.cpp forward.cpp input_meter.cpp
  model.cpp pass.cpp sampler.cpp scorer.cpp steering.cpp)
target_include_directories(tenon-model PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon-model PUBLIC tenon-abi fmt::fmt)

add_library(tenon-model-commands OBJECT
  commands/bench.cpp commands/chunk_options.cpp commands/control_vector.cpp commands/generate.cpp
  commands/model_options.cpp commands/perplexity.cpp)
target_link_libraries(tenon-model-commands PUBLIC tenon-model tenon-cli-support)

# Most of a small file's build time goes on the headers that they all include.
set_target_properties(tenon-model tenon-model-commands PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(TARGET tenon AND TARGET tenon-formats AND TARGET tenon-text)
  target_link_libraries(tenon-model PUBLIC tenon tenon-formats)
  target_link_libraries(tenon-model-commands PUBLIC tenon-text)
  target_link_libraries(tenon-cli PRIVATE tenon-model-commands)
endif()
