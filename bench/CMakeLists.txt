find_package(benchmark REQUIRED)

add_executable(bench-ops ops.cpp op_cases.cpp)
add_executable(bench-overheads overheads.cpp graph_shapes.cpp)
foreach(program bench-ops bench-overheads)
  target_link_libraries(${program} PRIVATE tenon tenon-workloads benchmark::benchmark)
  # The time is spent in the libraries, so these are built as quickly as they can be.
  target_compile_options(${program} PRIVATE -O0)
endforeach()

if(TARGET tenon-cuda)
  add_executable(bench-cuda-calls cuda_calls.cpp)
  target_link_libraries(bench-cuda-calls PRIVATE tenon tenon-cuda-base)
endif()
