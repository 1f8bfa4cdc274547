"""Find the table in a JSON document that is one object: wrapped in it, or keyed by id."""

from collections.abc import Iterator, Mapping
from typing import Any

from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.tables.header import ExpectedColumns, normalize_heading
from beliefkit.tables.input_buffer import FORMAT_COLUMN
from beliefkit.tables.json_rows import read_records
from beliefkit.tables.nested_records import FieldPath, iter_leaves
from beliefkit.tables.table import Table

_Records = list[dict[str, Any]]
_MAX_DEPTH = 4
_SAMPLE_SIZE = 100


def read_json_object(
    name: str, document: dict[str, Any], expected: ExpectedColumns, sheet: str | None
) -> Table:
    """Read the records in `document`, or else `document` as one record. `sheet` is the path of an array."""
    records = [document] if FORMAT_COLUMN in document else _find_records(name, document, expected, sheet)
    return read_records(name, "item", lambda: enumerate(records, 1), expected)


def _find_records(
    name: str, document: dict[str, Any], expected: ExpectedColumns, sheet: str | None
) -> _Records:
    tables = {".".join(path): records for path, records in _iter_tables(document, expected)}
    if sheet is not None:
        if sheet not in tables:
            raise InvalidInput(
                f"{name} has no table {quote_value(sheet)}. Found: {quote_names(list(tables)) or 'none'}."
            )
        return tables[sheet]
    fitting = [path for path, records in tables.items() if not _list_missing_columns(records, expected)]
    if len(fitting) > 1:
        raise InvalidInput(
            Message(
                f"{name} has several tables: {quote_names(fitting)}. Choose one with ",
                Parameter("sheet", fitting[0]),
                ".",
            )
        )
    names = () if "" in tables else document
    is_record = expected.has_required_columns and not expected.build_header(1, names).missing
    # A record's own value may be a collection that happens to fit.
    if not tables or (is_record and (not fitting or not isinstance(_get_member(document, fitting[0]), list))):
        return [document]
    return tables[fitting[0]] if fitting else max(tables.values(), key=len)


def _get_member(document: Any, path: str) -> Any:
    return next((value for leaf, value in iter_leaves(document) if ".".join(leaf) == path), None)


def _iter_tables(
    value: Any, expected: ExpectedColumns, path: FieldPath = ()
) -> Iterator[tuple[FieldPath, _Records]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        yield path, value
    elif isinstance(value, dict) and len(path) < _MAX_DEPTH:
        if _is_keyed(value):
            yield path, _unkey_records(value, expected)
        else:
            for name, member in value.items():
                yield from _iter_tables(member, expected, (*path, name))


def _is_keyed(value: dict[str, Any]) -> bool:
    """Return whether the members are records, unlike the `data` and `meta` of a response."""
    members = list(value.values())
    if not (members and all(isinstance(member, dict) for member in members)):
        return False
    if len(members) > 1:
        return any(members[0].keys() & other.keys() for other in members[1:]) or not any(
            map(_has_records, members)
        )
    return not _has_records(members[0])


def _has_records(member: dict[str, Any]) -> bool:
    is_collection = bool(member) and all(isinstance(item, dict) for item in member.values())
    return is_collection or any(
        isinstance(item, list) and item and isinstance(item[0], dict) for item in member.values()
    )


def _unkey_records(value: dict[str, dict[str, Any]], expected: ExpectedColumns) -> _Records:
    """Put each key in the first required column that the records lack, or else in `id`."""
    records = list(value.values())
    if all(list(record) == list(map(str, range(len(records[0])))) for record in records):
        # By default, pandas writes an object for each column, keyed by row number.
        return [{column: cells[row] for column, cells in value.items()} for row in records[0]]
    names = {normalize_heading(name) for record in records for name in record}
    missing = [name for name in _list_missing_columns(records, expected) if not name.isdecimal()]
    heading = next(
        name for name in (*missing, "id", "key", "json_key", "") if normalize_heading(name) not in names
    )
    return [{heading: key} | record for key, record in value.items()]


def _list_missing_columns(records: _Records, expected: ExpectedColumns) -> list[str]:
    sample: list[Mapping[str, Any]] = list(records[:_SAMPLE_SIZE])
    names = {name: None for record in sample for name in record}
    names |= {
        name: None
        for record in sample
        for path, _ in iter_leaves(record)
        for name in (path[-1], ".".join(path))
    }
    return expected.build_header(1, names).missing
