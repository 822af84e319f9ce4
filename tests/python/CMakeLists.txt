zipper_script_test(Python.Client pytest --ignore install_test.py)
zipper_script_test(Python.Install pytest install_test.py)
