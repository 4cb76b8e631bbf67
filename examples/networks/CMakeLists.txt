# These need weights, so tests/graphs runs them on small random ones.
foreach(network minilm resnet18)
  add_executable(example-${network} ${network}.cpp)
  target_link_libraries(example-${network} PRIVATE tenon-formats)
  target_compile_options(example-${network} PRIVATE -O0)  # all of the work is in the plugin
  add_dependencies(example-${network} tenon-cpu)
endforeach()
