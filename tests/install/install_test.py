"""Tests that the files of `cmake --install` and of the .deb work without the checkout."""

import os
import shutil
from pathlib import Path

import pytest
from processes import run_command, run_zipperd

TEST_DIRECTORY = Path(__file__).resolve().parent
ROOT = TEST_DIRECTORY.parents[1]
BUILD = Path(os.environ["ZIPPER_BUILD_DIR"])


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    run_command("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", directory)
    (deb,) = directory.glob("zipper_*.deb")
    return deb


@pytest.fixture(scope="module")
def prefix(package):
    run_command("dpkg-deb", "--extract", package, package.parent / "root")
    return package.parent / "root/usr"


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def test_install_gives_the_files_of_the_package(prefix, tmp_path):
    run_command("cmake", "--install", BUILD, "--prefix", tmp_path)
    installed, packaged = (
        {path.relative_to(root) for path in list_files(root)} for root in (tmp_path, prefix)
    )
    assert installed == packaged
    assert "zipper" in run_command(tmp_path / "bin/zipper", "--help")


@pytest.mark.parametrize("program", ["zipper", "zipperd"])
def test_no_unoptimized_strings_are_linked_in(program):
    symbols = run_command("nm", "--demangle", "--defined-only", BUILD / "bin" / program)
    assert "std::__cxx11::basic_string<char" in symbols
    assert "::_M_data() const" not in symbols


def test_installed_files_do_not_reference_the_checkout(prefix):
    for path in list_files(prefix):
        if path.suffix == ".cmake":
            assert str(ROOT) not in path.read_text(), path
    for program in (prefix / "bin").iterdir():
        assert str(ROOT) not in run_command("readelf", "--dynamic", program)


def test_package_depends_on_its_libraries(package):
    depends = run_command("dpkg-deb", "--field", package, "Depends")
    for name in ("libgrpc++", "liblz4", "libpq", "tzdata"):
        assert name in depends
    assert "-dev" not in depends


@pytest.mark.parametrize("program", ["zipper", "zipperd"])
@pytest.mark.parametrize("library", ["libgcc_s.so.1", "libstdc++.so.6"])
def test_programs_load_the_packaged_runtime(prefix, program, library):
    expected = f"{library} => {prefix}/bin/../lib/zipper/{library}"
    assert expected in run_command("ldd", prefix / "bin" / program)


@pytest.mark.parametrize("program", ["zipper", "zipperd"])
def test_built_programs_search_only_their_own_library_directory(program):
    assert "path: [$ORIGIN/../lib/zipper]" in run_command("readelf", "-d", BUILD / "bin" / program)


def test_installed_headers_are_self_contained(prefix):
    include_directory = prefix / "include/zipper"
    source = "".join(f'#include "{header}"\n' for header in list_files(include_directory))
    assert "client/client.h" in source
    flags = ["-std=c++23", "-fsyntax-only", "-w", "-I", include_directory]
    run_command("c++", *flags, "-x", "c++", "-", input=source, cwd=prefix)


def test_protos_compile(prefix, tmp_path):
    protos = prefix / "share/zipper/proto"
    run_command("protoc", "-I", protos, "-o", tmp_path / "api.pb", "zipper/v1/service.proto")


def test_programs_and_client_library_work_together(prefix, tmp_path):
    shutil.copytree(TEST_DIRECTORY / "consumer", tmp_path / "consumer")
    run_command("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", "consumer", cwd=tmp_path)
    run_command("cmake", "--build", tmp_path)
    with run_zipperd(tmp_path, prefix / "bin/zipperd") as (api, _):
        create = ["create", "users", "--key", "id", "--columns", "id,name", "--server", api]
        run_command(prefix / "bin/zipper", *create, cwd=tmp_path)
        assert run_command(tmp_path / "list_tables", api) == "users\n"
