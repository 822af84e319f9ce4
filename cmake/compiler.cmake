# Clang serves only the linter and the fuzzers, on GCC's standard library.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Zipper needs GCC 16, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}; see docs/install.md")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# No source of a program may be compiled below -O1. Its copies of std::string's functions would
# serve the whole process, RocksDB and gRPC included.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_ADD_CUSTOM_COMMAND_DEPENDS_EXPLICIT_ONLY ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Programs in the build tree load the compiler's libstdc++, which is newer than Debian's.
separate_arguments(cxx_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${cxx_flags} -print-file-name=libstdc++.so
                OUTPUT_VARIABLE libstdcxx OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET libstdcxx PARENT_PATH CMAKE_BUILD_RPATH)
# gRPC links libatomic, which CMake would otherwise take from its own installation.
list(APPEND CMAKE_LIBRARY_PATH ${CMAKE_BUILD_RPATH})
add_link_options(LINKER:--as-needed)
file(REAL_PATH ${libstdcxx} libstdcxx)
cmake_path(GET libstdcxx PARENT_PATH ZIPPER_RUNTIME_SOURCE_DIR)

# -Wno-missing-field-initializers: designated initializers may leave members at their defaults.
# -Wno-subobject-linkage: a unity build includes .cc files, which GCC then takes for headers.
# -Wno-cpp: Debian's Abseil includes <ciso646>, which has a #warning.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-cpp
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# Some libraries add these, and a precompiled header needs the same flags in every target.
add_compile_options(-pthread -DNOMINMAX -DGTEST_HAS_PTHREAD=1)
add_compile_definitions(ZIPPER_VERSION="${PROJECT_VERSION}")
if(ZIPPER_WERROR)
  add_compile_options(-Werror)
endif()
if(ZIPPER_ASSERTIONS OR ZIPPER_SANITIZE)
  add_compile_definitions(ZIPPER_ASSERTIONS)
endif()
if(ZIPPER_SANITIZE)
  add_compile_options(-fsanitize=${ZIPPER_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1 -O1)
  # Debian 12 lacks GCC 16's sanitizer runtimes.
  add_link_options(-fsanitize=${ZIPPER_SANITIZE}
                   "$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libtsan;-static-libubsan>")
endif()
if(ZIPPER_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
include_directories(${PROJECT_SOURCE_DIR})
