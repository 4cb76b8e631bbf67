# Helpers for Tenon's own targets. TenonPlugin.cmake has those that users get too.

# tenon_search_path(TARGET directories...) says where an installed target finds Tenon's libraries.
# The build tree gets the same path. Otherwise CMake pads it there with empty entries, each of which
# means the working directory.
function(tenon_search_path target)
  list(REMOVE_DUPLICATES ARGN)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "${ARGN}" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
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
