# Lists each public function as TN_FUNCTION(name, "its parameters"), so that no new one is missed.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/abi/include/*.h)
list(FILTER headers EXCLUDE REGEX "/plugin\\.h$")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(declaration "\nTN_API [^;(]*[ *\n](tn_[a-z0-9_]+)\\(([^;]*)\\)")
foreach(header ${headers})
  file(READ ${header} text)
  string(REGEX MATCHALL "${declaration}" found "${text}")
  list(TRANSFORM found REPLACE "${declaration}" "TN_FUNCTION(\\1, R\"(\\2)\")\n")
  string(APPEND functions ${found})
endforeach()
file(CONFIGURE OUTPUT functions.inc CONTENT "${functions}")

# A program of its own, since it replaces the allocator and the CUDA driver.
tenon_add_test(faults allocator.cpp arguments_test.cpp lives_test.cpp)
target_include_directories(test-faults PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(test-faults SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(test-faults PRIVATE tenon-formats ${CMAKE_DL_LIBS})
target_compile_definitions(test-faults PRIVATE
  CPU_PLUGIN="$<TARGET_FILE:tenon-cpu>" EXAMPLE_PLUGIN="$<TARGET_FILE:tenon-example>"
  MOCK_PLUGIN="$<TARGET_FILE:mock-plugin>")
add_dependencies(test-faults tenon-cpu tenon-example mock-plugin)
set_target_properties(test-faults PROPERTIES UNITY_BUILD ON)

if(TARGET tenon-cuda)
  target_sources(test-faults PRIVATE cuda_test.cpp)
  target_include_directories(test-faults SYSTEM PRIVATE ${TENON_CUDA_INCLUDE_DIR})
  target_compile_definitions(test-faults PRIVATE CUDA_PLUGIN="$<TARGET_FILE:tenon-cuda>"
    MOCK_DRIVER="$<TARGET_FILE:mock-driver>" MOCK_NVML="$<TARGET_FILE:mock-nvml>")
  add_dependencies(test-faults tenon-cuda mock-driver mock-nvml)
endif()
