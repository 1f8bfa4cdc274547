"""Validated options that specify how to read an imported file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from beliefkit.api.results import DEFAULT_CONFIDENCE
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.scalars import convert_scalar
from beliefkit.common.time_parser import DateOrder, parse_time
from beliefkit.memory.core import validation
from beliefkit.memory.core.validation import NewClaim
from beliefkit.tables import ExpectedColumns, Table, TableInput, read_table

CLAIM_FIELDS = NewClaim._fields[: NewClaim._fields.index("kind")]
ROW_FIELDS = ("source", "confidence", "observed_at", "valid_from")
"""Claim fields that a column of a wide table can set for its entire row."""
COLUMN_MAPPING_OPTIONS = frozenset({"map", "entity_column", "column", "only", "key", "rulings", "matches"})
"""The options that assign roles to columns."""
_NO_HEADER_HINT = Message(
    " If it has no header, add ", Parameter("header_rows", 0), ", and specify each column by its position."
)


@dataclass(frozen=True)
class ImportOptions:
    """Options for reading a table. Field names are stored with each import and hashed.

    `source`, `confidence`, `observed_at` and `key` are defaults for rows that lack them.
    """

    source: str | None = None
    confidence: float = DEFAULT_CONFIDENCE
    observed_at: int | None = None
    map: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    entity_column: str | None = None
    """Set for a wide table. If `key` is also set, every other column is a source."""
    missing: Sequence[str] = field(default_factory=list)
    date_order: DateOrder | None = None
    rulings: bool = False
    matches: bool = False
    column: Mapping[str, str] = field(default_factory=dict)
    """Maps each key or source of a wide table to its heading."""
    only: bool = False
    key: str | None = None
    encoding: str | None = None
    header_rows: int = 1
    quotes: bool = True
    locale: str | None = None

    def get_overrides(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        defaults = vars(ImportOptions())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def read_input(self, data: TableInput) -> Table:
        return read_table(
            data, self.build_expected_columns(), sheet=self.sheet, encoding=self.encoding, quotes=self.quotes
        )

    def get_value_indexes(self, table: Table) -> tuple[list[int], int | None]:
        """Return the indexes of the value columns, and the index of the key column or None."""
        if self.entity_column is None:
            key_index = table.columns.index("key") if "key" in table.columns else None
            return [table.columns.index("ruling" if self.rulings else "value")], key_index
        selected_indexes = (table.column_indexes[heading] for heading in self.column.values())
        field_indexes = {table.columns.index(name) for name in ("entity", *self.map)}
        return [
            index
            for index in dict.fromkeys(selected_indexes if self.only else range(len(table.columns)))
            if index not in field_indexes
        ], None

    def build_expected_columns(self) -> ExpectedColumns:
        rename, hint = dict(self.map), "Add what is missing, or correct the headings."
        if self.matches:
            expect = ["a", "b", "same"]
            hint = "Write yes or no in a column 'same', as in the sheet from: beliefkit match --format csv."
        elif self.rulings:
            expect = ["entity", "key", "ruling"]
        elif self.entity_column is not None:
            expect, rename = ["entity"], {"entity": self.entity_column} | rename
            hint = "Specify one of those headings, or a column's position, such as 1." + (
                _NO_HEADER_HINT if self.header_rows else ""
            )
        else:
            expect = ["entity", "value"] if self.key else ["entity", "key", "value"]
            hint = Message(
                "Specify a field's column with ",
                Parameter("map", {"FIELD": "COLUMN"}),
                ", or the key of every row with ",
                Parameter("key", "KEY"),
                ". If each column is a key, import it with ",
                Parameter("wide", True),
                " ",
                Parameter("entity_column", "COLUMN"),
                ". A sheet from match needs ",
                Parameter("matches", True),
                ".",
            ) + (_NO_HEADER_HINT if self.header_rows else "")
        pick = list(self.column.values())
        return ExpectedColumns(
            expect,
            rename,
            hint,
            pick=pick,
            only=self.only,
            header_rows=self.header_rows,
            flatten=self.entity_column is not None,
        )


def validate_import_options(
    now: int, *, wide: bool, confidence: float | None, **arguments: Any
) -> dict[str, Any]:
    """Validate and return the `ImportOptions` fields that the caller set.

    Raises:
        InvalidInput: If an option is invalid, or the options conflict.
    """
    if arguments["date_order"] not in (None, "dmy", "mdy"):
        raise InvalidInput(
            Message(
                Parameter("date_order"), f" must be dmy or mdy, not {quote_value(arguments['date_order'])}."
            )
        )
    observed_at, missing, column = (
        convert_scalar(arguments["observed_at"]),
        arguments["missing"],
        arguments["column"] or (),
    )
    if not isinstance(column, Mapping):
        column = {name: name for name in ([column] if isinstance(column, str) else column)}
    validated: dict[str, Any] = {
        "source": validation.check_optional_name("source", arguments["source"]),
        "key": validation.check_optional_name("key", arguments["key"]),
        "observed_at": validation.check_time(
            "observed_at", observed_at and parse_time(observed_at, arguments["date_order"]), now
        ),
        "map": {name: str(heading) for name, heading in dict(arguments["map"] or {}).items()},
        "column": {
            validation.check_name("column's key", key): str(heading) for key, heading in column.items()
        },
        "entity_column": None if arguments["entity_column"] is None else str(arguments["entity_column"]),
        "missing": [missing] if isinstance(missing, str) else list(missing),
        "header_rows": validation.check_count(
            "number of header rows", arguments["header_rows"], 2, minimum=0
        ),
    }
    options = ImportOptions(**arguments | validated)
    if wide and options.entity_column is None:
        raise InvalidInput(
            Message(
                "A wide table needs all of ",
                Parameter("wide", True),
                ", ",
                Parameter("entity_column", "COLUMN"),
                " and ",
                Parameter("source", "NAME"),
                ".",
            )
        )
    (_check_long_options if options.entity_column is None else _check_wide_options)(options)
    return options.get_overrides() | (
        {} if confidence is None else {"confidence": validation.check_confidence(confidence)}
    )


def _check_long_options(options: ImportOptions) -> None:
    if options.column or options.only:
        raise InvalidInput(
            Message(
                Parameter("column"),
                " and ",
                Parameter("only", True),
                " choose among the columns of a wide table, so they need ",
                Parameter("wide", True),
                " and ",
                Parameter("entity_column", "COLUMN"),
                ". For a table with one row per claim, use ",
                Parameter("map"),
                ".",
            )
        )
    if options.matches and options.rulings:
        raise InvalidInput(
            Message(
                "A match sheet contains no claims, so ",
                Parameter("matches", True),
                " cannot be combined with ",
                Parameter("wide", True),
                " or ",
                Parameter("rulings", True),
                ".",
            )
        )
    if options.matches or options.rulings:
        if options.key:
            raise InvalidInput(
                Message(
                    "A review sheet or match sheet contains its own keys, so it does not accept ",
                    Parameter("key"),
                    ".",
                )
            )
    elif unknown_fields := options.map.keys() - set(CLAIM_FIELDS):
        raise InvalidInput(
            Message(
                Parameter("map"),
                f" names {quote_value(min(unknown_fields))}, which is not a field of a claim. Write "
                f"FIELD=COLUMN, where FIELD is one of: {', '.join(CLAIM_FIELDS)}.",
            )
        )


def _check_wide_options(options: ImportOptions) -> None:
    if options.rulings or options.matches:
        raise InvalidInput(
            Message(
                "A review sheet or match sheet is not wide, so ",
                Parameter("wide", True),
                " cannot be combined with ",
                Parameter("rulings", True),
                " or ",
                Parameter("matches", True),
                ".",
            )
        )
    if unknown_fields := options.map.keys() - set(ROW_FIELDS):
        raise InvalidInput(
            Message(
                "A wide table does not accept ",
                Parameter("map"),
                f" for {quote_value(min(unknown_fields))}, only for {', '.join(ROW_FIELDS)}. To map a "
                "column to another key, use ",
                Parameter("column", {"KEY": "HEADING"}),
                ".",
            )
        )
    if bool(options.key) == bool(options.source or "source" in options.map):
        raise InvalidInput(
            Message(
                "A wide table needs either ",
                Parameter("source", "NAME"),
                "; or ",
                Parameter("map", {"source": "COLUMN"}),
                ", if a column names each row's source; or ",
                Parameter("key", "KEY"),
                ", if each column is a source.",
            )
        )
    if options.only and not options.column:
        raise InvalidInput(
            Message(
                Parameter("only", True),
                " keeps the columns that ",
                Parameter("column"),
                " names, so it needs at least one.",
            )
        )
