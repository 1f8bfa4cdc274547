"""Flatten nested objects into columns."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.tables.header import normalize_heading

FieldPath = tuple[str, ...]

_MAX_DEPTH = 8
_GROUPING_NAMES = {
    *("address", "location", "geo", "coordinates", "contact", "contact_info", "contact_details", "profile"),
    *("properties", "attributes", "fields", "details", "info", "data", "specs", "dimensions", "_source"),
}
"""Objects that describe the record itself, unlike `owner` or `manager`, which describe another entity."""


def iter_leaves(record: Mapping[str, Any], prefix: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Yield the path and value of each field that is not an object."""
    for name, value in record.items():
        if isinstance(value, Mapping) and len(prefix) < _MAX_DEPTH:
            yield from iter_leaves(value, (*prefix, str(name)))
        else:
            yield (*prefix, str(name)), value


def name_nested_columns(table_name: str, paths: Collection[FieldPath]) -> dict[FieldPath, str]:
    """Name each path with dots. `address.city` becomes `city`, unless another column would have that name."""
    short_names = {
        path: ".".join(
            [*(part for part in path[:-1] if normalize_heading(part) not in _GROUPING_NAMES), path[-1]]
        )
        for path in paths
    }
    counts = Counter(map(normalize_heading, short_names.values()))
    names = {
        path: name if counts[normalize_heading(name)] == 1 else ".".join(path)
        for path, name in short_names.items()
    }
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InvalidInput(
            f"{table_name} has {quote_value(repeated[0])} both nested and as a key. Rename one."
        )
    return names
