"""Times the commands that have no peer."""

import shutil

from context import Context
from data import format_day
from report import Measurement
from service import ZipperService


def measure_other_commands(context: Context, service: ZipperService, day_count: int) -> None:
    """Runs each command once on the table `users`, which has `day_count` days, and drops it."""

    def report(operation: str, seconds: float) -> None:
        context.report.add(Measurement("Other commands", operation, seconds))

    def time_command(*command: object, label: str = "") -> None:
        service.wait_until_at_rest()
        result = service.run(command[0], "users", *command[1:], output_path=context.zipper_output)
        report(label or f"`{' '.join(map(str, command))}`", result.seconds)

    time_command("get", "u000000042")
    time_command("get", "--surrogate-key", 42)
    time_command("history", "u000000042")
    time_command("describe")
    time_command("loads")
    time_command("changes", "--load", 11, label="`changes` of a daily delta")
    time_command("undo", 11, label="`undo` of a daily delta, ten days back")
    time_command("redo", 11, label="`redo` of it")
    time_command(
        "changes",
        "--from",
        format_day(5),
        "--to",
        format_day(9),
        label="`changes` over five days",
    )
    time_command(
        "count",
        "--daily",
        f"{format_day(1)}..{format_day(20)}",
        label="`count --daily`, 20 days",
    )
    time_command(
        "export", "--as-of", format_day(10), "--previous", "addr", label="`export --previous`"
    )
    for name in ("csv", "tsv", "hive", "json", "excel"):
        time_command(
            "export", "--as-of", format_day(10), "--output", name, label=f"`export` as {name}"
        )
        dry_run_flags = (
            "--date",
            format_day(10),
            "--ignore",
            "start_date,end_date",
            "--dry-run",
        )
        file = context.zipper_output.rename(context.work_directory / "exported")
        time_command(
            "apply",
            file,
            "--format",
            name,
            *dry_run_flags,
            label=f"`apply --dry-run` of that {name} file",
        )
        file.unlink()
    days = context.work_directory / "days"
    span = f"{format_day(1)}..{format_day(3)}"
    time_command("export", "--daily", span, "--into", days, label="`export --daily`, 3 days")
    shutil.rmtree(days)
    time_command("verify")
    report("`backup`", service.run("backup").seconds)
    time_command(
        "prune", "--before", format_day(10), "--archive", label="`prune --archive`, ten days"
    )
    time_command("unarchive")
    time_command("erase", "u000000042", "--yes", label="`erase`")
    calls = service.run_call_bench(
        "users", "delta", context.key_count, day_count, context.rate_seconds
    )
    report("`ApplyDelta` of 10 rows, median", calls["p50"] / 1000)
    time_command("alter", "--add", "level:int")
    time_command("drop", "--yes", label="`drop`")
