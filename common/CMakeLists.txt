# Private code that the core, the plugins and the formats library share. Nothing here is installed.
add_library(tenon-common STATIC size.cpp)
target_include_directories(tenon-common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon-common PUBLIC tenon-abi)
