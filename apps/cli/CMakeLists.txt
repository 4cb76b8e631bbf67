find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# What commands are written against. Libraries under them link it for progress and reports.
add_library(tenon-cli-support STATIC context.cpp json.cpp options.cpp progress.cpp)
target_include_directories(tenon-cli-support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon-cli-support PUBLIC tenon fmt::fmt
  PRIVATE nlohmann_json::nlohmann_json)

target_sources(tenon-cli PRIVATE main.cpp)
target_link_libraries(tenon-cli PRIVATE tenon-cli-support CLI11::CLI11)

# These two do little work, and optimising their libraries' templates would triple their build time.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(main.cpp TARGET_DIRECTORY tenon-cli PROPERTIES COMPILE_OPTIONS -O0)
