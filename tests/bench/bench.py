"""Benchmarks Zipper against its peers and checks that their results match.

Prints Markdown tables, writes the results as JSON, and draws a chart of the main comparison.
"""

import argparse
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

from chart import write_chart
from context import Context
from data import OTHER_SHAPES
from growth import measure_growth
from kafka_consume import measure_consume
from main_table import MainBenchmark, generate_input_files
from measure import run_timed
from publishing import measure_publishing
from python_client import measure_python_client
from report import Report
from scaling import measure_scaling, measure_tenfold_load
from service import serve_zipper
from shapes import measure_shape

MIN_KEY_COUNT = 100_000
# These sections share one load of the main table into Zipper and DuckDB.
MAIN_TABLE_SECTIONS = {
    "loads": "only that load: the first load and 20 daily deltas",
    "duckdb": "disk usage, bulk reads at rest, a snapshot and peak memory",
    "postgresql": "loads, lookups and concurrent small deltas",
    "after-delta": "reads right after a daily delta",
    "low-memory": "reads on a table four times the size of the server's --memory",
    "concurrency": "peak memory during concurrent loads and reads",
    "sync": "`zipper sync` from PostgreSQL",
    "dbt": "the daily delta as `dbt snapshot`",
    "repair": "patches, corrections, system-time reads, erases, a clone and an alter",
    "commands": "the commands that have no peer",
}
OTHER_SECTIONS = {
    "publish": "`zipper publish` against PostgreSQL's own load and merge",
    "python": "a load from Arrow and a scan into Arrow, against the CLI with text files",
    "shapes": "the comparison with DuckDB on other table shapes",
    "consume": "`zipper consume` from Kafka, against `apply` of the same events",
    "growth": "the server's CPU time for a call, as history grows tenfold",
    "scaling": "deltas by table size and history depth, and lookup latency during a load",
}
OPTIONAL_SECTIONS = {
    "tenfold": "a first load of ten times the keys",
    "inputs": "generate the main table's input files",
}


def format_sections(title: str, sections: dict[str, str]) -> str:
    return "".join([f"{title}:\n", *(f"  {name:13}{text}\n" for name, text in sections.items())])


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        epilog="\n".join(
            [
                format_sections(
                    "sections that share a load of the main table", MAIN_TABLE_SECTIONS
                ),
                format_sections("other sections", OTHER_SECTIONS),
                format_sections("sections that run only if named", OPTIONAL_SECTIONS),
            ]
        ),
    )
    sections = [*MAIN_TABLE_SECTIONS, *OTHER_SECTIONS]
    shape_names = [shape.name for shape in OTHER_SHAPES]
    add_flag = parser.add_argument
    all_sections = [*sections, *OPTIONAL_SECTIONS]
    add_flag("--only", nargs="+", choices=all_sections, default=sections, metavar="SECTION")
    add_flag(
        "--shapes",
        nargs="+",
        choices=shape_names,
        default=shape_names,
        metavar="SHAPE",
        help=f"restricts the shapes section to some of: {', '.join(shape_names)}",
    )
    add_flag("--keys", type=int, default=10_000_000, help="default: %(default)s")
    add_flag("--quick", dest="keys", action="store_const", const=1_000_000, help="1000000 keys")
    add_flag("--repeat", type=int, default=3, help="samples per read; default: %(default)s")
    add_flag("--seed", type=int, default=1)
    add_flag("--work", type=Path, required=True, help="caches the input files between runs")
    add_flag("--results", type=Path, help="default: WORK/results-KEYS.json")
    add_flag("--chart", type=Path, help="default: WORK/ratios-KEYS.svg")
    add_flag(
        "--programs",
        type=Path,
        nargs="+",
        default=[],
        metavar="DIRECTORY",
        help="use zipper, zipperd and call_bench from these directories, and build nothing",
    )
    add_flag("--postgresql", type=Path, required=True, help="its bin directory")
    add_flag(
        "--client-python", type=Path, required=True, help="a Python that has pyarrow and grpcio"
    )
    flags = parser.parse_args()
    if flags.keys < MIN_KEY_COUNT or flags.repeat < 1:
        parser.error(f"--keys must be at least {MIN_KEY_COUNT}, and --repeat at least 1")
    return flags


def set_up_environment(program_directories: list[Path]) -> None:
    """Puts the programs first on PATH, and removes variables that change their settings."""
    if program_directories:
        search_path = os.pathsep.join(str(path.resolve()) for path in program_directories)
        for program in ("zipper", "zipperd", "call_bench"):
            if not shutil.which(program, path=search_path):
                raise SystemExit(f"--programs: no {program} in {search_path}")
        os.environ["PATH"] = search_path + os.pathsep + os.environ["PATH"]
    for name in [name for name in os.environ if name.startswith(("ZIPPER_", "ZIPPERD_"))]:
        del os.environ[name]


def get_version(program: object) -> str:
    return re.findall(r"\d+(?:\.\d+)+", run_timed(program, "--version").output)[0]


def main() -> None:
    flags = parse_flags()
    set_up_environment(flags.programs)
    # Unwinds the stack, which stops the servers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    start, work_directory, sections = time.monotonic(), flags.work.resolve(), set(flags.only)
    work_directory.mkdir(parents=True, exist_ok=True)
    results_path = flags.results or work_directory / f"results-{flags.keys}.json"
    chart_path = flags.chart or work_directory / f"ratios-{flags.keys}.svg"
    versions = {
        "Zipper": get_version("zipperd"),
        "DuckDB": get_version("duckdb"),
        "PostgreSQL": get_version(flags.postgresql / "postgres"),
    }
    parameters = {"key_count": flags.keys, "seed": flags.seed, "versions": versions}
    report = Report(results_path, parameters | {"cpu_count": os.process_cpu_count()})
    rate_seconds = 3 if flags.keys > 1_000_000 else 1
    context = Context(work_directory, flags.keys, flags.seed, flags.repeat, rate_seconds, report)

    if "inputs" in sections:
        print(f"The input files are in {generate_input_files(context).directory}")
    if sections & MAIN_TABLE_SECTIONS.keys():
        MainBenchmark(context).run_sections(sections, flags.postgresql)
    if "shapes" in sections:
        for shape in OTHER_SHAPES:
            if shape.name in flags.shapes:
                measure_shape(context, shape)
    if "python" in sections:
        measure_python_client(context, flags.client_python)
    if "consume" in sections:
        measure_consume(context)
    if "publish" in sections:
        measure_publishing(context, flags.postgresql)
    if "growth" in sections:
        measure_growth(context)
    if "scaling" in sections:
        with serve_zipper(work_directory) as service:
            measure_scaling(context, service)
    if "tenfold" in sections:
        measure_tenfold_load(context)

    if report.rows:
        print(f"\nResults after {time.monotonic() - start:.0f} s: {results_path}", file=sys.stderr)
        if write_chart(results_path, chart_path):
            print(f"Chart: {chart_path}", file=sys.stderr)


if __name__ == "__main__":
    main()
