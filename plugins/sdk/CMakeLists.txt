# The graph compiler's shared half: lowering, fusion and memory planning.
add_library(tenon-sdk STATIC
  accesses.cpp describe.cpp draft.cpp host.cpp layout.cpp memory.cpp prefetch.cpp
  program.cpp schedule.cpp twins.cpp
  fuse/fuse.cpp fuse/inline.cpp
  lower/attention.cpp lower/builder.cpp lower/elementwise.cpp lower/identities.cpp
  lower/images.cpp lower/indexing.cpp lower/lowering.cpp lower/matmul.cpp
  lower/rows.cpp lower/views.cpp)
target_link_libraries(tenon-sdk PUBLIC tenon-common)
set_target_properties(tenon-sdk PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
