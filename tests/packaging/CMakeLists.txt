# The ways in which other projects and shells reach Tenon. packaging/prove checks the packages.
set(app_flags "${CMAKE_C_FLAGS}")
if(TENON_SANITIZE)
  string(APPEND app_flags " -fsanitize=${TENON_SANITIZE}")
endif()

function(add_packaging_test name)
  add_test(NAME packaging.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh ${ARGN})
  set_tests_properties(packaging.${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
    "CMAKE=${CMAKE_COMMAND};CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER};CFLAGS=${app_flags}")
endfunction()

add_packaging_test(installation ${PROJECT_BINARY_DIR})
add_packaging_test(enclosing)
add_packaging_test(completion $<TARGET_FILE:tenon-cli>)
add_packaging_test(man_page $<TARGET_FILE:tenon-cli> ${PROJECT_BINARY_DIR}/apps/cli/tenon.1)
add_packaging_test(versions ${PROJECT_VERSION})
