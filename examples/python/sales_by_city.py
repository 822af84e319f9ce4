"""Sums orders by the city in which the customer lived on the day of the order.

usage: sales_by_city.py ORDERS.csv     (columns: customer, ordered_at, amount)
"""

import csv
import sys
from collections import defaultdict
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv

import zipper_client


def main(path: str) -> None:
    # As strings, the amounts stay exact, and the server parses the keys and the times.
    names = ["customer", "ordered_at", "amount"]
    options = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        include_columns=names,
        strings_can_be_null=True,
    )
    orders = pyarrow.csv.open_csv(path, convert_options=options)
    customers = zipper_client.connect().get_table("customers")
    totals: defaultdict[str, Decimal] = defaultdict(Decimal)
    for batch in customers.join(orders, on="customer", time_column="ordered_at", columns="city"):
        for order in batch.to_pylist():
            group = f"({order['miss']})" if order["miss"] else order["city"] or "(no city)"
            totals[group] += Decimal(order["amount"])
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [("city", "amount"), *sorted(totals.items())]
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
