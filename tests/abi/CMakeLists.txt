# docs/compatibility.md describes these tests.
find_program(ABIDIFF abidiff)
find_program(CLANG NAMES clang clang-14)

function(skip_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped")
endfunction()

# ---- The gates, and each on planted breaks ----

function(add_script_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gates/${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
endfunction()

set(lib ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
foreach(gate abidiff exports layout sizes)
  if(gate STREQUAL abidiff AND NOT ABIDIFF)
    skip_test(abi.abidiff "abidiff is not installed (Debian's abigail-tools has it)")
    continue()
  endif()
  add_script_test(abi.${gate} check.sh ${gate} ${lib})
  add_script_test(abi.${gate}.planted planted.sh ${gate})
endforeach()
add_script_test(abi.linkage check.sh linkage ${lib})
add_script_test(abi.headers check.sh headers ${lib} $<$<BOOL:${CLANG}>:${CLANG}>)

# ---- Programs from other versions and compilers, on today's core ----

set(today ${PROJECT_SOURCE_DIR}/abi/include)
set(later ${CMAKE_CURRENT_BINARY_DIR}/later)
set(programs ${CMAKE_CURRENT_SOURCE_DIR}/programs)

# They are made now, so that tools that only read the compile commands find them too.
file(GLOB_RECURSE headers ${today}/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
include(later_headers.cmake)

# Builds a target from the headers in `include`, ahead of those that Tenon's libraries bring.
function(build_from include target)
  target_include_directories(${target} BEFORE PRIVATE ${include})
  target_compile_options(${target} PRIVATE -O0 -Wno-unused-parameter)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

function(add_abi_plugin name include)
  add_library(abi-plugin-${name} MODULE programs/plugin.c)
  target_compile_definitions(abi-plugin-${name} PRIVATE PLUGIN_NAME="${name}" ${ARGN})
  build_from(${include} abi-plugin-${name})
endfunction()

set(oldest ${CMAKE_CURRENT_SOURCE_DIR}/releases/1.0/include)
add_abi_plugin(frozen ${oldest})
add_abi_plugin(later ${later})
add_abi_plugin(needy ${later} NEEDED_MINOR=TN_ABI_MINOR)
add_abi_plugin(cuda ${oldest} EMPTY_EXTENSION="tenon.cuda.1")
set(plugins $<TARGET_FILE:abi-plugin-frozen> $<TARGET_FILE:abi-plugin-later>)

# add_abi_app(NAME source include) runs the app with the frozen plugin and the later one.
function(add_abi_app name source include)
  add_executable(abi-app-${name} programs/${source})
  target_link_libraries(abi-app-${name} PRIVATE tenon-formats)
  build_from(${include} abi-app-${name})
  add_test(NAME abi.app.${name} COMMAND abi-app-${name} ${name}.gguf ${plugins})
endfunction()

add_abi_app(frozen-c app.c ${oldest})
add_abi_app(frozen-cpp app.cpp ${oldest})
add_abi_app(later-c app.c ${later})
add_abi_app(later-cpp app.cpp ${later})

if(CLANG)
  foreach(language c c++)
    string(REPLACE + p name clang-${language})
    add_custom_command(OUTPUT ${name}.so DEPENDS programs/plugin.c programs/counter.h VERBATIM
      COMMAND ${CLANG} -O2 -shared -fPIC -fvisibility=hidden -I${oldest} "-DPLUGIN_NAME=\"${name}\""
        -x ${language} ${programs}/plugin.c -o ${name}.so)
    list(APPEND clang_plugins ${CMAKE_CURRENT_BINARY_DIR}/${name}.so)
  endforeach()
  add_custom_target(abi-clang-plugins ALL DEPENDS ${clang_plugins})
  add_test(NAME abi.clang-plugins COMMAND abi-app-frozen-cpp clang.gguf ${clang_plugins})
else()
  skip_test(abi.clang-plugins "clang is not installed")
endif()

add_script_test(abi.later-function later_function.sh ${lib})

tenon_add_test(abi later_app_test.cpp later_core_test.cpp)
build_from(${later} test-abi)
set_target_properties(test-abi PROPERTIES UNITY_BUILD ON)
target_link_libraries(test-abi PRIVATE tenon-formats ${CMAKE_DL_LIBS})
add_dependencies(test-abi tenon-cpu tenon-example abi-plugin-frozen abi-plugin-needy abi-plugin-cuda)
target_compile_definitions(test-abi PRIVATE
  CPU_PLUGIN="$<TARGET_FILE:tenon-cpu>" EXAMPLE_PLUGIN="$<TARGET_FILE:tenon-example>"
  FROZEN_PLUGIN="$<TARGET_FILE:abi-plugin-frozen>" NEEDY_PLUGIN="$<TARGET_FILE:abi-plugin-needy>"
  OLD_CUDA_PLUGIN="$<TARGET_FILE:abi-plugin-cuda>")

# ---- Tenon and ggml in one process ----

set(ggml_prefix ${PROJECT_SOURCE_DIR}/build-ggml)
find_path(GGML_INCLUDE_DIR ggml-cpu.h HINTS ${ggml_prefix}/include)
find_library(GGML_BASE_LIBRARY ggml-base HINTS ${ggml_prefix}/lib)
find_library(GGML_CPU_LIBRARY ggml-cpu HINTS ${ggml_prefix}/lib)
if(GGML_INCLUDE_DIR AND GGML_BASE_LIBRARY AND GGML_CPU_LIBRARY)
  add_executable(abi-with-ggml programs/with_ggml.cpp)
  target_include_directories(abi-with-ggml SYSTEM PRIVATE ${GGML_INCLUDE_DIR})
  target_link_libraries(abi-with-ggml PRIVATE
    tenon-formats ${GGML_CPU_LIBRARY} ${GGML_BASE_LIBRARY} Threads::Threads)
  target_compile_options(abi-with-ggml PRIVATE -O0)
  add_test(NAME abi.with-ggml COMMAND abi-with-ggml)
else()
  skip_test(abi.with-ggml "ggml is not installed (tests/abi/get_ggml.sh fetches it)")
endif()
