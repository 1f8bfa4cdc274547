"""Requests that import and export tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import IO, Any, Literal, TextIO

from beliefkit.api.requests.base import FilePath, Request, TimeInput
from beliefkit.api.results import Import, ImportResult, Undone
from beliefkit.common.api_constants import Format
from beliefkit.common.time_parser import DateOrder
from beliefkit.models.protocol import Model


class ImportClaimsRequest(Request[ImportResult]):
    """Import all the claims of a table, or none, and then reconcile.

    A table has one row per claim, or with `wide` one row per entity. If only `source` is passed, the table
    is read with the options of that source's previous import.

    Args:
        path: A CSV, TSV, Excel or JSON file, as a path or an open file; a DataFrame; or a list of dicts.
        source: The source of the rows that name none.
        confidence: The confidence of the rows that give none. Defaults to 80.
        observed_at: The observation time of the rows that give none.
        map: The column of each claim field, such as {"entity": "Company"}. In a URL, repeat FIELD=COLUMN.
        sheet: The workbook sheet to read.
        wide: The table has one row per entity and one column per key.
        entity_column: With `wide`, the heading or 1-based position of the column of entities.
        missing: Cell values that claim nothing, such as "N/A".
        date_order: Whether 03/04/2025 has the day first ("dmy") or the month ("mdy").
        dry_run: Validate the table, and change nothing.
        again: Import a table that was already imported with the same options. By default it is skipped.
        rulings: The table is a completed review sheet, from `review`.
        copies: Detect sources that copy each other. False treats all sources as independent.
        matches: The table is a completed sheet of name matches, from `match`.
        locale: The table's number format. With "de", 1.200,50 is stored as 1200.50.
        column: With `wide`, the column of each key, such as {"city": "Town"}. In a URL, repeat KEY=HEADING.
        only: Ignore the columns that `column` does not name.
        key: The key of the rows that name none. With `wide`, each column is then a source.
        encoding: The text encoding, such as "cp1250". Detected by default.
        header_rows: The number of header rows: 0, 1 or 2.
        quotes: False reads double quotes as ordinary text.
        replace: The table is all that its source now claims, so withdraw the source's other claims.
        allow_older: With `replace`, accept a table that is dated before the one that it replaces.
        allow_shrink: With `replace`, accept a table that lacks over half of its source's rows.
        format: The memory product that saved the file. Each user in it gets a namespace.
        model: With `format`, a model that extracts claims from the saved sentences. Without it they become
            notes. A server rejects this argument.

    Returns:
        The numbers of claims added, skipped and withdrawn, any warnings, and the number to pass to `undo`.

    Raises:
        InvalidInput: The table cannot be read, a row is invalid, the options cannot be combined, or
            `replace` refuses the table as older or cut off.
        ModelError: `model` failed.
    """

    path: FilePath | IO[Any] | Iterable[Mapping[str, Any]] | Any
    _: KW_ONLY
    source: str | None = None
    confidence: float | None = None
    observed_at: TimeInput | None = None
    map: Mapping[str, str] | None = None
    sheet: str | None = None
    wide: bool = False
    entity_column: str | int | None = None
    missing: str | Sequence[str] = ()
    date_order: DateOrder | None = None
    dry_run: bool = False
    again: bool = False
    rulings: bool = False
    copies: bool = True
    matches: bool = False
    locale: str | None = None
    column: Mapping[str, str | int] | Sequence[str] | None = None
    only: bool = False
    key: str | None = None
    encoding: str | None = None
    header_rows: int = 1
    quotes: bool = True
    replace: bool = False
    allow_older: bool = False
    allow_shrink: bool = False
    format: Literal["mem0", "mcp-memory"] | None = None
    model: str | Model | Callable[..., Any] | None = None


class ImportsRequest(Request[list[Import]]):
    """List the namespace's imports.

    Returns:
        The imports, oldest first, including those that were undone.

    Raises:
        StorageError: The database or server cannot be read.
    """


class UndoRequest(Request[Undone]):
    """Undo an import: retract its claims, and restore the claims that it withdrew.

    Args:
        number: The import's number, from `imports`. Defaults to the latest import.
        dry_run: Report the beliefs that would change, and change nothing.

    Returns:
        The numbers of claims retracted and restored, and the beliefs that changed.

    Raises:
        NotFound: There is no such import.
        InvalidInput: `number` is not a positive integer.
    """

    number: int | None = None
    _: KW_ONLY
    dry_run: bool = False


class ExportRequest(Request[str | None]):
    """Export the current beliefs, or all claims and settings.

    Args:
        to: The path or text file to write. Omit it to get the export as a string.
        claims: Export all claims, verdicts and settings, in a form that `import_claims` restores.
        wide: Write one row per entity and one column per key.
        format: The file format. Defaults to the suffix of `to`, or else "jsonl".
        marks: With `wide`, add a column that lists each row's contested keys.
        guard: Escape CSV cells that a spreadsheet would run as formulas.
        as_of: Export what was true at this time, according to everything that is known now.

    Returns:
        The exported text if `to` is None, and otherwise None.

    Raises:
        InvalidInput: The options cannot be combined, or the format is "xlsx" and `to` is not a path.
    """

    to: FilePath | TextIO | None = None
    _: KW_ONLY
    claims: bool = False
    wide: bool = False
    format: Format | None = None
    marks: bool = False
    guard: bool = True
    as_of: TimeInput | None = None
