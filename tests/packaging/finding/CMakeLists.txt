# A project in C that uses an installed Tenon.
cmake_minimum_required(VERSION 3.25)
project(Finding C)

find_package(Tenon 1.0 REQUIRED)
add_executable(two-devices ../../../examples/two_devices.c)
target_link_libraries(two-devices PRIVATE Tenon::tenon)
add_executable(open-file open_file.c)
target_link_libraries(open-file PRIVATE Tenon::formats)
