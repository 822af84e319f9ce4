find_package(GTest REQUIRED)
include(GoogleTest)

set(ZIPPER_TOOLS ${PROJECT_SOURCE_DIR}/.tools CACHE PATH "Where scripts/install-tools installs")

# Tests spend their run time in the product, so their own code is not optimized.
add_compile_options(-O0)
set(test_headers <gmock/gmock.h> <gtest/gtest.h> <fstream> <random>)
zipper_precompiled_header(zipper_test_pch ${test_headers})
set(test_pch zipper_test_pch)

# zipper_test(NAME [SOURCES ...] LIBRARIES ... [LABEL label])
# Without SOURCES, it takes the directory's .cc files that no earlier target there has.
# Tests with a label need more than Debian's libraries; scripts/test leaves them to .ci/run.
function(zipper_test name)
  cmake_parse_arguments(ARG "" "LABEL" "SOURCES;LIBRARIES" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB ARG_SOURCES RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
    get_directory_property(earlier_targets BUILDSYSTEM_TARGETS)
    foreach(target ${earlier_targets})
      get_target_property(earlier_sources ${target} SOURCES)
      list(REMOVE_ITEM ARG_SOURCES ${earlier_sources})
    endforeach()
  endif()
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  zipper_compile_target(${name} ${test_pch})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  if(NOT ARG_LABEL)
    set(ARG_LABEL core)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${ARG_LABEL} TIMEOUT 600)
endfunction()

# zipper_script_test(NAME COMMAND...)
# An integration test that runs in its own directory, with the programs and the tools on PATH.
function(zipper_script_test name)
  add_test(NAME ${name} COMMAND env ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment
      PATH=path_list_prepend:${ZIPPER_TOOLS}/bin
      PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin
      PYTHONPATH=set:${PROJECT_SOURCE_DIR}/tests/support
      PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/client/python
      "PYTEST_ADDOPTS=set:-q --tb=short -p no:cacheprovider"
      ZIPPER_BUILD_DIR=set:${PROJECT_BINARY_DIR}
      ZIPPER_TOOLS=set:${ZIPPER_TOOLS})
  set_tests_properties(${name} PROPERTIES LABELS integration TIMEOUT 600
                       ENVIRONMENT_MODIFICATION "${environment}")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
