"""The daily merge as `dbt snapshot` on DuckDB."""

import json
import shutil
from pathlib import Path

from data import TableShape
from duckdb_peer import make_read_tsv_sql
from measure import RunResult, run_duckdb, run_timed


class DbtProject:
    def __init__(self, directory: Path, shape: TableShape) -> None:
        self.directory, self.shape = directory, shape
        self.database = directory / "warehouse.duckdb"
        shutil.rmtree(directory, ignore_errors=True)
        (directory / "snapshots").mkdir(parents=True)
        output = {"type": "duckdb", "path": str(self.database), "threads": 2}
        # JSON is YAML.
        files = {
            "dbt_project.yml": {
                "name": "bench",
                "profile": "bench",
                "flags": {"send_anonymous_usage_stats": False},
            },
            "profiles.yml": {"bench": {"target": "main", "outputs": {"main": output}}},
        }
        for name, contents in files.items():
            (directory / name).write_text(json.dumps(contents))
        (directory / "snapshots/z.sql").write_text(
            "{% snapshot z %}{{ config(unique_key='userid', strategy='check', check_cols='all') }}"
            "SELECT * FROM today{% endsnapshot %}"
        )

    def merge(self, file: Path) -> RunResult:
        source = make_read_tsv_sql(file, self.shape.sql_types)
        run_duckdb(self.database, f"CREATE OR REPLACE VIEW today AS FROM {source}")
        return run_timed("dbt", "snapshot", "--profiles-dir", self.directory, cwd=self.directory)

    def count_versions(self) -> int:
        return int(run_duckdb(self.database, "SELECT count(*) FROM z").output)
