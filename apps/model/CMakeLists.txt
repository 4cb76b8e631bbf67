# Language models over the public API, and in commands/ the commands that run them.
add_library(tenon-model STATIC
  adapters.cpp cache.cpp config.cpp direction.cpp eigenvector.cpp file_tensors.cpp forward.cpp
  input_meter.cpp model.cpp pass.cpp sampler.cpp scorer.cpp steering.cpp
  stepper.cpp)
target_link_libraries(tenon-model PUBLIC tenon-tools PRIVATE Threads::Threads)

# Objects, since a linker would drop an archive's registrations.
add_library(tenon-model-commands OBJECT
  commands/adjustments.cpp commands/bench.cpp commands/chunk_options.cpp
  commands/control_vector.cpp commands/generate.cpp commands/imatrix.cpp
  commands/model_options.cpp commands/perplexity.cpp commands/profile_report.cpp)
target_link_libraries(tenon-model-commands PUBLIC tenon-model)
target_link_libraries(tenon-cli PRIVATE tenon-model-commands)

# Most of a small file's build time goes on the headers that they all include.
set_target_properties(tenon-model tenon-model-commands PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
