# Plugins that only these tests load. None lies where a runtime searches by itself.
function(add_test_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE tenon-abi ${CMAKE_DL_LIBS})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} SKIP_BUILD_RPATH ON)
endfunction()

add_test_plugin(mock-plugin plugins/mock.cpp)
target_compile_definitions(mock-plugin PRIVATE CPU_PLUGIN="$<TARGET_FILE:tenon-cpu>")
add_test_plugin(odd-plugin plugins/odd.cpp)
target_compile_definitions(odd-plugin PRIVATE EXAMPLE_PLUGIN="$<TARGET_FILE:tenon-example>")

add_library(plain-library SHARED plugins/plain.c)
set_target_properties(plain-library PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test_plugin(needy-plugin plugins/plain.c)
target_link_options(needy-plugin PRIVATE LINKER:--no-as-needed)
target_link_libraries(needy-plugin PRIVATE plain-library)

add_executable(exit-host hosts/static_objects.cpp)
target_link_libraries(exit-host PRIVATE tenon)
target_compile_options(exit-host PRIVATE -O0)
add_executable(dlopen-host hosts/dlopen.c)
target_link_libraries(dlopen-host PRIVATE tenon-abi ${CMAKE_DL_LIBS})
add_dependencies(dlopen-host tenon tenon-cpu)

tenon_add_test(core c_api_test.cpp devices_test.cpp graph_test.cpp loader_test.cpp
  memory_test.cpp placement_test.cpp plan_test.cpp shapes_test.cpp streams_test.cpp)
target_link_libraries(test-core PRIVATE tenon)
add_dependencies(test-core tenon-cpu tenon-example mock-plugin odd-plugin needy-plugin)
set_target_properties(test-core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 5)
target_compile_definitions(test-core PRIVATE
  CPU_PLUGIN="$<TARGET_FILE:tenon-cpu>" EXAMPLE_PLUGIN="$<TARGET_FILE:tenon-example>"
  MOCK_PLUGIN="$<TARGET_FILE:mock-plugin>" ODD_PLUGIN="$<TARGET_FILE:odd-plugin>"
  NEEDY_PLUGIN="$<TARGET_FILE:needy-plugin>" PLAIN_LIBRARY="$<TARGET_FILE:plain-library>")

add_test(NAME process.static_objects COMMAND exit-host $<TARGET_FILE:mock-plugin>)
set_tests_properties(process.static_objects PROPERTIES FAIL_REGULAR_EXPRESSION ".")
add_test(NAME process.dlopen COMMAND dlopen-host $<TARGET_FILE:tenon>)

# An empty entry in a library search path would load libraries from the working directory.
add_test(NAME process.search-paths WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
  COMMAND sh -c "readelf --dynamic bin/tenon lib/*.so lib/${TENON_PLUGIN_SUBDIR}/*.so")
set_tests_properties(process.search-paths PROPERTIES FAIL_REGULAR_EXPRESSION "path: \\[(:|[^]]*:[]:])")
