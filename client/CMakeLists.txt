zipper_library(zipper_client PCH zipper_grpc_pch GLOB *.cc)
target_link_libraries(zipper_client PUBLIC zipper_model PRIVATE zipper_proto Threads::Threads)

add_subdirectory(formats)
add_subdirectory(kafka)
add_subdirectory(consume)
add_subdirectory(cli)
add_subdirectory(sources)
add_subdirectory(publish)
