# The reference model is slow by design, and unoptimized it would dominate the run time.
add_compile_options(-O1)
set(test_pch zipper_oracle_pch)
zipper_precompiled_header(${test_pch} ${test_headers})

zipper_test(oracle_test LIBRARIES zipper_storage zipper_test_support)
