cmake_minimum_required(VERSION 4.4)
project(Zipper VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Zipper tables (slowly changing dimensions) as a gRPC service")

option(ZIPPER_TESTS "Build the tests" ON)
option(ZIPPER_WERROR "Treat warnings as errors" OFF)
option(ZIPPER_ASSERTIONS "Check internal invariants at run time" OFF)
option(ZIPPER_UNITY_BUILD "Compile each directory as one translation unit" ON)
option(ZIPPER_FUZZ "Build only the fuzz targets, with Clang" OFF)
set(ZIPPER_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

if(ZIPPER_FUZZ)
  add_subdirectory(model)
  add_subdirectory(client/formats)
  add_subdirectory(tests/fuzz)
  return()
endif()

add_subdirectory(model)
add_subdirectory(storage)
add_subdirectory(proto)
add_subdirectory(client)
add_subdirectory(server)
include(cmake/install.cmake)

if(ZIPPER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
