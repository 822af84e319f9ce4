pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
find_package(ZLIB REQUIRED)

zipper_library(zipper_formats PCH zipper_pch GLOB *.cc */*.cc)
target_link_libraries(zipper_formats
  PUBLIC zipper_model absl::flat_hash_map
  PRIVATE PkgConfig::utf8proc PkgConfig::zstd ZLIB::ZLIB simdjson::simdjson)
