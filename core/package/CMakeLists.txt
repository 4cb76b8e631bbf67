# What find_package(Tenon) and pkg-config read. Both still work after the prefix is moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
configure_package_config_file(TenonConfig.cmake.in TenonConfig.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS TENON_PLUGIN_DIR NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT Tenon NAMESPACE Tenon:: FILE TenonTargets.cmake DESTINATION ${package_dir})
install(FILES
  ${CMAKE_CURRENT_BINARY_DIR}/TenonConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/TenonConfigVersion.cmake
  ${PROJECT_SOURCE_DIR}/cmake/TenonPlugin.cmake ${PROJECT_SOURCE_DIR}/cmake/plugin.map
  DESTINATION ${package_dir})

if(CMAKE_SKIP_INSTALL_RPATH)
  # Such an installation cannot move, and pkg-config drops the system's directories only by name.
  set(libdir ${CMAKE_INSTALL_FULL_LIBDIR})
  set(includedir ${CMAKE_INSTALL_FULL_INCLUDEDIR})
else()
  file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  set(libdir "\${pcfiledir}/..")
  set(includedir "\${libdir}/${lib_to_include}")
endif()
foreach(file tenon.pc tenon-formats.pc)
  configure_file(${file}.in ${file} @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
