add_library(tenon-loader STATIC elf_check.cpp library.cpp search.cpp)
target_link_libraries(tenon-loader PUBLIC tenon-common ${CMAKE_DL_LIBS})
target_compile_definitions(tenon-loader PRIVATE TENON_PLUGIN_SUBDIR="${TENON_PLUGIN_SUBDIR}")
set_target_properties(tenon-loader PROPERTIES UNITY_BUILD ON)
