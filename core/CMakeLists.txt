add_library(tenon SHARED
  base/errors.cpp base/log.cpp base/process.cpp base/types.cpp
  devices/backend.cpp devices/device.cpp devices/event.cpp devices/host.cpp devices/queue.cpp
  devices/runtime.cpp devices/stream.cpp
  memory/buffer.cpp memory/constant.cpp memory/tensor.cpp memory/tensor_copy.cpp memory/transfer.cpp
  graph/builder.cpp graph/graph.cpp graph/leaves.cpp graph/precompute.cpp
  ops/copies.cpp ops/elementwise.cpp ops/images.cpp ops/indexing.cpp ops/products.cpp
  ops/reductions.cpp ops/views.cpp
  interop/cuda.cpp interop/dlpack.cpp
  plan/arena.cpp plan/explain.cpp plan/nodes.cpp plan/partition.cpp plan/placement.cpp plan/plan.cpp
  plan/run.cpp plan/signature.cpp)
add_library(Tenon::tenon ALIAS tenon)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
target_include_directories(tenon SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(tenon PUBLIC tenon-abi PRIVATE tenon-loader Threads::Threads)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_compile_options(tenon PRIVATE $<$<CONFIG:Release>:-O2>)
# Plugins are never closed and hold pointers into the core, so the core stays too.
target_link_options(tenon PRIVATE LINKER:-z,nodelete LINKER:--as-needed LINKER:-Bsymbolic-functions)
tenon_limit_exports(tenon ${PROJECT_SOURCE_DIR}/abi/symbols/core.map)
set_target_properties(tenon PROPERTIES
  SOVERSION 1 VERSION ${PROJECT_VERSION} UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9)

tenon_search_path(tenon)
install(TARGETS tenon tenon-abi EXPORT Tenon)
add_subdirectory(package)
