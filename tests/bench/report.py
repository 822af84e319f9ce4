"""Prints measurements as Markdown tables, and stores them as JSON."""

import datetime
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

type Unit = Literal["seconds", "bytes", "keys/s", "rows/s", "calls/s"]

MAIN_TABLE = "Main comparison"


def format_value(value: float, unit: Unit) -> str:
    match unit:
        case "seconds":
            return f"{value:.2f} s" if value >= 0.9995 else f"{value * 1000:.3g} ms"
        case "bytes":
            return f"{value / 1e6:,.0f} MB"
        case _:
            return f"{value / 1000:,.0f} k {unit}" if value >= 10_000 else f"{value:,.0f} {unit}"


@dataclass
class Measurement:
    """One row of a table: Zipper's value, and optionally a reference value and a target ratio."""

    table: str
    operation: str
    value: float
    unit: Unit = "seconds"
    reference_name: str = ""
    reference_value: float | None = None
    # At most one is set. `max_cost` bounds the reciprocal of the speedup, which is then the ratio.
    min_speedup: float | None = None
    max_cost: float | None = None

    @property
    def ratio(self) -> float | None:
        if self.reference_value is None:
            return None
        quotient = self.value / self.reference_value
        speedup = quotient if self.unit.endswith("/s") else 1 / quotient
        return 1 / speedup if self.max_cost else speedup

    @property
    def meets_target(self) -> bool | None:
        if self.ratio is None or not (self.min_speedup or self.max_cost):
            return None
        return self.ratio <= self.max_cost if self.max_cost else self.ratio >= self.min_speedup

    def format_cells(self) -> list[str]:
        cells = [self.operation, format_value(self.value, self.unit)]
        if self.reference_value is None:
            return [*cells, "", "", ""]
        target = f"≥ {self.min_speedup:.3g}×" if self.min_speedup else ""
        target = f"≤ {self.max_cost:.3g}×" if self.max_cost else target
        return [
            *cells,
            f"{self.reference_name} {format_value(self.reference_value, self.unit)}",
            f"{self.ratio:.2f}×",
            target + (" **missed**" if self.meets_target is False else ""),
        ]


def get_row_key(row: dict) -> tuple[str, str, str]:
    return row["table"], row["operation"], row["reference_name"]


class Report:
    """Prints each measurement as it is added, and rewrites the JSON file at `path`.

    The file keeps the rows of earlier runs with equal `parameters` until they are measured again,
    so sections can run separately. Each row has the time of its measurement.
    """

    def __init__(self, path: Path, parameters: dict[str, object]) -> None:
        self.path, self.parameters = path, parameters
        self.current_table = ""
        stored = json.loads(path.read_text()) if path.exists() else {}
        rows = stored["measurements"] if stored.get("parameters") == parameters else []
        self.rows = {get_row_key(row): row for row in rows}

    def add(self, measurement: Measurement) -> None:
        if measurement.table != self.current_table:
            self.current_table = measurement.table
            print(f"\n### {measurement.table}\n")
            print("| operation | Zipper | compared with | ratio | target |\n|---|---|---|---|---|")
        print(f"| {' | '.join(measurement.format_cells())} |", flush=True)
        row = asdict(measurement) | {
            "ratio": measurement.ratio,
            "meets_target": measurement.meets_target,
            "measured_at": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        }
        self.rows[get_row_key(row)] = row
        results = {"parameters": self.parameters, "measurements": list(self.rows.values())}
        self.path.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n")
