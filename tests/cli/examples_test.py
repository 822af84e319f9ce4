"""Builds and runs the programs in examples/ as their README describes."""

import os
import sqlite3
import subprocess

from helpers import ROOT, run_zipper
from processes import run_command

EXAMPLES = ROOT / "examples"


def run_python_example(script, *arguments):
    return run_command("python3", EXAMPLES / "python" / script, *arguments)


def test_python_examples_sync_and_look_up(tmp_path):
    database_path = tmp_path / "shop.db"
    source = sqlite3.connect(database_path, isolation_level=None)
    source.execute("CREATE TABLE customers (id INTEGER, name TEXT, city TEXT)")
    source.execute(
        "INSERT INTO customers VALUES (1, 'Chen', '广州'), (2, 'Li', NULL), (3, 'Wu', 'bj')"
    )
    assert (
        run_python_example("daily_sync.py", database_path, "2021-01-01")
        == "load 1: 3 inserted, 0 changed, 0 deleted\n"
    )
    source.execute("UPDATE customers SET city = 'sh' WHERE id = 1")
    source.execute("DELETE FROM customers WHERE id = 3")
    for _ in range(2):
        assert (
            run_python_example("daily_sync.py", database_path, "2021-01-02")
            == "load 2: 0 inserted, 1 changed, 1 deleted\n"
        )
    source.close()

    orders = tmp_path / "orders.csv"
    lines = "1,2021-01-01,1.5\n1,2021-01-02,2\n2,2021-01-02,3\n3,2021-01-02,4\n"
    orders.write_text("customer,ordered_at,amount\n" + lines * 3000)
    assert run_python_example("sales_by_city.py", orders).splitlines() == [
        "city,amount",
        "(DELETED),12000",
        "(no city),9000",
        "sh,6000",
        "广州,4500.0",
    ]


def test_cpp_builds_on_the_installed_package(server, tmp_path):
    run_command(
        "cmake", "--install", os.environ["ZIPPER_BUILD_DIR"], "--prefix", tmp_path / "prefix"
    )
    build = tmp_path / "build"
    run_command(
        "cmake",
        "-S",
        EXAMPLES / "cpp",
        "-B",
        build,
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
    )
    run_command("cmake", "--build", build)
    assert run_command(build / "departments", server).splitlines() == [
        "2018-04-30: BEFORE_FIRST",
        "2018-05-22: dept2, surrogate key 1",
        "2018-06-10: dept3, surrogate key 2",
    ]
    assert len(run_zipper("history staff Zhou --no-header").splitlines()) == 3
    assert subprocess.run([build / "departments", server], capture_output=True).returncode == 0
