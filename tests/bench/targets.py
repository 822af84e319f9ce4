"""The compared operations and their targets."""

from dataclasses import dataclass
from typing import Literal

from report import Measurement, Unit


@dataclass(frozen=True)
class Operation:
    name: str
    peer: Literal["DuckDB", "PostgreSQL"]
    min_speedup: float
    # The speedup of release 0.1.0 with default memory. It is the target with low memory.
    format_1_speedup: float | None = None
    unit: Unit = "seconds"

    def make_measurement(
        self, table: str, value: float, peer_value: float, min_speedup: float | None
    ) -> Measurement:
        return Measurement(table, self.name, value, self.unit, self.peer, peer_value, min_speedup)


FIRST_LOAD = Operation("first load, until at rest", "DuckDB", 2)
DAILY_DELTA = Operation("daily delta, median", "DuckDB", 4)
ALL_DELTAS = Operation("all deltas, with background work", "DuckDB", 3)
DISK = Operation("disk at rest", "DuckDB", 1, unit="bytes")
SNAPSHOT = Operation("full snapshot, 3% changed", "DuckDB", 2)
EXPORT = Operation("export as of a day", "DuckDB", 2, 0.91)
JOIN_ALL_COLUMNS = Operation("join, all columns", "DuckDB", 2, 0.98)
JOIN_SURROGATE_KEY = Operation("join, surrogate key only", "DuckDB", 2, 0.55)
COUNT = Operation("count by a column", "DuckDB", 2, 0.05)
BATCH_AS_OF = Operation("batch as-of, 1,000 keys per call", "PostgreSQL", 3, 0.94, "keys/s")
GET_AS_OF = Operation("`GetAsOf`, 16 in flight", "PostgreSQL", 1.5, 0.54, "calls/s")
SMALL_DELTAS = Operation("`ApplyDelta` of 10 rows, 16 clients", "PostgreSQL", 2, unit="calls/s")

# Upper bounds on a cost, as multiples of its reference value.
MAX_OTHER_SHAPE_COST = 1.25  # The main table's target.
MAX_AFTER_DELTA_COST = 1.5  # The same read at rest.
MAX_REPAIR_COST = 1.5  # A plain delta, or the same read of the current table.
MAX_MANY_KEY_ERASE_COST = 2  # The erase of one key.
MAX_GROWTH_COST = 2  # The server's CPU time at a tenth of the size.
MAX_TENFOLD_LOAD_COST = 12  # The first load of a tenth of the keys.
MAX_SERVER_MEMORY_COST = 1.25  # --memory.
MAX_CLI_MEMORY_BYTES = 256 << 20
