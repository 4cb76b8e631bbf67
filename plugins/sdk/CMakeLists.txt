# The graph compiler's shared half: lowering, fusion and memory planning.
add_library(tenon-sdk STATIC host.cpp)
target_link_libraries(tenon-sdk PUBLIC tenon-common)
