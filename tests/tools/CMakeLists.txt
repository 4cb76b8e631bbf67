find_package(nlohmann_json REQUIRED)

tenon_add_test(tools convert_test.cpp inspect_test.cpp lora_merge_test.cpp quantize_test.cpp weights.cpp)
target_link_libraries(test-tools PRIVATE tenon-test-support tenon-common nlohmann_json::nlohmann_json)
add_dependencies(test-tools tenon-cli tenon-cpu)
set_target_properties(test-tools PROPERTIES UNITY_BUILD ON)
