"""Render a report's table as LaTeX that needs no packages, and fits the page of a plain `article`."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from math import ceil

from beliefkit.common.formatting import format_count
from beliefkit.common.intervals import Estimate, is_significant
from beliefkit.soba.core import formatting
from beliefkit.soba.core.suite_definition import Table

_MAX_VALUE_COLUMNS = 4
_VALUE_COLUMN_WIDTH = 0.19
"""A fraction of the line width. The label column takes the rest."""
_MAX_LINES_PER_FLOAT = 42
_MAX_ESTIMATE_LINES = 6
_LABEL_CHARACTERS_PER_LINE = 14
_MAX_CAPTION_NAME_LENGTH = 200
_LONG_WORD = re.compile(r"\S{15,}")

_GREEK_LETTERS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau "
    "upsilon phi chi psi omega"
)
_MATH_SYMBOLS = {
    **{chr(ord("α") + index): name for index, name in enumerate(_GREEK_LETTERS.split()) if name != "-"},
    "Δ": "Delta",
    "Σ": "Sigma",
    "Ω": "Omega",
    "≥": "geq",
    "≤": "leq",
    "≠": "neq",
    "≈": "approx",
    "×": "times",
    "±": "pm",
    "·": "cdot",
    "→": "rightarrow",
}
_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # LaTeX would parse either as part of a preceding line break command.
    "[": "{[}",
    "*": "{*}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "“": "``",
    "”": "''",
    "‘": "`",
    "’": "'",
    "–": "--",
    "—": "---",
    "−": "$-$",
    "…": r"\ldots{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    **{character: rf"$\{name}$" for character, name in _MATH_SYMBOLS.items()},
}
_ACCENT_COMMANDS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True)
)


def to_latex(table: Table, run_name: str | None) -> str:
    """Render `table` as one float, or as several if it is too wide or too tall for a page."""
    title = table.title + (f": {run_name[:_MAX_CAPTION_NAME_LENGTH]}" if run_name else "")
    caption = f"{title}. {table.caption} Brackets hold 95% intervals."
    value_columns = range(1, len(table.header))
    floats: list[str] = []
    for start in range(0, len(value_columns), _MAX_VALUE_COLUMNS):
        for rows in _split_rows(table.rows):
            columns = value_columns[start : start + _MAX_VALUE_COLUMNS]
            floats.append(_render_float(table, f"{title}, continued." if floats else caption, columns, rows))
    return "\n".join(floats)


def _split_rows(
    rows: Sequence[Sequence[str | int | Estimate]],
) -> Iterator[list[Sequence[str | int | Estimate]]]:
    group: list[Sequence[str | int | Estimate]] = []
    line_count = 0
    for row in rows:
        has_extra_lines = any(isinstance(cell, dict) and (cell.get("lost") or "unit" in cell) for cell in row)
        row_lines = max(
            ceil(len(_escape_text(str(row[0]), allow_breaks=False)) / _LABEL_CHARACTERS_PER_LINE),
            _MAX_ESTIMATE_LINES if has_extra_lines else _MAX_ESTIMATE_LINES // 2,
        )
        if group and line_count + row_lines > _MAX_LINES_PER_FLOAT:
            yield group
            group, line_count = [], 0
        group.append(row)
        line_count += row_lines
    yield group


def _render_float(
    table: Table, caption: str, columns: range, rows: Sequence[Sequence[str | int | Estimate]]
) -> str:
    widths = [1 - _VALUE_COLUMN_WIDTH * len(columns), *[_VALUE_COLUMN_WIDTH] * len(columns)]
    column_specs = "".join(rf"p{{\dimexpr{width:.2f}\linewidth-2\tabcolsep}}" for width in widths)

    def render_row(label: object, cells: Sequence[str]) -> str:
        # TeX does not hyphenate a paragraph's first word unless glue precedes it.
        values = (rf"\raggedleft\hspace{{0pt}}{cell}" for cell in cells)
        label_cell = rf"\raggedright\hspace{{0pt}}{_escape_text(str(label))}"
        return " & ".join([label_cell, *values]) + r" \tabularnewline"

    return "\n".join(
        [
            r"\begin{table}[htbp]",
            rf"\caption[]{{\raggedright {_escape_text(caption)}}}",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{tabular}}{{{column_specs}}}",
            r"\hline",
            render_row(table.header[0], [_escape_text(table.header[index]) for index in columns]),
            r"\hline",
            *(render_row(row[0], [_render_cell(table, row, index) for index in columns]) for row in rows),
            *(r"\hline", r"\end{tabular}", r"\end{table}", ""),
        ]
    )


def _render_cell(table: Table, row: Sequence[str | int | Estimate], index: int) -> str:
    cell, heading = row[index], table.header[index]
    if not isinstance(cell, dict):
        return _escape_text(str(cell))
    signed = table.is_signed(row, heading)
    value = formatting.format_point_estimate(cell, signed)
    if cell["value"] is not None:
        value = rf"{{\boldmath${value}$}}" if signed and is_significant(cell) else f"${value}$"
        value = f"{value} {_escape_text(cell.get('unit', ''))}".rstrip()
    lines = [value]
    for label, limits in (
        ("", formatting.format_interval(cell, signed)),
        ("bounds ", formatting.format_bounds(cell, signed)),
    ):
        if limits:
            lines.append(f"{label}${limits.replace(', ', ',$ $')}$")
    if heading in table.nouns:
        lines.append(_escape_text(format_count(cell["n"], table.nouns[heading])))
    return r" \par ".join(lines)


def _escape_text(text: str, *, allow_breaks: bool = True) -> str:
    """Escape `text`. A word that may be wider than a column can break between any two characters."""
    printable_text = "".join(character if character.isprintable() else " " for character in text)
    words = []
    for word in unicodedata.normalize("NFC", printable_text).split():
        can_break = allow_breaks and (not word.isascii() or _LONG_WORD.match(word))
        words.append((r"\penalty500{}" if can_break else "").join(map(_escape_character, word)))
    return " ".join(words)


def _escape_character(character: str) -> str:
    """Return LaTeX for `character`, or its code point if pdfLaTeX's default fonts cannot typeset it."""
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    match list(unicodedata.normalize("NFD", character)):
        case [letter, accent] if letter.isascii() and letter.isalpha() and accent in _ACCENT_COMMANDS:
            return f"\\{_ACCENT_COMMANDS[accent]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}]"
