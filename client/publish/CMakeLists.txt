pkg_check_modules(mariadb REQUIRED IMPORTED_TARGET libmariadb)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)

zipper_library(zipper_publish PCH zipper_pch GLOB *.cc)
target_link_libraries(zipper_publish
  PUBLIC zipper_model
  PRIVATE zipper_formats zipper_sources PkgConfig::mariadb PkgConfig::pq PkgConfig::xxhash)
