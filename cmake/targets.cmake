# Functions that define the project's targets.

# zipper_precompiled_header(NAME HEADER...)
# Precompiles the common standard and Abseil headers and each HEADER, for REUSE_FROM NAME. Project
# headers are left out, so that editing one rebuilds only the files that include it.
function(zipper_precompiled_header name)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_precompile_headers(${name} PRIVATE
    <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <filesystem> <format>
    <functional> <map> <memory> <mutex> <optional> <ranges> <set> <span> <string> <thread> <vector>
    <absl/functional/function_ref.h> <absl/status/statusor.h> <absl/strings/ascii.h>
    <absl/strings/match.h> <absl/strings/str_cat.h> <absl/strings/str_join.h>
    <absl/strings/str_split.h> <absl/time/clock.h> ${ARGN})
endfunction()

# zipper_compile_target(NAME PCH)
# Compiles the sources of each directory of NAME as one translation unit, which instantiates their
# common templates once. So names in anonymous namespaces must be unique within a directory.
# A source with COMPILE_OPTIONS of its own is compiled separately.
function(zipper_compile_target name pch)
  target_precompile_headers(${name} REUSE_FROM ${pch})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${ZIPPER_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${name} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# zipper_library(NAME PCH target GLOB pattern... [SOURCES file...])
function(zipper_library name)
  cmake_parse_arguments(ARG "" "PCH" "GLOB;SOURCES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_GLOB})
  add_library(${name} STATIC ${sources} ${ARG_SOURCES})
  zipper_compile_target(${name} ${ARG_PCH})
endfunction()

# zipper_mark_generated(SOURCE...)
# Bulk data passes through Protobuf's code as plain copies, so -O2 would only slow the build. Not
# below -O1: see compiler.cmake. A precompiled header is valid only at its own optimization level.
function(zipper_mark_generated)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "-O1;-w"
                              SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# zipper_generate_protobuf(PROTO OUTPUT_VARIABLE)
# Generates C++ from PROTO, a path from the project's root, and sets OUTPUT_VARIABLE to the source.
function(zipper_generate_protobuf proto output_variable)
  string(REGEX REPLACE "\\.proto$" ".pb" stem ${PROJECT_BINARY_DIR}/${proto})
  add_custom_command(
    OUTPUT ${stem}.cc ${stem}.h
    COMMAND protobuf::protoc -I. --cpp_out=${PROJECT_BINARY_DIR} ${proto}
    DEPENDS ${PROJECT_SOURCE_DIR}/${proto}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    VERBATIM)
  set_source_files_properties(${stem}.cc PROPERTIES COMPILE_OPTIONS -w SKIP_PRECOMPILE_HEADERS ON)
  set(${output_variable} ${stem}.cc PARENT_SCOPE)
endfunction()

zipper_precompiled_header(zipper_pch)
