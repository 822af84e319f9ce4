pkg_check_modules(grpc REQUIRED IMPORTED_TARGET GLOBAL grpc++)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

zipper_precompiled_header(zipper_grpc_pch <google/protobuf/message.h> <grpcpp/grpcpp.h>)

set(names block table load read commit job service)
list(TRANSFORM names PREPEND ${CMAKE_CURRENT_BINARY_DIR}/zipper/v1/ OUTPUT_VARIABLE stems)
list(APPEND stems ${CMAKE_CURRENT_BINARY_DIR}/zipper/v1/service.grpc)
list(TRANSFORM stems APPEND .pb.cc OUTPUT_VARIABLE generated)
list(TRANSFORM stems APPEND .pb.h OUTPUT_VARIABLE generated_headers)
list(TRANSFORM names REPLACE ".+" "zipper/v1/\\0.proto" OUTPUT_VARIABLE protos)
# Generated through a descriptor set, so that reflection reports each field's JSON name.
set(descriptors ${CMAKE_CURRENT_BINARY_DIR}/descriptors.pb)
add_custom_command(
  OUTPUT ${generated} ${generated_headers}
  COMMAND protobuf::protoc -I. --include_imports -o${descriptors} ${protos}
  COMMAND protobuf::protoc --descriptor_set_in=${descriptors}
          --cpp_out=${CMAKE_CURRENT_BINARY_DIR} ${protos}
  COMMAND protobuf::protoc -I. --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}
          --grpc_out=${CMAKE_CURRENT_BINARY_DIR} zipper/v1/service.proto
  DEPENDS ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  VERBATIM)
zipper_mark_generated(${generated})

zipper_library(zipper_proto PCH zipper_grpc_pch GLOB *.cc SOURCES ${generated})
target_include_directories(zipper_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(zipper_proto PUBLIC zipper_model protobuf::libprotobuf PkgConfig::grpc)
