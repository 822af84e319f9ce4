zipper_test(model_test
  SOURCES encoding_test.cc error_test.cc history_test.cc schema_test.cc text_test.cc
          policy_lists_test.cc scope_test.cc time_test.cc value_test.cc
  LIBRARIES zipper_model zipper_test_system)
