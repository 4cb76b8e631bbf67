add_library(tenon-abi INTERFACE)
target_include_directories(tenon-abi INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
add_library(Tenon::abi ALIAS tenon-abi)
set_target_properties(tenon-abi PROPERTIES EXPORT_NAME abi)

install(DIRECTORY include/ TYPE INCLUDE)
