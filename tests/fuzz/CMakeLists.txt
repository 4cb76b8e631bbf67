# libFuzzer harnesses, which scripts/fuzz runs. Other builds only declare them, for the linters.
find_package(nlohmann_json REQUIRED)

add_library(fuzz-harness OBJECT EXCLUDE_FROM_ALL harness.cpp)
target_include_directories(fuzz-harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz-harness PUBLIC tenon-formats)
target_compile_options(fuzz-harness PUBLIC -O0)

set(fuzzers gguf graph safetensors tokenizer)
foreach(name ${fuzzers})
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz-${name} PRIVATE fuzz-harness)
endforeach()
target_link_libraries(fuzz-tokenizer PRIVATE tenon-tools nlohmann_json::nlohmann_json)
add_dependencies(fuzz-graph tenon-cpu)

if(NOT (TENON_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL Clang))
  return()
endif()

# The code whose branches guide the fuzzers.
foreach(target tenon tenon-common tenon-cpu tenon-formats tenon-sdk tenon-text tenon-tools)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

foreach(name ${fuzzers})
  set_target_properties(fuzz-${name} PROPERTIES EXCLUDE_FROM_ALL OFF)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  add_test(NAME fuzz.${name} COMMAND fuzz-${name} -runs=0 seeds/${name})
endforeach()
