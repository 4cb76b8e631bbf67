# A project in C that builds Tenon as a part of itself, and checks that it is not changed by that.
cmake_minimum_required(VERSION 3.25)
project(Enclosing C)
enable_testing()
include(FetchContent)

function(describe_settings result)
  foreach(variable BUILD_SHARED_LIBS BUILD_TESTING CMAKE_BUILD_TYPE CMAKE_C_FLAGS CMAKE_C_STANDARD
          CMAKE_CXX_STANDARD CMAKE_EXPORT_COMPILE_COMMANDS CMAKE_INSTALL_PREFIX
          CMAKE_LIBRARY_OUTPUT_DIRECTORY CMAKE_RUNTIME_OUTPUT_DIRECTORY)
    list(APPEND settings "${variable}=${${variable}}")
  endforeach()
  set(${result} "${settings}" PARENT_SCOPE)
endfunction()

describe_settings(before)
cmake_path(SET tenon_source NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
FetchContent_Declare(Tenon SOURCE_DIR ${tenon_source})
FetchContent_MakeAvailable(Tenon)
describe_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "Tenon changed ${before} to ${after}")
endif()

tenon_add_plugin(example ${tenon_source}/examples/plugin/example.c)
add_executable(app open_device.c)
target_link_libraries(app PRIVATE Tenon::tenon)
