zipper_library(zipper_model PCH zipper_pch GLOB *.cc)
target_link_libraries(zipper_model
  PUBLIC absl::status absl::statusor absl::strings absl::time absl::function_ref
  PRIVATE absl::flat_hash_set absl::inlined_vector absl::str_format simdjson::simdjson)
