"""Read the output of mem0's `get_all`: one response, several responses, or only their rows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from beliefkit.common.errors import InvalidInput
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.validation import check_metadata, check_name
from beliefkit.memory.importers.external.saved_memories import (
    ClaimCollector,
    MemoryOwner,
    add_error_location,
    get_list_field,
    require_fields,
)

_DEFAULT_LIMITS = (20, 100)
"""The number of rows that `get_all` returns by default, in mem0 2 (`top_k`) and in mem0 1 (`limit`)."""
_HANDLED_FIELDS = {"memory", "metadata", "hash", "score"}
"""All other fields of a row are stored in the metadata, under `mem0`."""


def read_mem0(collector: ClaimCollector, documents: Iterable[tuple[str, object]]) -> None:
    """Read `documents`, each with its location, and warn if the export may be truncated."""
    bare_row_counts = Counter[MemoryOwner | None]()
    # The platform's pages state the total of their listing, which also identifies the pages of one listing.
    row_counts_by_total, truncated_locations = Counter[int](), []
    for location, document in documents:
        if not (isinstance(document, Mapping) and "results" in document):
            with add_error_location(location):
                bare_row_counts[_read_memory(collector, document)] += 1
            continue
        row_count = _read_response(collector, location, document)
        if type(total := document.get("count")) is int and total > 0:
            row_counts_by_total[total] += row_count
        elif row_count in _DEFAULT_LIMITS or document.get("next"):
            truncated_locations.append(location)
    if any(count in _DEFAULT_LIMITS for count in (*bare_row_counts.values(), bare_row_counts.total())) or any(
        not row_count or row_count % total for total, row_count in row_counts_by_total.items()
    ):
        truncated_locations.append("The export")
    collector.warnings += [
        f"{location} may be only the first page of its memories. Export them with a larger top_k (limit in "
        "mem0 1), or every page."
        for location in truncated_locations
    ]


def _read_response(collector: ClaimCollector, location: str, document: Mapping[str, Any]) -> int:
    """Read one response of `get_all`, and return its number of rows."""
    with add_error_location(location):
        rows, relations = get_list_field(document, "results"), get_list_field(document, "relations")
    owners = set()
    for number, row in enumerate(rows, 1):
        with add_error_location(f"{location}, result {number}"):
            owners.add(_read_memory(collector, row))
    for number, relation in enumerate(relations, 1):
        with add_error_location(f"{location}, relation {number}"):
            _read_relation(collector, relation, owners)
    return len(rows)


def _read_memory(collector: ClaimCollector, item: object) -> MemoryOwner | None:
    row = require_fields(item, "a memory of mem0", "memory")
    owner, metadata = _find_owner(row), row.get("metadata") or {}
    entity = owner.id if owner else "user"
    is_from_assistant = "assistant" in (row.get("role"), row.get("attributed_to"))
    check_metadata(metadata)
    extra_fields = {
        name: value for name, value in row.items() if name not in _HANDLED_FIELDS and value is not None
    }
    collector.add_note(
        owner,
        entity,
        row["memory"],
        _parse_id(row, "actor_id")
        or ("assistant" if is_from_assistant else _resolve_source(collector, owner)),
        observed_at=row.get("updated_at") or row.get("created_at") or None,
        valid_until=_parse_expiry(row.get("expiration_date")),
        agent=_parse_id(row, "agent_id"),
        metadata={**metadata, "mem0": extra_fields},
    )
    return owner


def _read_relation(collector: ClaimCollector, item: object, owners: set[MemoryOwner | None]) -> None:
    row = require_fields(item, "a relation of mem0", "source", "relationship")
    if (owner := _find_owner(row)) is None:
        if len(owners) != 1:
            raise InvalidInput(
                "The memory has no owner. Add a user_id, or save each user's get_all result as one item of "
                "an array."
            )
        (owner,) = owners
    target = row.get("target", row.get("destination"))
    collector.add_relation(
        owner, row["source"], row["relationship"], target, _resolve_source(collector, owner)
    )


def _resolve_source(collector: ClaimCollector, owner: MemoryOwner | None) -> str:
    return owner.id if owner and owner.kind == "user" else collector.options.source or "mem0"


def _find_owner(row: Mapping[str, Any]) -> MemoryOwner | None:
    return next(
        (MemoryOwner(kind, id) for kind in ("user", "agent", "run") if (id := _parse_id(row, f"{kind}_id"))),
        None,
    )


def _parse_id(row: Mapping[str, Any], name: str) -> str | None:
    value = row.get(name)
    return None if value in (None, "") else check_name(name, str(value) if type(value) is int else value)


def _parse_expiry(expiry: Any) -> datetime | None:
    """Return the `valid_until` for `expiry`. mem0 keeps a memory until the end of that day in UTC."""
    if not expiry:
        return None
    timestamp = parse_time(expiry)
    if isinstance(expiry, datetime) or ":" in str(expiry):
        return timestamp
    return None if timestamp.date() == datetime.max.date() else timestamp + timedelta(days=1)  # noqa: DTZ901
