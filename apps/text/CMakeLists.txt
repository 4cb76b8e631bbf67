find_package(PkgConfig REQUIRED)
pkg_check_modules(TEXT_LIBRARIES REQUIRED IMPORTED_TARGET libpcre2-8>=10.40 libutf8proc)

add_library(tenon-text STATIC
  byte_bpe.cpp pattern.cpp pre_tokenizer.cpp sentencepiece.cpp text_file.cpp tokenizer.cpp
  unicode.cpp vocabulary.cpp)
target_include_directories(tenon-text PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon-text PUBLIC tenon-formats fmt::fmt PRIVATE PkgConfig::TEXT_LIBRARIES)
set_target_properties(tenon-text PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
