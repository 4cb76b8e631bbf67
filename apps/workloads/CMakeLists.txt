# Graphs to time, for `tenon bench --graphs` and for the programs in bench/.
add_library(tenon-workloads STATIC general_graphs.cpp workload.cpp)
target_compile_options(tenon-workloads PRIVATE -O1)
target_link_libraries(tenon-workloads PUBLIC tenon-reference tenon-cli-support)
target_link_libraries(tenon-cli PRIVATE tenon-workloads)
