"""Read tables from JSON Lines or from a JSON array of objects."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, get_message
from beliefkit.common.strict_json import parse_json
from beliefkit.tables.header import (
    ExpectedColumns,
    build_empty_error,
    build_too_wide_error,
    check_cell_density,
    normalize_heading,
)
from beliefkit.tables.nested_records import FieldPath, iter_leaves, name_nested_columns
from beliefkit.tables.table import Row, Table

_Records = Iterable[tuple[int, Any]]


def read_json_lines(name: str, open_lines: Callable[[], Iterable[str]], expected: ExpectedColumns) -> Table:
    """Read JSON Lines in two passes, the first for the columns, keeping one row in memory at a time."""

    def iter_records() -> _Records:
        for number, line in enumerate(open_lines(), 1):
            if line := line.lstrip("\ufeff").rstrip():
                try:
                    yield number, parse_json(line)
                except InvalidInput as error:
                    raise InvalidInput(
                        Message(
                            f"{name}, line {number}: ",
                            get_message(error),
                            " JSON Lines has one whole object on each line.",
                        )
                    ) from error

    return read_records(name, "line", iter_records, expected)


def read_json_array(name: str, text: str, expected: ExpectedColumns) -> Table:
    try:
        items = parse_json(text)
    except InvalidInput as error:
        raise InvalidInput(Message(f"{name}: ", get_message(error))) from error
    return read_records(name, "item", lambda: enumerate(items, 1), expected)


def _flatten_records(name: str, open_records: Callable[[], _Records]) -> Callable[[], _Records]:
    def is_nested(record: Any) -> bool:
        return isinstance(record, Mapping) and dict in map(type, record.values())

    if not any(is_nested(record) for _, record in open_records()):
        return open_records
    paths: dict[FieldPath, bool] = {}
    for number, record in open_records():
        for path, value in iter_leaves(record) if isinstance(record, Mapping) else ():
            paths[path] = paths.get(path, False) or value is not None
        if len(paths) > limits.COLUMNS:
            raise build_too_wide_error(f"{name}, record {number}")
    # An object that is null in some records is not a column of its own.
    parents = {path[:length] for path in paths for length in range(1, len(path))}
    names = name_nested_columns(
        name, [path for path, is_filled in paths.items() if is_filled or path not in parents]
    )

    def flatten_record(record: Any) -> Any:
        if not isinstance(record, Mapping):
            return record
        return {names[path]: value for path, value in iter_leaves(record) if path in names}

    return lambda: ((number, flatten_record(record)) for number, record in open_records())


def read_records(
    name: str, row_noun: str, open_records: Callable[[], _Records], expected: ExpectedColumns
) -> Table:
    if expected.flatten:
        open_records = _flatten_records(name, open_records)
    keys: dict[str, None] = {}
    record_count = filled_count = 0
    for number, record in open_records():
        if not isinstance(record, Mapping):
            raise InvalidInput(
                f"{name}, {row_noun} {number}: {quote_value(record)} is not an object. "
                'Write {"column": value, ...}.'
            )
        record_count, filled_count = record_count + 1, filled_count + len(record)
        if not record.keys() <= keys.keys():
            keys |= dict.fromkeys(record)
            if len(keys) > limits.COLUMNS:
                raise build_too_wide_error(f"{name}, {row_noun} {number}")
    check_cell_density(name, record_count * len(keys), filled_count)
    # Records from different programs may spell a key differently. A blank key holds row labels.
    spellings: dict[str, str] = {}
    for key in filter(normalize_heading, keys):
        spellings.setdefault(normalize_heading(key), key)
    if not spellings:
        raise build_empty_error(name)
    header = expected.build_header(1, spellings.values())
    indexes = {column: index for index, column in enumerate(spellings)}
    index_by_key = {key: indexes[normalize_heading(key)] for key in filter(normalize_heading, keys)}

    def iter_rows() -> Iterator[Row]:
        for number, record in open_records():
            cells = [None] * len(indexes)
            for key, value in record.items():
                if value is None or (index := index_by_key.get(key)) is None:
                    continue
                if cells[index] is not None:
                    raise InvalidInput(
                        f"{name}, {row_noun} {number} has the key {quote_value(key)} twice, in different "
                        "spellings. Remove one."
                    )
                cells[index] = value
            if record:
                yield number, cells

    return replace(expected.build_table(name, header, iter_rows(), []), row_noun=row_noun)
