find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc */*.cc)
add_executable(zipper ${sources})
target_link_libraries(zipper
  PRIVATE zipper_client zipper_consume zipper_formats zipper_publish zipper_sources CLI11::CLI11
          tomlplusplus::tomlplusplus)
zipper_compile_target(zipper zipper_pch)
