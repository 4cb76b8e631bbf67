find_package(rapidcheck REQUIRED)

# Not installed, and kept away from the directory that the core searches.
add_library(tenon-wrong MODULE wrong_plugin.cpp)
target_link_libraries(tenon-wrong PRIVATE tenon-abi)
set_target_properties(tenon-wrong PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tenon_add_test(graphs
  faults_test.cpp networks_test.cpp property_test.cpp reference_test.cpp suite_test.cpp)
target_link_libraries(test-graphs PRIVATE tenon-formats tenon-conform rapidcheck)
string(COMPARE NOTEQUAL "${TENON_SANITIZE}" "" sanitized)
target_compile_definitions(test-graphs PRIVATE
  TENON_SANITIZED=${sanitized}
  EXAMPLE_PLUGIN="$<TARGET_FILE:tenon-example>"
  WRONG_PLUGIN="$<TARGET_FILE:tenon-wrong>"
  MINILM="$<TARGET_FILE:example-minilm>"
  RESNET18="$<TARGET_FILE:example-resnet18>")
set_target_properties(test-graphs PROPERTIES UNITY_BUILD ON)
add_dependencies(test-graphs tenon-cpu tenon-example tenon-wrong example-minilm example-resnet18)

# For tests/peers/check_reference.py.
add_executable(dump-cases EXCLUDE_FROM_ALL dump_cases.cpp)
target_link_libraries(dump-cases PRIVATE tenon tenon-conform tenon-workloads)
