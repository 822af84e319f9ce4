zipper_test(cli_test LIBRARIES zipper_formats zipper_test_support)
add_dependencies(cli_test zipper)

# Gives the linter a compile command. The test builds it on the installed package.
add_library(cpp_example OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/cpp/departments.cc)

foreach(name areacodes completion engines examples terminal)
  zipper_script_test(Cli.${name} pytest ${name}_test.py)
endforeach()
set_tests_properties(Cli.areacodes PROPERTIES COST 30)

# scripts/check-deep installs PySpark there.
zipper_script_test(Spark.ReadsHiveText ${ZIPPER_TOOLS}/spark/bin/python3 spark_check.py)
set_tests_properties(Spark.ReadsHiveText PROPERTIES LABELS deep)
