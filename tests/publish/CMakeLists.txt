# Each starts its own servers.
set(pytest pytest -o pythonpath=../sources)
zipper_script_test(Publish.mariadb ${pytest} --engine mariadb -k "not postgres")
zipper_script_test(Publish.postgres ${pytest} --engine postgres -k "not mariadb")
set_tests_properties(Publish.mariadb Publish.postgres PROPERTIES COST 30)
