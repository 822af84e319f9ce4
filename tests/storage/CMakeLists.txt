zipper_test(storage_test
  LIBRARIES zipper_storage zipper_test_files zipper_test_support protobuf::libprotobuf)
add_dependencies(storage_test zipper)
