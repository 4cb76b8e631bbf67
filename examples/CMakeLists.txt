# tenon_add_example(NAME source) builds example-NAME and runs it as a test. Each checks its result.
function(tenon_add_example name source)
  add_executable(example-${name} ${source})
  target_link_libraries(example-${name} PRIVATE Tenon::tenon)
  add_dependencies(example-${name} tenon-cpu)
  add_test(NAME example.${name} COMMAND example-${name})
endfunction()

tenon_add_example(softmax softmax.c)
tenon_add_example(lora-merge lora_merge.cpp)
tenon_add_example(running-mean running_mean.cpp)

# Apart from the shipped plugins, so that only programs that ask for it see it.
tenon_add_plugin(example NO_INSTALL plugin/example.c)
set_target_properties(tenon-example PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugin)

tenon_add_example(two-devices two_devices.c)
add_dependencies(example-two-devices tenon-example)
set_tests_properties(example.two-devices PROPERTIES
  ENVIRONMENT TENON_PLUGIN_PATH=${CMAKE_CURRENT_BINARY_DIR}/plugin)

if(TARGET tenon-cuda)
  add_subdirectory(cuda)
endif()

add_subdirectory(networks)
