# Builds plugins: Tenon's own, and those of projects that find or enclose Tenon.

# Lets a shared library export only what the version script names, and leave nothing undefined.
function(tenon_limit_exports target script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  if(NOT TENON_SANITIZE)  # Clang links a sanitizer's runtime into the program alone
    target_link_options(${target} PRIVATE LINKER:-z,defs)
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# tenon_add_plugin(NAME [NO_INSTALL] sources...) builds libtenon-NAME.so, as target tenon-NAME, and
# installs it in TENON_PLUGIN_DIR. A core that is part of the same build finds it without that.
# With NO_INSTALL it stays in the current build directory, and no core finds it unasked.
function(tenon_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_INSTALL "" "")
  add_library(tenon-${name} MODULE ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(tenon-${name} PRIVATE Tenon::abi)
  tenon_limit_exports(tenon-${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map)

  get_target_property(core_is_installed Tenon::tenon IMPORTED)
  if(arg_NO_INSTALL)
    set_target_properties(tenon-${name} PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    return()
  elseif(NOT core_is_installed)
    set_target_properties(tenon-${name} PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:Tenon::tenon>/${TENON_PLUGIN_SUBDIR})
  endif()
  install(TARGETS tenon-${name} DESTINATION ${TENON_PLUGIN_DIR})
endfunction()
