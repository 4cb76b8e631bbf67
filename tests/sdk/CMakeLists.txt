tenon_add_test(sdk fusion_test.cpp layout_test.cpp size_test.cpp twins_test.cpp)
target_link_libraries(test-sdk PRIVATE tenon tenon-sdk)
set_target_properties(test-sdk PROPERTIES UNITY_BUILD ON)
add_dependencies(test-sdk tenon-cpu)
