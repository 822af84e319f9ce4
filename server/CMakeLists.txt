find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

zipper_library(zipper_monitoring PCH zipper_grpc_pch GLOB monitoring/*.cc)
target_link_libraries(zipper_monitoring
  PUBLIC zipper_storage
  PRIVATE PkgConfig::grpc PkgConfig::httplib PkgConfig::prometheus protobuf::libprotobuf
          spdlog::spdlog)

add_subdirectory(cluster)

find_path(GRPC_PROTOS grpc/health/v1/health.proto PATHS /usr/share/grpc-proto REQUIRED)
set(health ${CMAKE_CURRENT_BINARY_DIR}/health.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/health.grpc.pb.cc)
add_custom_command(
  OUTPUT ${health}
  COMMAND protobuf::protoc -I${GRPC_PROTOS}/grpc/health/v1 --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} health.proto
  VERBATIM)
zipper_mark_generated(${health})

zipper_library(zipper_server PCH zipper_grpc_pch GLOB auth/*.cc rpc/*.cc
               SOURCES flags.cc options.cc server.cc ${health})
target_link_libraries(zipper_server
  PUBLIC zipper_cluster zipper_monitoring zipper_storage zipper_proto
  PRIVATE ${GRPC_REFLECTION} CLI11::CLI11 OpenSSL::SSL PkgConfig::prometheus
          absl::flat_hash_map)

add_executable(zipperd main.cc)
target_link_libraries(zipperd PRIVATE zipper_server)
target_precompile_headers(zipperd REUSE_FROM zipper_pch)
# Reflection finds the service's descriptor by name, so the linker would otherwise drop it.
target_link_options(zipperd PRIVATE
                    LINKER:--undefined=descriptor_table_zipper_2fv1_2fservice_2eproto)
# The sanitizers provide their own allocator.
if(NOT ZIPPER_SANITIZE)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(zipperd PRIVATE PkgConfig::jemalloc)
endif()
