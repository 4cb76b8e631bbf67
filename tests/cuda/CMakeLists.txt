tenon_add_test(dlpack dlpack_test.cpp)
target_include_directories(test-dlpack SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(test-dlpack PRIVATE tenon)
add_dependencies(test-dlpack tenon-cpu)

if(NOT TARGET tenon-cuda)
  return()
endif()

# Stand-ins with the real libraries' sonames, which a test loads before the plugin looks for them.
add_library(mock-driver MODULE mock/driver.cpp)
add_library(mock-nvml MODULE mock/nvml.cpp)
target_link_options(mock-driver PRIVATE LINKER:-soname,libcuda.so.1)
target_link_options(mock-nvml PRIVATE LINKER:-soname,libnvidia-ml.so.1)
foreach(mock mock-driver mock-nvml)
  target_include_directories(${mock} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${mock} SYSTEM PRIVATE ${TENON_CUDA_INCLUDE_DIR})
  # They stand in for code that no sanitizer sees, and their functions leave out parameters.
  target_compile_options(${mock} PRIVATE -O0 -fno-sanitize=all)
  set_target_properties(${mock} PROPERTIES
    CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

# tenon-cuda-base gives the tests the bare driver, with which they play other CUDA code.
tenon_add_test(cuda
  cache_test.cpp command_test.cpp device_test.cpp graph_test.cpp kernel_test.cpp memory_test.cpp
  mock_test.cpp plan_test.cpp precision_test.cpp program_test.cpp stream_test.cpp texture_test.cpp)
target_include_directories(test-cuda SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(test-cuda PRIVATE tenon tenon-cuda-base)
target_compile_definitions(test-cuda PRIVATE
  MOCK_DRIVER="$<TARGET_FILE:mock-driver>" MOCK_NVML="$<TARGET_FILE:mock-nvml>"
  EXAMPLE_PLUGIN_DIR="$<TARGET_FILE_DIR:tenon-example>" TENON_COMMAND="$<TARGET_FILE:tenon-cli>")
set_target_properties(test-cuda PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_dependencies(test-cuda tenon-cuda tenon-cpu tenon-cli tenon-example mock-driver mock-nvml)

# A program of the runtime API's, which only nvcc can build.
find_program(TENON_NVCC nvcc HINTS ${TENON_CUDA_INCLUDE_DIR}/../bin)
if(TENON_NVCC AND NOT TENON_SANITIZE)
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/test-cuda-runtime-api)
  add_custom_command(OUTPUT ${program}
    COMMAND ${TENON_NVCC} -arch=sm_75 -allow-unsupported-compiler -I${PROJECT_SOURCE_DIR}/abi/include
      ${CMAKE_CURRENT_SOURCE_DIR}/runtime_api_test.cu -o ${program}
      -L$<TARGET_FILE_DIR:tenon> -ltenon -Xlinker -rpath=$<TARGET_FILE_DIR:tenon>
    DEPENDS runtime_api_test.cu tenon VERBATIM)
  add_custom_target(cuda-runtime-api ALL DEPENDS ${program})
  add_test(NAME CudaRuntimeApi.SharesMemoryAndStreams COMMAND ${program})
  set_tests_properties(CudaRuntimeApi.SharesMemoryAndStreams PROPERTIES SKIP_RETURN_CODE 77)
endif()
