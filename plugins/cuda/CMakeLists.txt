# The CUDA plugin needs only the toolkit's headers: it opens every NVIDIA library at run time.
find_path(TENON_CUDA_INCLUDE_DIR cudaTypedefs.h
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
  PATHS /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include
  DOC "The headers of the CUDA Toolkit, 12.4 or later")
find_path(TENON_NVVM_INCLUDE_DIR nvvm.h
  HINTS ${TENON_CUDA_INCLUDE_DIR} ${TENON_CUDA_INCLUDE_DIR}/../nvvm/include)
set(cuda_version 0)
if(TENON_NVVM_INCLUDE_DIR AND EXISTS ${TENON_CUDA_INCLUDE_DIR}/nvrtc.h
   AND EXISTS ${TENON_CUDA_INCLUDE_DIR}/nvJitLink.h)
  file(STRINGS ${TENON_CUDA_INCLUDE_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
endif()
if(cuda_version LESS 12040)
  message(STATUS "Skipping the CUDA plugin: it needs the headers of CUDA 12.4 or later, with those "
    "of NVRTC, nvJitLink and NVVM (set CUDA_HOME)")
  return()
endif()

# Writes {"name", value}, for each of cuda.h's constants that starts with `prefix`.
function(tenon_list_cuda_constants prefix output)
  set(pattern "^ +${prefix}([A-Z0-9_]+) *= *([0-9]+).*")
  file(STRINGS ${TENON_CUDA_INCLUDE_DIR}/cuda.h lines REGEX "${pattern}")
  list(TRANSFORM lines REPLACE "${pattern}" "{\"\\1\", \\2},")
  list(JOIN lines "\n" text)
  string(TOLOWER "${text}" text)
  file(CONFIGURE OUTPUT ${output} CONTENT "${text}\n")
endfunction()
tenon_list_cuda_constants(CU_DEVICE_ATTRIBUTE_ device_attributes.inc)
tenon_list_cuda_constants(CU_FUNC_ATTRIBUTE_ kernel_attributes.inc)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
cmake_path(GET TENON_CUDA_INCLUDE_DIR PARENT_PATH toolkit)

add_library(tenon-cuda-base STATIC
  compiler/cache.cpp
  compiler/compile.cpp
  compiler/files.cpp
  compiler/linker.cpp
  compiler/nvrtc.cpp
  compiler/nvvm.cpp
  compiler/source.cpp
  device/crew.cpp
  device/device.cpp
  device/event.cpp
  device/memory.cpp
  device/staging.cpp
  device/stream.cpp
  driver/attributes.cpp
  driver/driver.cpp
  driver/library.cpp
  driver/nvml.cpp)
target_include_directories(tenon-cuda-base SYSTEM
  PUBLIC ${TENON_CUDA_INCLUDE_DIR} PRIVATE ${TENON_NVVM_INCLUDE_DIR})
target_include_directories(tenon-cuda-base PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${XXHASH_INCLUDE_DIR})
target_compile_definitions(tenon-cuda-base PRIVATE TENON_CUDA_TOOLKIT="${toolkit}")
target_link_libraries(tenon-cuda-base PUBLIC tenon-sdk Threads::Threads ${CMAKE_DL_LIBS})

add_subdirectory(plan)

tenon_add_plugin(cuda
  api/arrays.cpp
  api/builder.cpp
  api/code.cpp
  api/contexts.cpp
  api/gpus.cpp
  api/handle.cpp
  api/kernel.cpp
  api/launch.cpp
  api/program.cpp
  api/recording.cpp
  api/resources.cpp
  api/streams.cpp
  api/table.cpp
  api/textures.cpp
  plugin.cpp)
target_link_libraries(tenon-cuda PRIVATE tenon-cuda-base tenon-cuda-plan)

foreach(target tenon-cuda-base tenon-cuda)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O2>)
endforeach()
