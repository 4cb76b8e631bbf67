# Compiler settings and the layout of the build tree. None reaches a project that encloses Tenon.
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  # The build type is the enclosing project's to choose, but unoptimised kernels are of no use.
  string(PREPEND CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ")
endif()

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Structs of the ABI are meant to be written as {sizeof s}, with the rest zero.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports overlapping copies inside std::string that cannot happen (GCC bug 105329).
  add_compile_options(-Wno-restrict)
endif()

set(TENON_SANITIZE "" CACHE STRING "Sanitizers to build with, as in -fsanitize=")
if(TENON_SANITIZE)
  add_compile_options(-fsanitize=${TENON_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # A program in C must bring the sanitizers' C++ half too, for the libraries.
  add_link_options(-fsanitize=${TENON_SANITIZE} $<$<LINK_LANG_AND_ID:C,Clang>:--driver-mode=g++>)
endif()

# The build tree has the shape of an installation, so plugins are found the same way in both.
set(TENON_PLUGIN_SUBDIR tenon/backends1 CACHE INTERNAL "Where plugins lie, seen from the core")
set(TENON_PLUGIN_DIR ${CMAKE_INSTALL_LIBDIR}/${TENON_PLUGIN_SUBDIR}
  CACHE INTERNAL "Where plugins are installed")
set(build_prefix ${PROJECT_BINARY_DIR})
if(CMAKE_CONFIGURATION_TYPES)
  string(APPEND build_prefix /$<CONFIG>)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${build_prefix}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${build_prefix}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_package(Threads REQUIRED)
