"""Compares the results of Zipper and DuckDB for queries on a table at day grain."""

from helpers import export_to_file, parse_csv, run_duckdb, run_zipper


def query_duckdb(table, query, directory):
    flags = f"{table} --surrogate-key-column sk"
    export_to_file(directory / "export.csv", flags)
    ddl = run_zipper(f"describe {flags} --ddl duckdb --location", directory / "export.csv")
    rows = parse_csv(run_duckdb(ddl + query, "-csv", "-noheader", "-nullvalue", ""))
    assert rows
    return rows


def check_join(table, key, column, facts, directory):
    path = directory / "facts.csv"
    path.write_text(
        f"n,{key},day\n" + "".join(f"{n},{k},{day}\n" for n, (k, day) in enumerate(facts))
    )
    actual = run_zipper(
        f"join {table} --on {key} --time-column day --columns {column} --no-header", path
    )
    assert parse_csv(actual) == query_duckdb(
        table,
        f"""SELECT f.*, coalesce(v.sk, 0),
              CASE WHEN v.sk IS NOT NULL THEN NULL WHEN c.first_start IS NULL THEN 'UNKNOWN_KEY'
                   WHEN f.day < c.first_start THEN 'BEFORE_FIRST' ELSE 'DELETED' END, v.{column}
            FROM read_csv('{path}', types = {{'{key}': 'VARCHAR'}}) f
            LEFT JOIN {table} v ON v.{key} = f.{key} AND f.day BETWEEN start_date AND end_date
            LEFT JOIN (SELECT {key}, min(start_date) first_start FROM {table} GROUP BY 1) c
              ON c.{key} = f.{key}
            ORDER BY n;""",
        directory,
    )


def check_counts(table, key, column, first_day, last_day, directory):
    assert parse_csv(
        run_zipper(f"count {table} --as-of {last_day} --by {column} --no-header")
    ) == query_duckdb(
        table,
        f"""SELECT {column}, count(*) FROM {table}
            WHERE '{last_day}' BETWEEN start_date AND end_date
            GROUP BY 1 ORDER BY 1 NULLS LAST;""",
        directory,
    )
    assert parse_csv(
        run_zipper(f"count {table} --daily {first_day}..{last_day} --no-header")
    ) == query_duckdb(
        table,
        f"""WITH days AS (SELECT unnest(generate_series(
                DATE '{first_day}', DATE '{last_day}', INTERVAL 1 DAY))::DATE AS day),
              pairs AS (SELECT day, max(sk) FILTER (day BETWEEN start_date AND end_date) AS today,
                  max(sk) FILTER (day - 1 BETWEEN start_date AND end_date) AS yesterday
                FROM days, {table} GROUP BY day, {key})
            SELECT day, count(today), count(today) FILTER (yesterday IS NULL),
              count(*) FILTER (today <> yesterday), count(yesterday) FILTER (today IS NULL)
            FROM pairs GROUP BY day ORDER BY day;""",
        directory,
    )
