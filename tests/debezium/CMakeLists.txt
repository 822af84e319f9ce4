# scripts/check-deep downloads Debezium. Each test starts its own servers.
set(pytest pytest -o pythonpath=../sources)
zipper_script_test(Debezium.mariadb ${pytest} --engine mariadb -k "not postgres")
zipper_script_test(Debezium.postgres ${pytest} --engine postgres -k "not mariadb")
set_tests_properties(Debezium.mariadb Debezium.postgres PROPERTIES LABELS deep)
