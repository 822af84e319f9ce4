# Starts one broker for all tests.
zipper_script_test(Consume pytest -o pythonpath=../cluster)
