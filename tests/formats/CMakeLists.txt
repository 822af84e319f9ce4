find_package(ZLIB REQUIRED)

zipper_test(loading_test SOURCES commands_test.cc LIBRARIES zipper_test_support)
add_dependencies(loading_test zipper)

zipper_test(formats_test LIBRARIES zipper_formats PkgConfig::zstd ZLIB::ZLIB)

foreach(name cases dumps json_type oversized parquet shared_cases)
  zipper_script_test(Formats.${name} pytest ${name}_test.py)
endforeach()
