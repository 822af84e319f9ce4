find_package(OpenSSL REQUIRED)
find_package(hwy REQUIRED)
# The static library reads and writes faster: its calls and thread-local counters need no indirection.
find_library(ROCKSDB_ARCHIVE librocksdb.a REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET liblz4 libzstd snappy zlib)
find_package(BZip2 REQUIRED)

zipper_generate_protobuf(storage/format/records.proto generated)
zipper_library(zipper_storage PCH zipper_pch GLOB *.cc */*.cc SOURCES ${generated})
target_include_directories(zipper_storage SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(zipper_storage
  PUBLIC zipper_model
  PRIVATE ${ROCKSDB_ARCHIVE} PkgConfig::codecs BZip2::BZip2
          absl::flat_hash_map absl::int128 absl::random_random hwy::hwy_contrib
          OpenSSL::Crypto PkgConfig::xxhash PkgConfig::zstd protobuf::libprotobuf Threads::Threads)
