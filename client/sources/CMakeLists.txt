pkg_check_modules(mariadb REQUIRED IMPORTED_TARGET libmariadb)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)

zipper_library(zipper_sources PCH zipper_pch GLOB *.cc)
target_link_libraries(zipper_sources
  PUBLIC zipper_model
  PRIVATE zipper_formats PkgConfig::mariadb PkgConfig::pq PkgConfig::xxhash)
