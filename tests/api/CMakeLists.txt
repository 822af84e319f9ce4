# With ZIPPER_TEST_SERVERS=HOST:PORT,... these run against those servers instead of their own.
zipper_test(api_test LIBRARIES zipper_test_raw)
