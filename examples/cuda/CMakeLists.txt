foreach(source saxpy.c texture_resize.cpp captured_graph.cpp custom_op.cpp)
  cmake_path(GET source STEM name)
  string(REPLACE _ - name cuda-${name})
  tenon_add_example(${name} ${source})
  add_dependencies(example-${name} tenon-cuda)
  set_tests_properties(example.${name} PROPERTIES
    SKIP_REGULAR_EXPRESSION "NVIDIA driver" ENVIRONMENT TENON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endforeach()
