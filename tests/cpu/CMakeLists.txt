tenon_add_test(cpu
  attention_test.cpp constants_test.cpp device_test.cpp matmul_test.cpp programs_test.cpp
  threads_test.cpp)
target_link_libraries(test-cpu PRIVATE tenon tenon-cpu-threads)
add_dependencies(test-cpu tenon-cpu)
# The references work through millions of products.
target_compile_options(test-cpu PRIVATE -O1)
set_target_properties(test-cpu PROPERTIES UNITY_BUILD ON)
