pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET GLOBAL rdkafka)

zipper_library(zipper_kafka PCH zipper_pch GLOB *.cc)
target_link_libraries(zipper_kafka PUBLIC zipper_model PkgConfig::rdkafka)
