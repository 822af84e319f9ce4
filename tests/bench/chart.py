"""Draws the ratios of the main comparison as an SVG chart.

Usage: chart.py RESULTS_JSON OUTPUT_SVG
"""

import json
import math
import sys
from html import escape
from pathlib import Path

from report import MAIN_TABLE

WIDTH = 760
LABEL_RIGHT = 250
AXIS_LEFT = 266
AXIS_RIGHT = 690
ROW_HEIGHT = 22
BAR_HEIGHT = 12
# The background is transparent. Each color has a contrast of about 4:1 to white and to black.
TEXT_COLOR = "#767d86"
MET_COLOR = "#2f81d6"
MISSED_COLOR = "#cc6a14"


def make_text(x: float, y: float, text: str, anchor: str = "start", attributes: str = "") -> str:
    """Returns a text element that is vertically centered on `y`."""
    position = f'x="{x:.1f}" y="{y + 4.5:.1f}" text-anchor="{anchor}"'
    return f"<text {position}{attributes}>{escape(text)}</text>"


def make_vertical_line(x: float, top: float, bottom: float, width: float, opacity: float) -> str:
    stroke = f'stroke="{TEXT_COLOR}" stroke-width="{width}" opacity="{opacity}"'
    return f'<path d="M{x:.1f} {top}V{bottom}" {stroke}/>'


def make_bar(left: float, right: float, y: float, color: str) -> str:
    size = f'width="{max(right - left, 1):.1f}" height="{BAR_HEIGHT}"'
    return f'<rect x="{left:.1f}" y="{y - BAR_HEIGHT / 2}" {size} fill="{color}" opacity="0.8"/>'


def make_target_mark(x: float, y: float) -> str:
    """Returns a line that is taller than a bar, under a triangle."""
    triangle = f'<path d="M{x - 4:.1f} {y - 12}h8l-4 6z"/>'
    return triangle + make_vertical_line(x, y - 8, y + 8, 2, 1)


def draw_chart(results: dict) -> str | None:
    """Returns the SVG text, or None if `results` has no row of the main comparison."""
    rows = [
        row for row in results["measurements"] if row["table"] == MAIN_TABLE and row["min_speedup"]
    ]
    if not rows:
        return None
    exponents = [math.log2(row[name]) for row in rows for name in ("ratio", "min_speedup")]
    min_exponent, max_exponent = math.floor(min(*exponents, -1)), math.floor(max(exponents)) + 1

    def get_x(ratio: float) -> float:
        fraction = (math.log2(ratio) - min_exponent) / (max_exponent - min_exponent)
        return AXIS_LEFT + fraction * (AXIS_RIGHT - AXIS_LEFT)

    elements, y = [], 16
    for peer in dict.fromkeys(row["reference_name"] for row in rows):
        heading = f"Against {peer} {results['parameters']['versions'][peer]}"
        elements.append(make_text(LABEL_RIGHT, y, heading, "end", ' font-weight="bold"'))
        for row in (row for row in rows if row["reference_name"] == peer):
            y += ROW_HEIGHT
            ratio, color = row["ratio"], MET_COLOR if row["meets_target"] else MISSED_COLOR
            ratio_text = f"{ratio:.1f}×" if ratio >= 10 else f"{ratio:.2f}×"
            elements += [
                make_text(LABEL_RIGHT, y, row["operation"].replace("`", ""), "end"),
                make_bar(*sorted((get_x(1), get_x(ratio))), y, color),
                make_target_mark(get_x(row["min_speedup"]), y),
                make_text(WIDTH - 12, y, ratio_text, "end", f' fill="{color}" font-weight="bold"'),
            ]
        y += ROW_HEIGHT + 8

    axis, axis_bottom = [], y - 14
    for exponent in range(min_exponent, max_exponent + 1):
        x = get_x(2**exponent)
        style = (1.5, 1) if exponent == 0 else (1, 0.25)
        label = f"{2**exponent}×" if exponent >= 0 else f"1/{2**-exponent}"
        axis += [make_vertical_line(x, 24, axis_bottom, *style), make_text(x, y, label, "middle")]

    y += ROW_HEIGHT + 4
    title = f"{results['parameters']['key_count']:,} keys; above 1×, Zipper is faster or smaller"
    legend = [
        make_text(12, y, title),
        make_target_mark(440, y + 1),
        make_text(450, y, "target"),
        make_bar(510, 522, y, MET_COLOR),
        make_text(528, y, "met"),
        make_bar(574, 586, y, MISSED_COLOR),
        make_text(592, y, "missed"),
    ]
    height = y + 16
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" role="img" font-size="13" fill="{TEXT_COLOR}" '
            'font-family="Helvetica, Arial, DejaVu Sans, sans-serif">',
            "<title>Zipper's ratio to its peer for each operation, on a logarithmic axis</title>",
            *axis,
            *elements,
            *legend,
            "</svg>\n",
        ]
    )


def write_chart(results_path: Path, output_path: Path) -> bool:
    """Returns false, and writes nothing, if there is no row to draw."""
    chart = draw_chart(json.loads(results_path.read_text()))
    if chart:
        output_path.write_text(chart)
    return chart is not None


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    if not write_chart(Path(sys.argv[1]), Path(sys.argv[2])):
        sys.exit(f"{sys.argv[1]} has no row of the table {MAIN_TABLE!r}")
