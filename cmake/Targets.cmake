# The kinds of target that Tenon has.

# Lets a shared library export only what the version script names, and leave nothing undefined.
function(tenon_limit_exports target script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:-z,defs)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# tenon_search_path(TARGET directories...) says where an installed target finds Tenon's libraries.
# The build tree gets the same path. Otherwise CMake pads it there with empty entries, each of which
# means the working directory.
function(tenon_search_path target)
  list(REMOVE_DUPLICATES ARGN)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "${ARGN}" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# tenon_add_plugin(NAME sources...) builds and installs libtenon-NAME.so, as target tenon-NAME.
function(tenon_add_plugin name)
  add_library(tenon-${name} MODULE ${ARGN})
  target_link_libraries(tenon-${name} PRIVATE tenon-abi)
  target_compile_definitions(tenon-${name} PRIVATE TENON_VERSION="${PROJECT_VERSION}")
  tenon_limit_exports(tenon-${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map)
  set_target_properties(tenon-${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/${TENON_PLUGIN_SUBDIR})
  tenon_search_path(tenon-${name})
  install(TARGETS tenon-${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${TENON_PLUGIN_SUBDIR})
endfunction()

# tenon_add_test(NAME sources...) builds the GoogleTest program test-NAME and lists it with CTest.
function(tenon_add_test name)
  add_executable(test-${name} ${ARGN})
  target_include_directories(test-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(test-${name} PRIVATE GTest::gmock GTest::gtest_main)
  # The tests' own code does little work, and optimising it would double the build's time.
  target_compile_options(test-${name} PRIVATE -O0)
  gtest_discover_tests(test-${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()
