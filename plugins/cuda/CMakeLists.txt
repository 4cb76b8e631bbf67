# The CUDA plugin needs only the toolkit's headers: it opens every NVIDIA library at run time.
find_path(TENON_CUDA_INCLUDE_DIR cudaTypedefs.h
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
  PATHS /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include
  DOC "The headers of the CUDA Toolkit, 12.4 or later")
set(cuda_version 0)
if(TENON_CUDA_INCLUDE_DIR AND EXISTS ${TENON_CUDA_INCLUDE_DIR}/nvrtc.h)
  file(STRINGS ${TENON_CUDA_INCLUDE_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
endif()
if(cuda_version LESS 12040)
  message(STATUS "Skipping the CUDA plugin: no headers of CUDA 12.4 or later (set CUDA_HOME)")
  return()
endif()

# The names of the driver's device attributes, as this toolkit knows them.
file(STRINGS ${TENON_CUDA_INCLUDE_DIR}/cuda.h attributes
  REGEX "^ +CU_DEVICE_ATTRIBUTE_[A-Z0-9_]+ *= *[0-9]+")
list(TRANSFORM attributes REPLACE "^ +CU_DEVICE_ATTRIBUTE_([A-Z0-9_]+) *= *([0-9]+).*" "{\"\\1\", \\2},")
list(JOIN attributes "\n" attributes)
string(TOLOWER "${attributes}" attributes)
file(CONFIGURE OUTPUT device_attributes.inc CONTENT "${attributes}\n")

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
cmake_path(GET TENON_CUDA_INCLUDE_DIR PARENT_PATH toolkit)

add_library(tenon-cuda-base STATIC
  compiler/cache.cpp
  compiler/compile.cpp
  compiler/nvrtc.cpp
  device/device.cpp
  device/event.cpp
  device/memory.cpp
  device/staging.cpp
  device/stream.cpp
  driver/driver.cpp
  driver/library.cpp)
target_include_directories(tenon-cuda-base SYSTEM PUBLIC ${TENON_CUDA_INCLUDE_DIR})
target_include_directories(tenon-cuda-base PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${XXHASH_INCLUDE_DIR})
target_compile_definitions(tenon-cuda-base PRIVATE TENON_CUDA_TOOLKIT="${toolkit}")
target_link_libraries(tenon-cuda-base PUBLIC tenon-sdk Threads::Threads ${CMAKE_DL_LIBS})

add_subdirectory(plan)

tenon_add_plugin(cuda plugin.cpp)
target_link_libraries(tenon-cuda PRIVATE tenon-cuda-base $<TARGET_NAME_IF_EXISTS:tenon-cuda-plan>)
