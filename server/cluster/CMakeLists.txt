zipper_generate_protobuf(server/cluster/replication/log.proto generated)
zipper_library(zipper_cluster PCH zipper_grpc_pch GLOB *.cc */*.cc SOURCES ${generated})
target_include_directories(zipper_cluster SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(zipper_cluster
  PUBLIC zipper_storage protobuf::libprotobuf
  PRIVATE zipper_kafka zipper_monitoring PkgConfig::prometheus PkgConfig::xxhash PkgConfig::zstd)
