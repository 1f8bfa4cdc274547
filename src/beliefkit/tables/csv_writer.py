"""Write CSV that is safe from formula injection and that the table reader reads back unchanged.

Text that could start a formula is escaped with a leading apostrophe. Apostrophes also preserve leading and
trailing whitespace, which the reader would trim. Text that already looks escaped is escaped again, so that
escaping is reversible. A signed number, such as -1,200 or -3.5%, is not a formula and is not escaped.
"""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

_UNSAFE_PREFIX = re.compile(
    r"'*+(?![+-](?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?\Z)[\s=+\-@＝＋－＠]"
)
_SPECIAL_CHARACTER = re.compile(r'[",\r\n]')
_SIGNED_NUMBER = re.compile(r"[+-][$€£¥]?[0-9]++(?:[.,'’ \u00a0\u202f][0-9]++)*+(?: ?[%€])?")


def write_csv(
    file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]], *, guard: bool = True
) -> None:
    """Write a table to `file`, which must be opened with `newline=""`. None and "" give blank cells."""
    writer, escape = csv.writer(file), escape_cell if guard else str
    writer.writerow(map(escape, header))
    writer.writerows([escape(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def write_sparse_csv(
    file: TextIO, header: Sequence[str], rows: Iterable[Mapping[int, str]], *, guard: bool = True
) -> None:
    """Like `write_csv`, for rows that map column indexes to text. A run of blank cells is one write."""
    write_csv(file, header, (), guard=guard)
    escape = escape_cell if guard else str
    for row in rows:
        parts, last_index = list[str](), 0
        for index in sorted(row):
            parts += "," * (index - last_index), _quote_field(escape(row[index]))
            last_index = index
        file.write("".join([*parts, "," * (len(header) - 1 - last_index), csv.excel.lineterminator]))


def _quote_field(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _SPECIAL_CHARACTER.search(text) else text


def unescape_cell(cell: str) -> str:
    """Reverse `escape_cell`. Also unescapes signed numbers, which version 0.1.0 exports escaped."""
    if not cell.startswith("'"):
        return cell
    if cell.endswith("'") and _has_trailing_space(cell):
        return cell[1:-1]
    return cell[1:] if _has_unsafe_prefix(cell) else cell


def escape_cell(text: str) -> str:
    if _has_trailing_space(text):
        return f"'{text}'"
    return f"'{text}" if _has_unsafe_prefix(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def _has_unsafe_prefix(text: str) -> bool:
    return _UNSAFE_PREFIX.match(text) is not None


def _has_trailing_space(text: str) -> bool:
    return text.rstrip("'")[-1:].isspace()
