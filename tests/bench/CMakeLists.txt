add_executable(call_bench call_bench.cc)
target_compile_options(call_bench PRIVATE -O2)
target_link_libraries(call_bench PRIVATE zipper_client zipper_proto absl::str_format)
set_target_properties(call_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_executable(page_bench page_bench.cc)
target_compile_options(page_bench PRIVATE -O2)
target_link_libraries(page_bench PRIVATE zipper_storage)
set_target_properties(page_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
