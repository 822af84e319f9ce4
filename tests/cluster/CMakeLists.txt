zipper_test(cluster_test SOURCES replication_test.cc LIBRARIES zipper_cluster zipper_test_system)

# Each starts a broker of its own.
foreach(suite api archives failover failover_brokers images maintenance rename replicas security
              startup)
  zipper_script_test(cluster.${suite} pytest test_${suite}.py)
endforeach()
set_tests_properties(cluster.failover PROPERTIES TIMEOUT 3600 COST 100)
set_tests_properties(cluster.failover_brokers PROPERTIES TIMEOUT 3600 LABELS deep)
