# Only Highway's headers are needed: kernels/targets.cpp does the dispatch, for each device.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

tenon_add_plugin(cpu
  device.cpp memory.cpp plan.cpp plugin.cpp
  kernels/targets.cpp
  passes/attention.cpp passes/lines.cpp passes/matmul.cpp passes/program.cpp passes/quantize.cpp
  passes/borders.cpp passes/stencil.cpp
  program/access.cpp program/arrange.cpp program/chains.cpp program/interpreter.cpp
  program/steps.cpp
  weights/blocks.cpp weights/constant.cpp)

add_library(tenon-cpu-threads STATIC threads/limits.cpp threads/pool.cpp)
target_link_libraries(tenon-cpu-threads PUBLIC tenon-common Threads::Threads)
target_link_libraries(tenon-cpu PRIVATE tenon-sdk tenon-cpu-threads)
if(TENON_SANITIZE OR CMAKE_BUILD_TYPE STREQUAL Debug)  # for Highway's assertions
  target_link_libraries(tenon-cpu PRIVATE hwy)
endif()

# Compiles kernels for one instruction set, into the namespace tenon::cpu::NAME. Highway enables the
# instructions function by function, so the standard library's inline code stays portable.
function(tenon_add_cpu_target name highway_target byte_dot)
  add_library(tenon-cpu-${name} OBJECT ${ARGN})
  target_link_libraries(tenon-cpu-${name} PRIVATE tenon-common)
  target_include_directories(tenon-cpu-${name} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  target_compile_definitions(tenon-cpu-${name} PRIVATE
    TENON_CPU_TARGET=${name} TENON_BYTE_DOT=${byte_dot}
    HWY_COMPILE_ONLY_STATIC HWY_BASELINE_TARGETS=${highway_target})
  target_compile_options(tenon-cpu-${name} PRIVATE -fno-trapping-math -fno-math-errno)
  if(TENON_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # Unrolled kernels compile six times as fast with only their accesses and arithmetic checked.
    target_compile_options(tenon-cpu-${name} PRIVATE -fsanitize-address-outline-instrumentation
      -fno-sanitize-address-use-after-scope -fsanitize-trap=undefined
      -fno-sanitize=alignment,function,null,object-size,pointer-overflow,vptr)
  endif()
  target_link_libraries(tenon-cpu PRIVATE tenon-cpu-${name})
endfunction()

set(all_kernels
  kernels/chains.cpp kernels/dense.cpp kernels/encode.cpp kernels/maps.cpp kernels/moves.cpp
  kernels/quantized.cpp kernels/reductions.cpp)
# Without fused multiply-adds, every target encodes the same bytes.
set_source_files_properties(kernels/encode.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  tenon_add_cpu_target(sse4 HWY_SSE4 0 ${all_kernels})
  tenon_add_cpu_target(avx2 HWY_AVX2 0 ${all_kernels})
  tenon_add_cpu_target(avx2_vnni HWY_AVX2 1 kernels/quantized.cpp)
  tenon_add_cpu_target(avx512 HWY_AVX3 0 ${all_kernels})
  tenon_add_cpu_target(avx512_vnni HWY_AVX3 1 kernels/quantized.cpp)
  tenon_add_cpu_target(avx512_bf16 HWY_AVX3 1 kernels/pairs.cpp)
  tenon_add_cpu_target(amx HWY_AVX3 1 kernels/pairs.cpp)
  target_compile_definitions(tenon-cpu-avx512_bf16 PRIVATE TENON_MATRIX_UNIT=0)
  target_compile_definitions(tenon-cpu-amx PRIVATE TENON_MATRIX_UNIT=1)
  # Tools that read the compile commands need each source only once.
  set_target_properties(tenon-cpu-sse4 tenon-cpu-avx2_vnni tenon-cpu-avx512 tenon-cpu-avx512_vnni
    tenon-cpu-avx512_bf16 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  tenon_add_cpu_target(neon HWY_NEON 0 ${all_kernels})
  tenon_add_cpu_target(neon_dot HWY_NEON 1 kernels/quantized.cpp)
else()
  message(FATAL_ERROR "The CPU plugin needs x86-64 or AArch64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()
