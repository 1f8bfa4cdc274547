"""Tell a table's totals rows from entities with the same name, such as the company Total."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from math import isclose
from typing import Any

from beliefkit.memory.core.comparators.numbers import parse_value_amount

TOTAL_ROW_PATTERN = re.compile(
    r"((grand |sub-?)?totale?s?|sum(me)?|gesamt|totaal|average|合计|合計):?", re.IGNORECASE
)
_POSSIBLE_NAMES = ("total", "sum")
_ROUNDING_TOLERANCE = 0.001

CodedColumn = tuple[Any, Sequence[Any]]
"""An integer array with each row's index into the cells, and the cells."""


def find_totals_labels(
    labels: CodedColumn, columns: Iterable[CodedColumn], *, is_partial: bool = False
) -> list[str]:
    """Return the `labels` of totals rows.

    A label that may also be a name needs evidence: it is repeated, or one of its row's numbers is the sum
    of the other rows. If the columns are only a part of the table, that number is at least their sum.
    """
    label_codes, cells = labels
    # Comparing the last character first rejects most ids at a fraction of the pattern's cost.
    label_by_code = {
        code: cell
        for code, cell in enumerate(cells)
        if type(cell) is str and cell[-1:] > "9" and TOTAL_ROW_PATTERN.fullmatch(cell)
    }
    rows_by_code = {code: (label_codes == code).nonzero()[0].tolist() for code in label_by_code}
    totals_rows, columns = [row for rows in rows_by_code.values() for row in rows], list(columns)
    return [
        label_by_code[code]
        for code, rows in rows_by_code.items()
        if rows
        and (
            len(rows) > 1
            or label_by_code[code].lower() not in _POSSIBLE_NAMES
            or any(_is_sum(column, rows[0], totals_rows, is_partial) for column in columns)
        )
    ]


def _is_sum(column: CodedColumn, row: int, totals_rows: Sequence[int], is_partial: bool) -> bool:
    codes, cells = column
    if not (total := parse_value_amount(cells[codes[row]])):
        return False
    counts = Counter(codes.tolist()) - Counter(codes[totals_rows].tolist())
    terms = [
        float(amount.number) * count
        for code, count in counts.items()
        if (amount := parse_value_amount(cells[code]))
    ]
    is_sum = isclose(float(total.number), sum(terms), rel_tol=_ROUNDING_TOLERANCE)
    return bool(terms) and (is_sum or (is_partial and float(total.number) > sum(terms) > 0))
