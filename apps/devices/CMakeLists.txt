target_sources(tenon-cli PRIVATE compile.cpp devices.cpp)
