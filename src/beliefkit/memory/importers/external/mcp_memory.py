"""Read the MCP reference memory server's file, or the result of its `read_graph` tool."""

from collections.abc import Iterable, Mapping

from beliefkit.memory.core.validation import check_name
from beliefkit.memory.importers.external.saved_memories import (
    ClaimCollector,
    add_error_location,
    get_list_field,
    require_fields,
)


def read_mcp_memory(collector: ClaimCollector, documents: Iterable[tuple[str, object]]) -> None:
    for location, document in documents:
        _read_document(collector, location, document)


def _read_document(collector: ClaimCollector, location: str, document: object) -> None:
    if not (isinstance(document, Mapping) and "entities" in document):
        with add_error_location(location):
            _read_row(collector, document)
        return
    with add_error_location(location):
        sections = {
            "entity": get_list_field(document, "entities"),
            "relation": get_list_field(document, "relations"),
        }
    for noun, rows in sections.items():
        for number, row in enumerate(rows, 1):
            with add_error_location(f"{location}, {noun} {number}"):
                _read_row(collector, row)


def _read_row(collector: ClaimCollector, item: object) -> None:
    row, source = require_fields(item, "an entity or a relation"), collector.options.source or "mcp-memory"
    if row.get("type") == "relation" or "relationType" in row:
        require_fields(row, "a relation", "from", "to", "relationType")
        collector.add_relation(None, row["from"], row["relationType"], row["to"], source)
        return
    name = check_name("name", require_fields(row, "an entity or a relation", "name", "entityType")["name"])
    if row["entityType"] != "":
        collector.add_relation(None, name, "type", row["entityType"], source)
    for observation in get_list_field(row, "observations"):
        collector.add_note(None, name, observation, source)
