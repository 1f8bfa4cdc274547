"""Write the review sheet: the beliefs that await a ruling, with an empty `ruling` column."""

from collections.abc import Iterable
from typing import TextIO

from beliefkit.api.results import QueuedBelief
from beliefkit.common.api_constants import Format
from beliefkit.memory.core.dependency_text import format_conflicts, format_premise
from beliefkit.memory.core.dissent import describe_member_sources, format_dissent
from beliefkit.memory.core.values import format_value
from beliefkit.memory.exporters.json_writer import write_json
from beliefkit.memory.exporters.typed_columns import write_parquet_rows
from beliefkit.tables.csv_writer import escape_cell, unescape_cell, write_csv
from beliefkit.tables.workbook_writer import TEXT_FORMAT, Cell, Sheet, write_workbook

_COLUMNS = (
    *("entity", "key", "value", "support", "strongest_source", "alternatives"),
    *("probability", "violations", "premises", "evidence_version", "ruling"),
)
_MAX_PREMISES = 10
_INSTRUCTIONS = (
    "Type the right value where you know it, and leave the other rows empty. Then save this workbook, and "
    "read it with: beliefkit import FILE --rulings"
)


def write_review_sheet(file: TextIO, beliefs: Iterable[QueuedBelief], format: Format = "csv") -> None:
    rows: Iterable[list[str | float | None]] = (
        [
            *(
                belief.entity,
                belief.key,
                None if belief.value is None else format_value(belief.value),
                belief.support,
                ", ".join(describe_member_sources(belief)) or belief.source,
                format_dissent(belief),
            ),
            belief.probability,
            format_conflicts(belief),
            " ".join(map(format_premise, belief.premises[:_MAX_PREMISES])),
            *(belief.evidence_version, None),
        ]
        for belief in beliefs
    )
    if format == "csv":
        write_csv(file, _COLUMNS, rows)
    elif format == "parquet":
        write_parquet_rows(file.buffer, _COLUMNS, rows)
    elif format == "xlsx":
        cells = (list(map(_build_cell, row)) for row in rows)
        write_workbook(
            file.buffer, [Sheet("Review", [*_COLUMNS[:-1], Cell("ruling", note=_INSTRUCTIONS)], cells)]
        )
    else:
        write_json(file, (dict(zip(_COLUMNS, row, strict=True)) for row in rows), as_array=format == "json")


def _build_cell(value: str | float | None) -> Cell:
    """Build a cell. The text format stops a spreadsheet from converting a ruling such as 004 or 1/2."""
    if isinstance(value, str):
        # Escape a name that looks escaped, or importing the sheet would remove its apostrophe.
        return Cell(value if unescape_cell(value) == value else escape_cell(value), TEXT_FORMAT)
    return Cell(None, TEXT_FORMAT, shaded=True) if value is None else Cell(value, "0%")
