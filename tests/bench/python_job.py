"""One timed operation of the Python client, in its own process. Prints its result.

python_job.py convert TSV ARROW INT_COLUMN...
python_job.py load SERVER TABLE ARROW DATE
python_job.py scan SERVER TABLE DATE
"""

import sys
from pathlib import Path

import pyarrow as pa

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "client/python"))
import zipper_client  # noqa: E402


def convert_file(source, destination, *int_columns):
    from pyarrow import csv

    with open(source) as file:
        names = file.readline().rstrip("\n").split("\t")
    types = {name: pa.int64() if name in int_columns else pa.string() for name in names}
    reader = csv.open_csv(
        source,
        parse_options=csv.ParseOptions(delimiter="\t"),
        convert_options=csv.ConvertOptions(column_types=types),
    )
    with pa.ipc.new_stream(destination, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)


def load_file(server, table, path, date):
    batches = pa.ipc.open_stream(pa.OSFile(path))
    return zipper_client.connect(server).get_table(table).apply(batches, date=date).inserted


def scan_table(server, table, date):
    batches = zipper_client.connect(server).get_table(table).scan(as_of=date)
    return sum(batch.num_rows for batch in batches)


if __name__ == "__main__":
    operations = {"convert": convert_file, "load": load_file, "scan": scan_table}
    print(operations[sys.argv[1]](*sys.argv[2:]))
