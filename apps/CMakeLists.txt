# The `tenon` program. Each directory adds its commands with target_sources(tenon-cli ...).
find_package(fmt REQUIRED)

add_executable(tenon-cli)
set_target_properties(tenon-cli PROPERTIES OUTPUT_NAME tenon)
target_link_libraries(tenon-cli PRIVATE tenon)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
tenon_search_path(tenon-cli $ORIGIN/${bin_to_lib} $ORIGIN/../lib)
install(TARGETS tenon-cli)

add_subdirectory(cli)
add_subdirectory(devices)
add_subdirectory(text)
add_subdirectory(model)
add_subdirectory(tools)
add_subdirectory(conform)
add_subdirectory(workloads)
