# The graph compiler. Its kernels are embedded as text, for NVRTC to specialise at run time.
find_package(fmt REQUIRED)

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/common/blocks/* ${PROJECT_SOURCE_DIR}/common/quantize/*.h ../kernels/*)
list(APPEND embedded common/scalar.h plugins/cuda/device/fault.h)
list(TRANSFORM embedded PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE embedded_paths)
add_custom_command(OUTPUT kernel_headers.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${embedded}"
          -DOUTPUT=kernel_headers.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${embedded_paths}
  VERBATIM)
set_source_files_properties(kernel_headers.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(tenon-cuda-plan STATIC
  generate/attention.cpp generate/blueprint.cpp generate/chip.cpp generate/maps.cpp
  generate/matmul.cpp generate/matmul_general.cpp generate/matmul_programs.cpp
  generate/matmul_rows.cpp generate/matmul_tiles.cpp generate/memory_order.cpp generate/others.cpp
  generate/program_code.cpp generate/reductions.cpp generate/rows.cpp generate/writer.cpp
  blas.cpp build.cpp constant.cpp entry.cpp plan.cpp queue.cpp workshop.cpp kernel_headers.cpp)
target_link_libraries(tenon-cuda-plan PUBLIC tenon-cuda-base PRIVATE fmt::fmt)
set_target_properties(tenon-cuda-plan PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 6)
