add_library(workload STATIC workload.cc)
target_precompile_headers(workload REUSE_FROM zipper_test_pch)
target_link_libraries(workload PUBLIC zipper_model GTest::gtest)

zipper_test(kill_test SOURCES kill_test.cc LIBRARIES workload zipper_test_support)

# faults_test needs no gRPC, so that it builds quickly under TSan.
zipper_test(faults_test LIBRARIES workload zipper_storage zipper_test_files)

zipper_script_test(FullDisk.Real unshare --map-root-user --mount pytest full_disk_test.py)
