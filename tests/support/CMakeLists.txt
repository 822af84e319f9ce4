# Temporary directories and child processes.
add_library(zipper_test_system STATIC process.cc temp_dir.cc)
target_link_libraries(zipper_test_system PUBLIC Threads::Threads)
target_compile_definitions(zipper_test_system PRIVATE
  ZIPPER_BIN_DIR="${PROJECT_BINARY_DIR}/bin" ZIPPER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Those helpers, and a fixture that starts a real server.
add_library(zipper_test_support STATIC test_server.cc)
target_link_libraries(zipper_test_support
  PUBLIC zipper_test_system zipper_client PRIVATE PkgConfig::httplib)
if(TARGET zipper_storage)
  add_dependencies(zipper_test_support zipperd)

  # Searches a store's files, including the encoded pages.
  add_library(zipper_test_files STATIC stored_files.cc)
  target_link_libraries(zipper_test_files PUBLIC zipper_test_system PRIVATE zipper_storage)
  zipper_compile_target(zipper_test_files zipper_test_pch)
endif()

# Calls by name and in JSON, as programs in other languages make them.
add_library(zipper_test_raw STATIC raw_client.cc)
target_link_libraries(zipper_test_raw PUBLIC zipper_test_support PRIVATE zipper_proto)

foreach(library system support raw)
  zipper_compile_target(zipper_test_${library} zipper_test_pch)
endforeach()
