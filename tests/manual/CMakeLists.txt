set(flags ${CMAKE_C_FLAGS})
if(TENON_SANITIZE)
  string(APPEND flags " -fsanitize=${TENON_SANITIZE}")
endif()

function(add_page_test name page)
  add_test(NAME manual.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${page} ${PROJECT_BINARY_DIR})
  set_tests_properties(manual.${name} PROPERTIES ENVIRONMENT
    "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER};CFLAGS=${flags};CMAKE=${CMAKE_COMMAND}")
endfunction()

# One test for each page, so that a new page or sample is checked without being listed anywhere.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page ${pages})
  cmake_path(GET page STEM name)
  add_page_test(${name} ${page})
endforeach()

# A page with one mistake, which the check must name.
function(add_planted_test name complaint text)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/${name}.md)
  file(WRITE ${page} "${text}\n")
  add_page_test(planted.${name} ${page})
  set_tests_properties(manual.planted.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${complaint}")
endfunction()

add_planted_test(code "code.md:2.*tn_absent" "```c\ntn_absent();\n```")
add_planted_test(result "Assertion" "```c\nassert(tn_abi_version() == 0);\n```")
add_planted_test(language "nothing checks" "```\nint x;\n```")
add_planted_test(option "no option --absent" "```sh\ntenon devices \\\n  --absent\n```")
add_planted_test(name "tn_absent is not in the code" "Call `tn_absent`.")
add_planted_test(link "no heading for #absent" "# Present\n[a](#present), [b](#absent)")
