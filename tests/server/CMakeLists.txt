add_executable(hanging_client hanging_client.cc)
target_link_libraries(hanging_client PRIVATE zipper_client)
set_target_properties(hanging_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(server_test_helpers STATIC helpers.cc)
target_precompile_headers(server_test_helpers REUSE_FROM zipper_test_pch)
target_link_libraries(server_test_helpers PUBLIC zipper_test_raw)

# These tests need grpcurl and openssl, or run for about a minute.
zipper_test(server_integration_test
  SOURCES integration_test.cc
  LIBRARIES server_test_helpers
  LABEL integration)
target_compile_definitions(server_integration_test PRIVATE ZIPPER_SANITIZE="${ZIPPER_SANITIZE}")

zipper_test(server_test LIBRARIES server_test_helpers zipper_server)
target_compile_definitions(server_test PRIVATE HANGING_CLIENT="$<TARGET_FILE:hanging_client>")
add_dependencies(server_test hanging_client)
