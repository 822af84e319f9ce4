file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
# It needs PySpark, so tests/spark runs it.
list(REMOVE_ITEM pages ${PROJECT_SOURCE_DIR}/docs/spark.md)
foreach(page ${pages})
  cmake_path(GET page STEM name)
  zipper_script_test(Docs.${name} python3 run_page.py ${page})
  # A page may start servers of its own on fixed ports.
  set_tests_properties(Docs.${name} PROPERTIES RESOURCE_LOCK docs)
endforeach()
zipper_script_test(Docs.LinksAndRunner pytest pages_test.py)
