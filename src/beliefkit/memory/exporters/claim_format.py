"""The `export --claims` format: one row per claim, ruling and setting. See docs/export.md."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from beliefkit.api.results import Claim, Verdict
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.strict_json import parse_json
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.enums import CLAIM_KINDS, CLAIM_ROLES, NAME_KINDS, PAST, STANDING
from beliefkit.memory.core.premises import RecordedPremise
from beliefkit.memory.core.probability import with_probabilities
from beliefkit.memory.core.timestamps import to_micros
from beliefkit.memory.core.validation import check_count, check_name, check_optional_name, check_value
from beliefkit.memory.core.values import encode_json
from beliefkit.tables import Table
from beliefkit.tables.input_buffer import FORMAT_COLUMN

FORMAT_VERSION, UNCOUNTED_FORMAT_VERSION = 2, 1
PREMISE_FORMAT_VERSION = 3
"""The format of a row with premises. An earlier reader must reject it, and not import it as unconditional."""
_COUNTED_VERSIONS = (str(FORMAT_VERSION), str(PREMISE_FORMAT_VERSION))
COUNT_COLUMN = "beliefkit_rows"
"""The last row stores the row count here, so that truncation is detected. Format 1 lacks it."""
_FIELDS = (
    *Claim.model_fields,
    "kind",
    "status",
    "recorded_at",
    "verdicts",
    "made_under",
    "batch",
    "premises",
)
COLUMNS = (*_FIELDS, FORMAT_COLUMN, "value_type", COUNT_COLUMN)
EMPTY_KIND = "empty"
"""The `kind` of the single row in the export of an empty namespace."""
_MAX_ROW_COUNT = 10**15
SETTING_KINDS = (
    "config",
    "schema",
    "trust",
    "copies",
    "owner",
    "merge",
    "refusal",
    "link",
    "agent",
    "constraint",
)


class Setting(NamedTuple):
    """A setting as read from a file. It is validated only when it is applied."""

    kind: Any
    entity: Any
    key: Any
    value: Any
    source: Any
    metadata: Any = None
    recorded_at: Any = None


def build_setting_row(setting: Setting) -> dict[str, Any]:
    return dict.fromkeys(_FIELDS) | setting._asdict()


def add_format_and_count(rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Add the format version to every row, and the row count to the last row."""
    row, row_count = next(rows, None) or dict.fromkeys(_FIELDS) | {"kind": EMPTY_KIND}, 1
    for next_row in rows:
        yield row | {FORMAT_COLUMN: _get_row_version(row)}
        row, row_count = next_row, row_count + 1
    yield row | {FORMAT_COLUMN: _get_row_version(row), COUNT_COLUMN: row_count}


def _get_row_version(row: Mapping[str, Any]) -> int:
    return PREMISE_FORMAT_VERSION if row["premises"] else FORMAT_VERSION


def iter_verified_rows(table: Table) -> Iterator[tuple[int, list[Any]]]:
    """Yield the rows of one export or several concatenated exports.

    Raises:
        InvalidInput: After the last row, if the export is truncated.
    """
    format_index, count_index, kind_index = (
        table.columns.index(name) if name in table.columns else None
        for name in (FORMAT_COLUMN, COUNT_COLUMN, "kind")
    )
    actual_count = declared_count = 0
    for row_number, cells in table:
        actual_count += format_index is not None and str(cells[format_index]) in _COUNTED_VERSIONS
        if count_index is not None and (count := cells[count_index]) is not None:
            declared_count += (
                _parse_count(f"{COUNT_COLUMN} in {table.format_location(row_number)}", count, _MAX_ROW_COUNT)
                or 0
            )
        if kind_index is None or cells[kind_index] != EMPTY_KIND:
            yield row_number, cells
    if declared_count < actual_count or (count_index is not None and not declared_count):
        raise InvalidInput(
            f"{table.name} is truncated: it has {actual_count:,} rows, and no last row with that count. "
            f"Nothing was imported. Export again or, if you chose these rows, set {COUNT_COLUMN} to "
            f"{actual_count} in the last."
        )
    if declared_count > actual_count:
        table.warnings.append(
            f"{table.name} has {actual_count:,} of the {declared_count:,} rows that were exported. Unless "
            "you meant to leave the others out, undo this import and export again."
        )


def check_format_version(cell: object) -> None:
    if str(cell) not in (str(UNCOUNTED_FORMAT_VERSION), *_COUNTED_VERSIONS, "None"):
        raise InvalidInput(
            f"This export has format {quote_value(cell)}, and this version of beliefkit reads "
            f"formats up to {PREMISE_FORMAT_VERSION}. Upgrade beliefkit."
        )


def read_setting(row: Mapping[str, Any]) -> Setting | None:
    """Parse `row` as a setting, or return None if it is a claim."""
    check_format_version(row[FORMAT_COLUMN])
    return Setting(*map(row.get, Setting._fields)) if row.get("kind") in SETTING_KINDS else None


def _parse_role(cell: Any) -> int:
    # Standing is recomputed, since the file may be imported alongside other claims.
    role = _parse_enum_code("status", cell, CLAIM_ROLES)
    return STANDING if role == PAST else role


def _parse_verdicts(cell: Any) -> list[Verdict]:
    try:
        return list(map(_parse_verdict, parse_json(cell) if cell and isinstance(cell, str) else cell or ()))
    except (ValidationError, InvalidInput, TypeError) as error:
        raise InvalidInput(
            "Its verdicts are damaged. Export again, or delete the 'verdicts' field."
        ) from error


def _parse_count(field: str, cell: Any, max_value: int) -> int | None:
    # pandas converts an integer column with missing values to floats.
    digits = str(cell).removesuffix(".0")
    number = int(digits) if digits.isdecimal() and len(digits) < 20 else cell
    return None if number is None else check_count(field, number, max_value)


def _parse_premises(cell: Any) -> str | None:
    entries = parse_json(cell) if isinstance(cell, str) else cell
    if entries in (None, []):
        return None
    if not (
        isinstance(entries, list)
        and len(entries) <= limits.PREMISES
        and all(isinstance(entry, list) and len(entry) == len(RecordedPremise._fields) for entry in entries)
    ):
        raise InvalidInput("Its premises must each be a list of an entity, a key and a value. Export again.")
    return check_value(
        [[check_optional_name("entity", e), check_optional_name("key", k), value] for e, k, value in entries],
        "premises",
    )


def _parse_made_under(cell: Any) -> str | None:
    names = parse_json(cell) if isinstance(cell, str) else cell
    if names is None:
        return None
    if not isinstance(names, list) or len(names) != 2:
        raise InvalidInput("Its made_under must be a list of an entity and a key. Export again, or empty it.")
    return encode_json([check_name(kind, name) for kind, name in zip(NAME_KINDS, names, strict=True)])


def _parse_verdict(document: Mapping[str, Any]) -> Verdict:
    document = {**document, "id": 0}
    belief = document.get("belief")
    if belief is None or "probability" in belief:
        return Verdict.model_validate(document)
    # Format 1 has no probabilities. Validate it with placeholders, then compute them from the weights.
    placeholder = {"probability": 0}
    belief = {**belief, **placeholder}
    belief["alternatives"] = [
        {**alternative, **placeholder} for alternative in belief.get("alternatives", ())
    ]
    verdict = Verdict.model_validate(document | {"belief": belief})
    fields = verdict.model_dump(exclude={"belief": {"probability"}})
    return Verdict.model_validate(
        fields | {"belief": with_probabilities(fields["belief"], fields["weights"])}
    )


def _parse_enum_code(column: str, cell: Any, names: tuple[str, ...]) -> int:
    if cell is not None and cell not in names:
        raise InvalidInput(f"The {column} {quote_value(cell)} is not one of: {', '.join(names)}.")
    return names.index(cell or names[0])


HISTORY_PARSERS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "status": ("role", _parse_role),
    "verdicts": ("verdicts", _parse_verdicts),
    "kind": ("kind", lambda cell: _parse_enum_code("kind", cell, CLAIM_KINDS)),
    "recorded_at": ("recorded_at", lambda cell: to_micros(parse_time(cell)) if cell else None),
    "made_under": ("made_under", _parse_made_under),
    "premises": ("premises", _parse_premises),
    "batch": ("batch", lambda cell: _parse_count("batch", cell, 10**9)),
}
"""For each column that only an export has: its field of `NewClaim`, and the parser of a cell."""
