zipper_library(zipper_consume PCH zipper_pch GLOB *.cc)
target_link_libraries(zipper_consume
  PUBLIC zipper_formats zipper_kafka
  PRIVATE zipper_sources PkgConfig::xxhash)
