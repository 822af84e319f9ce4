# Variables and functions that the scripts share.
# shellcheck shell=bash
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${ZIPPER_TOOLS:-$root/.tools}
jobs=$(nproc)
export PATH=$tools/bin:$PATH

fail() {
  echo "${0##*/}: $*" >&2
  exit 2
}

run_as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    fail "there is no sudo; run this as root: $*"
  fi
}

# install_missing PACKAGE...: does not run apt when nothing is missing.
install_missing() {
  local package missing=()
  command -v dpkg-query >/dev/null || fail "this needs Debian 12; see docs/install.md for others"
  for package; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  # One unreachable third-party source fails the update, though Debian's own lists arrived.
  run_as_root apt-get update -qq >&2 || true
  run_as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# is_version_at_least MINIMUM VERSION
is_version_at_least() {
  [[ $2 == [0-9]* ]] && printf '%s\n' "$1" "$2" | sort --version-sort --check=quiet
}

# Fails with one message, before anything is installed or built, if GCC or CMake is too old.
require_toolchain() {
  local gcc_version cmake_version
  gcc_version=$(${CXX:-c++} -dumpfullversion 2>/dev/null) || gcc_version=none
  cmake_version=$(cmake --version 2>/dev/null | awk 'NR == 1 { print $3 }') || cmake_version=none
  if ! is_version_at_least 16 "$gcc_version" || ! is_version_at_least 4.4 "$cmake_version"; then
    fail "Zipper needs GCC 16 and CMake 4.4, but found GCC $gcc_version and CMake $cmake_version." \
      "Put them on PATH, or install them from conda-forge with: scripts/install-tools gcc cmake"
  fi
}

# fetch_jars POM DIRECTORY: downloads the dependencies of POM from Maven Central into DIRECTORY.
fetch_jars() {
  mvn --batch-mode --quiet --file "$1" -DoutputDirectory="$2" \
    org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies
}

# configure_build DIRECTORY [CMAKE_ARGUMENT...]: an existing DIRECTORY keeps its other settings.
configure_build() {
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$1" --log-level=WARNING -Wno-unused-cli \
    -DZIPPER_TOOLS="$tools" "${@:2}"
}

# configure_clang_build DIRECTORY [CMAKE_ARGUMENT...]: uses Clang, with GCC's standard library.
configure_clang_build() {
  local flag
  flag=--gcc-install-dir=$(dirname "$(${CXX:-c++} -print-libgcc-file-name)")
  configure_build "$@" -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
    -DCMAKE_CXX_FLAGS="$flag"
}

# build_targets DIRECTORY [TARGET...]
build_targets() {
  cmake --build "$1" --parallel "$jobs" ${2:+--target} "${@:2}"
}

# run_tests DIRECTORY [CTEST_ARGUMENT...]
run_tests() {
  ctest --test-dir "$1" --parallel "$jobs" --output-on-failure --no-tests=error "${@:2}"
}

# run_stage NAME COMMAND...: runs COMMAND and prints its duration.
run_stage() {
  local start=$SECONDS
  echo "== $1"
  "${@:2}"
  echo "== $1 took $((SECONDS - start)) s; $SECONDS s in all"
}

# Writes the Python client's Protobuf modules into its source tree, from which the tests import it.
generate_python_protos() {
  "$tools/bin/python3" "$root/client/python/generate_protos.py"
}

install_test_dependencies() {
  require_toolchain
  "$root/scripts/install-packages" build test package integration
  "$root/scripts/install-tools" duckdb etcd grpcurl helm kubernetes python spark
  "$root/scripts/fetch-kafka"
  generate_python_protos
}
