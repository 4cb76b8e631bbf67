find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# What commands are written against. Libraries under them link it for progress and reports.
add_library(tenon-cli-support STATIC context.cpp json.cpp options.cpp progress.cpp)
target_include_directories(tenon-cli-support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon-cli-support PUBLIC tenon fmt::fmt
  PRIVATE nlohmann_json::nlohmann_json)

target_sources(tenon-cli PRIVATE catalog.cpp completion.cpp main.cpp manual.cpp)
target_link_libraries(tenon-cli PRIVATE tenon-cli-support CLI11::CLI11)

# These do little work, and optimising their libraries' templates would triple their build time.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(catalog.cpp completion.cpp main.cpp manual.cpp
  TARGET_DIRECTORY tenon-cli PROPERTIES COMPILE_OPTIONS -O0)

install(FILES shell/tenon.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME tenon)
install(FILES shell/tenon.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions RENAME _tenon)
install(FILES shell/tenon.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

# The command writes its own man page, so a cross build has none.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT tenon.1
    COMMAND ${CMAKE_COMMAND} -E env
            --modify LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:tenon>
            $<TARGET_FILE:tenon-cli> --manual > tenon.1.part
    COMMAND ${CMAKE_COMMAND} -E rename tenon.1.part tenon.1
    DEPENDS tenon-cli
    VERBATIM)
  add_custom_target(tenon-man-page ALL DEPENDS tenon.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tenon.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
