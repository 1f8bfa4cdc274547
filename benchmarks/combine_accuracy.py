"""Score `combine` on raw files against known values, beside a plain vote.

Usage: python benchmarks/combine_accuracy.py DIRECTORY

DIRECTORY has the product offers of PyDI as shop1.csv to shop4.csv, and truth.csv. The shops have different
headings in the same order. `combine` gets only the files, the key column and `match=True`. The vote gets the
columns lined up by position, and gives a tie to the first file. Text is compared without case or punctuation,
and numbers within 1%.
"""

import csv
import logging
import re
import sys
import tomllib
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from beliefkit import combine

KEY = "cluster_id"
TRUTH_HEADINGS = {
    "brand": "manufacturer",
    "model": "model_name",
    "model_number": "manufacturer_part_number",
    "product_type": "category",
    "chipset_name": "gpu_chipset",
    "vram_gb": "video_memory_gb",
    "storage_gb": "capacity_gb",
    "read_speed_mb_s": "sequential_read_mb_s",
    "write_speed_mb_s": "sequential_write_mb_s",
    "bus_type": "bus_standard",
    "interface_type": "interface",
    "width_mm": "width_millimeters",
    "length_mm": "length_millimeters",
    "height_mm": "height_millimeters",
    "weight_g": "weight_grams",
    "storage_connection_type": "connector",
    "memory_type": "memory_technology",
    "color": "colour",
    "form_factor": "form_factor",
}
"""The first shop's heading for each column of truth.csv."""


def read_rows(path: Path) -> list[list[str]]:
    with path.open(encoding="utf_8_sig", newline="") as file:
        return list(csv.reader(file))


def is_equal(first: Any, second: Any) -> bool:
    try:
        return abs(float(first) - float(second)) <= 0.01 * max(abs(float(first)), abs(float(second)))
    except (TypeError, ValueError):
        first, second = (re.sub(r"[\W_]", "", str(value).casefold()) for value in (first, second))
        return first == second


def run_vote(values: list[str]) -> str | None:
    return max(values, key=lambda value: sum(is_equal(value, other) for other in values), default=None)


def count_found_columns(sources: list[dict[str, Any]], headers: list[list[str]]) -> tuple[int, int]:
    """Return how many true columns are in one column of the result, alone, and the number of true columns."""
    positions = defaultdict(list)
    for source, header in zip(sources, headers, strict=True):
        for position, heading in enumerate(header):
            positions[source["columns"][heading]].append(position)
    found = {group[0] for group in positions.values() if group == [group[0]] * len(headers)}
    return len(found - {headers[0].index(KEY)}), len(headers[0]) - 1


def main() -> None:
    directory = Path(sys.argv[1])
    paths = sorted(directory.glob("shop*.csv"))
    logging.getLogger("beliefkit").setLevel(logging.ERROR)
    with TemporaryDirectory() as name:
        result = combine(paths, on=KEY, match=True, save_recipe=Path(name) / "recipe.toml")
        sources = tomllib.loads((Path(name) / "recipe.toml").read_text())["sources"]
    tables = list(map(read_rows, paths))
    headers = [table[0] for table in tables]
    claims = defaultdict(list)
    for row in (row for table in tables for row in table[1:]):
        for heading, value in zip(headers[0], row, strict=True):
            claims[row[headers[0].index(KEY)], heading] += [value.strip()] * bool(value.strip())
    rows = {str(row[KEY]): row for row in result.table}
    conflicts = {(row["entity"], row["key"]): row for row in result.conflicts}

    scores: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    forecasts: dict[bool, list[tuple[float, bool]]] = defaultdict(list)
    truth_header, *truth_rows = read_rows(directory / "truth.csv")
    for entity, *cells in truth_rows:
        for heading, expected in zip(map(TRUTH_HEADINGS.get, truth_header[1:]), cells, strict=True):
            if not expected.strip():
                continue
            values, column = claims[entity, heading], sources[0]["columns"][heading]
            is_disputed = not all(is_equal(values[0], value) for value in values)
            is_right = is_equal(rows.get(entity, {}).get(column), expected)
            scores["`combine`"].append((is_right, is_disputed))
            scores["A plain vote"].append((is_equal(run_vote(values), expected), is_disputed))
            scores["The best possible"].append((any(is_equal(v, expected) for v in values), is_disputed))
            if conflict := conflicts.get((entity, column)):
                forecasts[conflict["contested"]].append((conflict["probability"], is_right))

    found_count, column_count = count_found_columns(sources, headers)
    print(f"{found_count} of {column_count} columns found. The table has {len(result.table[0]) - 1}.\n")
    disputed_count = sum(is_disputed for _, is_disputed in scores["`combine`"])
    print(f"| Method | All {len(scores['`combine`']):,} cells | {disputed_count} disputed |\n|---|--:|--:|")
    for method, flags in scores.items():
        disputed = [is_right for is_right, is_disputed in flags if is_disputed]
        print(f"| {method} | {fmean(is_right for is_right, _ in flags):.1%} | {fmean(disputed):.1%} |")
    print("\n| Conflicts | Cells | Mean probability | Right |\n|---|--:|--:|--:|")
    for is_contested, pairs in sorted(forecasts.items()):
        probability, accuracy = map(fmean, zip(*pairs, strict=True))
        label = "Contested" if is_contested else "Not contested"
        print(f"| {label} | {len(pairs)} | {probability:.0%} | {accuracy:.0%} |")


if __name__ == "__main__":
    main()
