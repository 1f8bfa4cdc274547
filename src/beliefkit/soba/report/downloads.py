"""Export a report's tables as CSV, and embed files as data URLs."""

import re
from base64 import b64encode
from io import StringIO
from typing import NamedTuple

from beliefkit.common.intervals import Estimate, get_widest_interval
from beliefkit.soba.core import formatting
from beliefkit.soba.core.suite_definition import Table
from beliefkit.tables.csv_writer import write_csv

_FILE_TYPES = {
    "CSV": ("csv", "text/csv"),
    "LaTeX": ("tex", "application/x-tex"),
    "SVG": ("svg", "image/svg+xml"),
}
_ESTIMATE_COLUMN_SUFFIXES = ("", " low", " high", " bound low", " bound high", " n", " unit")


class Download(NamedTuple):
    kind: str
    name: str
    url: str


def build_download(kind: str, title: str, text: str) -> Download:
    suffix, media_type = _FILE_TYPES[kind]
    name = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:80]
    data = b64encode(text.encode(errors="replace")).decode()
    return Download(kind, f"{name}.{suffix}", f"data:{media_type};base64,{data}")


def to_csv(table: Table, run_name: str | None) -> str:
    """Render `table` as CSV. Estimates are unrounded, with one column per component."""
    is_estimate_column = [
        any(isinstance(row[index], dict) for row in table.rows) for index in range(len(table.header))
    ]
    header = [
        name + suffix
        for name, is_estimate in zip(table.header, is_estimate_column, strict=True)
        for suffix in (_ESTIMATE_COLUMN_SUFFIXES if is_estimate else [""])
    ]
    rows = (
        [
            value
            for name, cell, is_estimate in zip(table.header, row, is_estimate_column, strict=True)
            for value in (_expand_estimate(cell, table.is_signed(row, name)) if is_estimate else [cell])
        ]
        for row in table.rows
    )
    file = StringIO()
    write_csv(
        file, [*header, *["Run"] * bool(run_name)], ([*row, *[run_name] * bool(run_name)] for row in rows)
    )
    return file.getvalue()


def _expand_estimate(cell: str | int | Estimate, signed: bool) -> list[object]:
    if not isinstance(cell, dict):
        return [cell, *[None] * (len(_ESTIMATE_COLUMN_SUFFIXES) - 1)]
    return [
        cell["value"],
        cell["low"],
        cell["high"],
        *(get_widest_interval(cell) or (None, None)),
        cell["n"],
        formatting.get_unit_label(cell, signed),
    ]
