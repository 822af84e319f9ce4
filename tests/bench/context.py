"""The settings and outputs that all sections of a run share."""

from dataclasses import dataclass
from pathlib import Path

import targets
from duckdb_peer import compute_file_digest
from measure import check_equal
from report import Measurement, Report
from service import DEFAULT_MEMORY_BYTES, ZipperService


@dataclass
class Context:
    work_directory: Path
    key_count: int
    seed: int
    repeat_count: int
    rate_seconds: int  # The duration of one throughput sample.
    report: Report

    @property
    def zipper_output(self) -> Path:
        return self.work_directory / "zipper.csv"

    @property
    def peer_output(self) -> Path:
        return self.work_directory / "peer.csv"

    def check_outputs_match(self, description: str) -> None:
        """Exits unless `zipper_output` and `peer_output` have the same rows. Deletes both."""
        paths = self.zipper_output, self.peer_output
        check_equal(description, *map(compute_file_digest, paths))
        for path in paths:
            path.unlink()

    def report_peak_memory(
        self, table: str, service: ZipperService, memory_bytes: int = DEFAULT_MEMORY_BYTES
    ) -> None:
        server_limit = "`--memory`", memory_bytes, None, targets.MAX_SERVER_MEMORY_COST
        cli_limit = "limit", targets.MAX_CLI_MEMORY_BYTES, None, 1
        for program, peak_bytes, limit in (
            ("zipperd", service.get_peak_memory_bytes(), server_limit),
            ("zipper", service.cli_peak_bytes, cli_limit),
        ):
            self.report.add(
                Measurement(table, f"peak memory of `{program}`", peak_bytes, "bytes", *limit)
            )
