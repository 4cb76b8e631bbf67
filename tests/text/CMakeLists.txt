tenon_add_test(text text_file_test.cpp tokenizer_test.cpp)
target_link_libraries(test-text PRIVATE tenon-text tenon-test-support)
target_compile_definitions(test-text PRIVATE TENON_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_target_properties(test-text PROPERTIES UNITY_BUILD ON)
