find_package(nlohmann_json REQUIRED)

add_library(tenon-formats SHARED
  api.cpp file.cpp gguf.cpp gguf_reader.cpp gguf_writer.cpp identify.cpp json_walk.cpp mapping.cpp
  pending_file.cpp safetensors_reader.cpp stored_type.cpp)
target_link_libraries(tenon-formats PUBLIC tenon PRIVATE tenon-common nlohmann_json::nlohmann_json)
tenon_limit_exports(tenon-formats ${PROJECT_SOURCE_DIR}/abi/symbols/formats.map)
set_target_properties(tenon-formats PROPERTIES EXPORT_NAME formats SOVERSION 1 VERSION ${PROJECT_VERSION}
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_library(Tenon::formats ALIAS tenon-formats)
tenon_search_path(tenon-formats $ORIGIN)
install(TARGETS tenon-formats EXPORT Tenon)
