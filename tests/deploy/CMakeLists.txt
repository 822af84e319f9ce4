# Runs in a private network namespace, where pods can listen on the chart's real ports.
zipper_script_test(Deploy.Chart unshare --map-root-user --net pytest chart_test.py workload_test.py)
set_tests_properties(Deploy.Chart PROPERTIES COST 80)
zipper_script_test(Deploy.AlertRules promtool test rules alerts_test.yaml)
