"""Sends a SQLite table as one day's snapshot. Running it again for that day is safe.

usage: daily_sync.py DATABASE DAY
"""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing

import pyarrow as pa

import zipper_client

SCHEMA = pa.schema({"id": pa.int64(), "name": pa.string(), "city": pa.string()})


def read_customers(database: str) -> Iterator[pa.Table]:
    with closing(sqlite3.connect(database)) as source:
        source.row_factory = sqlite3.Row
        cursor = source.execute("SELECT id, name, city FROM customers")
        while rows := cursor.fetchmany(10_000):
            yield pa.Table.from_pylist([dict(row) for row in rows], SCHEMA)


def main(database: str, day: str) -> None:
    client = zipper_client.connect()
    customers = client.create_table("customers", key="id", schema=SCHEMA, exist_ok=True)
    # A rerun with the same load_id and rows returns the first receipt and writes nothing.
    receipt = customers.apply(
        read_customers(database), date=day, snapshot=True, load_id=f"customers-{day}"
    )
    print(
        f"load {receipt.load}: {receipt.inserted} inserted, {receipt.changed} changed, "
        f"{receipt.deleted} deleted"
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
