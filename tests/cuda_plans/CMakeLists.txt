if(NOT TARGET tenon-cuda-plan)
  return()
endif()

add_library(tenon-compiling MODULE compiling_plugin.cpp)
target_link_libraries(tenon-compiling PRIVATE tenon-cuda-plan)
tenon_limit_exports(tenon-compiling ${PROJECT_SOURCE_DIR}/cmake/plugin.map)
set_target_properties(tenon-compiling PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
