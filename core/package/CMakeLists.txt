# What find_package(Tenon) and pkg-config read. Both still work after the prefix is moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
set(plugin_dir ${CMAKE_INSTALL_LIBDIR}/${TENON_PLUGIN_SUBDIR})
configure_package_config_file(TenonConfig.cmake.in TenonConfig.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS plugin_dir NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT Tenon NAMESPACE Tenon:: FILE TenonTargets.cmake DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TenonConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/TenonConfigVersion.cmake ${PROJECT_SOURCE_DIR}/cmake/plugin.map
  DESTINATION ${package_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(tenon.pc.in tenon.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tenon.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
