"""Read the .xlsx formatting that calamine omits: leading zeros, percent signs and hidden cells."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from decimal import Decimal
from xml.etree.ElementTree import fromstring, iterparse

from beliefkit.tables.table import NumericText

_STYLES_PATH, _WORKBOOK_PATH, _RELATIONSHIPS_PATH = (
    "xl/styles.xml",
    "xl/workbook.xml",
    "xl/_rels/workbook.xml.rels",
)
_BUILTIN_FORMATS = {"9": "0%", "10": "0.00%"}
_PERCENT = re.compile(r"[0#,.]+ ?%")
_MASK_PART = re.compile(r'"[^"]*"|\\.|[-0 ()+]')
_CONDITION = re.compile(r"\[<=(\d+)\]([^;]*);([^;]*)")
_TRUE_VALUES = ("1", "true")


@dataclass
class CellFormats:
    rows: dict[int, list[tuple[int, str]]] = field(default_factory=dict)
    """Maps a row number to `(column, format code)` for the cells whose format affects their value."""
    uncomputed_cells: list[str] = field(default_factory=list)
    """References of the cells whose formula was saved without a result."""
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)

    def apply_to_row(self, row_number: int, cells: list[str]) -> list[str]:
        for column, code in self.rows.get(row_number, ()):
            if column < len(cells) and (text := cells[column]):
                if _PERCENT.fullmatch(code):
                    cells[column] = NumericText(f"{(Decimal(text) * 100).normalize():f}%")
                elif text.isdigit():
                    cells[column] = NumericText(_apply_mask(text, code))
        return cells


def _parse_mask(code: str) -> list[str] | None:
    """Split an identifier format such as 000-00-0000 or "ID-"0000 into parts. None for other formats."""
    parts = _MASK_PART.findall(code)
    return parts if "".join(parts) == code and parts.count("0") > 1 else None


def _apply_mask(digits: str, code: str) -> str:
    if condition := _CONDITION.fullmatch(code):
        code = condition[2] if int(digits) <= int(condition[1]) else condition[3]
    parts = _parse_mask(code) or ["0"]
    digits = digits.zfill(parts.count("0"))
    extra_digit_count = len(digits) - parts.count("0")
    replacements = iter([digits[: extra_digit_count + 1], *digits[extra_digit_count + 1 :]])
    return "".join(
        next(replacements) if part == "0" else part.strip('"').removeprefix("\\") for part in parts
    ).strip()


def _get_significant_format(code: str) -> str | None:
    """Return the part of `code` that affects the value, or None for rounding, currency and the like."""
    if (condition := _CONDITION.fullmatch(code)) and _parse_mask(condition[2]) and _parse_mask(condition[3]):
        return code
    positive_format = code.partition(";")[0].replace("\\ ", " ")
    return positive_format if _PERCENT.fullmatch(positive_format) or _parse_mask(positive_format) else None


def parse_column_letters(letters: str) -> int:
    """Convert column letters to a 1-based number: A is 1, and AA is 27."""
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))


def read_formats(content: bytes, sheet: str) -> CellFormats:
    formats = CellFormats()
    if not content.startswith(b"PK"):
        return formats
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not {_STYLES_PATH, _WORKBOOK_PATH, _RELATIONSHIPS_PATH} <= set(archive.namelist()):
            return formats
        codes = _read_format_codes(archive.read(_STYLES_PATH))
        with archive.open(_find_sheet_path(archive, sheet)) as xml:
            for _, row in iterparse(xml):
                if row.tag.endswith("}col") and row.get("hidden") in _TRUE_VALUES:
                    formats.hidden_columns.append(range(int(row.get("min", 1)) - 1, int(row.get("max", 0))))
                if not row.tag.endswith("}row"):
                    continue
                if row.get("hidden") in _TRUE_VALUES and any(map(len, row)):
                    formats.hidden_rows.append(int(row.get("r", 0)))
                for cell in row:
                    reference = cell.get("r", "")
                    if not reference or cell.get("t", "n") != "n":
                        continue
                    if len(cell) and cell[0].tag.endswith("}f") and not cell.findtext("{*}v"):
                        formats.uncomputed_cells.append(reference)
                    elif code := codes.get(cell.get("s", "0")):
                        letters = reference.rstrip("0123456789")
                        row_formats = formats.rows.setdefault(int(reference[len(letters) :]), [])
                        row_formats.append((parse_column_letters(letters) - 1, code))
                row.clear()
    return formats


def _read_format_codes(xml: bytes) -> dict[str, str]:
    """Return the format codes that affect values, keyed by style index."""
    styles = fromstring(xml)
    custom_formats = {
        element.get("numFmtId", ""): element.get("formatCode", "")
        for element in styles.iterfind("{*}numFmts/*")
    }
    all_formats = _BUILTIN_FORMATS | custom_formats
    codes = (all_formats.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*"))
    return {str(style): code for style, code in enumerate(map(_get_significant_format, codes)) if code}


def _find_sheet_path(archive: zipfile.ZipFile, sheet: str) -> str:
    sheets = fromstring(archive.read(_WORKBOOK_PATH)).iterfind("{*}sheets/*")
    attributes = next(element.attrib for element in sheets if element.get("name") == sheet)
    relationship_id = next(value for name, value in attributes.items() if name.endswith("}id"))
    target = next(
        element.attrib["Target"]
        for element in fromstring(archive.read(_RELATIONSHIPS_PATH))
        if element.get("Id") == relationship_id
    )
    return target[1:] if target.startswith("/") else f"xl/{target}"
