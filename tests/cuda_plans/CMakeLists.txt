if(NOT TARGET tenon-cuda-plan)
  return()
endif()

tenon_add_plugin(compiling NO_INSTALL compiling_plugin.cpp)
target_link_libraries(tenon-compiling PRIVATE tenon-cuda-plan)

tenon_add_test(cuda-plans compile_test.cpp full_size_test.cpp)
target_link_libraries(test-cuda-plans PRIVATE tenon tenon-conform)
set_target_properties(test-cuda-plans PROPERTIES UNITY_BUILD ON)
target_compile_definitions(test-cuda-plans PRIVATE COMPILING_PLUGIN="$<TARGET_FILE:tenon-compiling>")
add_dependencies(test-cuda-plans tenon-compiling)
