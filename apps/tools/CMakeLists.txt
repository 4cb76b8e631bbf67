find_package(nlohmann_json REQUIRED)

add_library(tenon-tools STATIC
  weights/adapter.cpp weights/importance.cpp weights/merging.cpp weights/mix.cpp
  weights/model_writer.cpp weights/recoder.cpp weights/source.cpp
  hugging_face/checkpoint.cpp hugging_face/hyperparameters.cpp hugging_face/layout.cpp
  hugging_face/peft.cpp hugging_face/sentencepiece_model.cpp hugging_face/settings.cpp
  hugging_face/vocabulary.cpp)
target_link_libraries(tenon-tools PUBLIC tenon-text tenon-cli-support
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads)

# Objects, since a linker would drop an archive's registrations.
add_library(tenon-tool-commands OBJECT
  commands/convert.cpp commands/inspect.cpp commands/lora_merge.cpp commands/quantize.cpp
  commands/tokenize.cpp)
target_link_libraries(tenon-tool-commands PUBLIC tenon-tools)
target_link_libraries(tenon-cli PRIVATE tenon-tool-commands)

# The devices do the arithmetic, so this code is built for a short compile.
foreach(target tenon-tools tenon-tool-commands)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 7)
  target_compile_options(${target} PRIVATE -O1)
endforeach()
