# One test for each page, so that a new page or sample is checked without being listed anywhere.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set(flags ${CMAKE_C_FLAGS})
if(TENON_SANITIZE)
  string(APPEND flags " -fsanitize=${TENON_SANITIZE}")
endif()
foreach(page ${pages})
  cmake_path(GET page STEM name)
  add_test(NAME manual.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${page} ${PROJECT_BINARY_DIR})
  set_tests_properties(manual.${name} PROPERTIES ENVIRONMENT
    "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER};CFLAGS=${flags};CMAKE=${CMAKE_COMMAND}")
endforeach()
