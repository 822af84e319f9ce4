set(python ${ZIPPER_TOOLS}/spark/bin/python3)
zipper_script_test(Spark.DataSource ${python} -m pytest)
zipper_script_test(Spark.Docs SPARK_LOCAL_IP=127.0.0.1 PYSPARK_PYTHON=${python}
                   ${python} ../docs/run_page.py ${PROJECT_SOURCE_DIR}/docs/spark.md)
set_tests_properties(Spark.DataSource PROPERTIES LABELS deep TIMEOUT 1800)
