tenon_add_test(formats gguf_test.cpp quantize_test.cpp safetensors_test.cpp writer_test.cpp)
target_link_libraries(test-formats PRIVATE tenon-test-support tenon-common)
set_target_properties(test-formats PROPERTIES UNITY_BUILD ON)
