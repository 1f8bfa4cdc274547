"""Export a namespace's beliefs, or all of its claims and settings."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TextIO

from beliefkit.common import limits
from beliefkit.common.api_constants import Format
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.enums import ENTITY
from beliefkit.memory.core.schema import to_stored_fields
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.core.values import Document, encode_json, format_value
from beliefkit.memory.dependencies.declarations import list_constraints
from beliefkit.memory.exporters import claim_format
from beliefkit.memory.exporters.json_writer import write_json
from beliefkit.memory.exporters.pagination import iter_beliefs, iter_claims
from beliefkit.memory.exporters.typed_columns import write_parquet_rows
from beliefkit.memory.exporters.wide_beliefs import build_wide_table, iter_wide_rows, load_wide_columns
from beliefkit.memory.exporters.wide_table import make_unique_name
from beliefkit.memory.exporters.wide_writer import write_rows, write_table_workbook
from beliefkit.memory.iranti.agents import list_agents
from beliefkit.memory.iranti.links import list_links
from beliefkit.memory.repository.aliases import list_aliases
from beliefkit.memory.repository.copies import CopyGroups
from beliefkit.memory.repository.keys import load_schemas
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.owners import list_owners
from beliefkit.memory.repository.rejected_matches import list_rejected_matches
from beliefkit.memory.repository.sources import load_key_trust, load_source_records
from beliefkit.tables.csv_writer import write_csv
from beliefkit.tables.output_formats import BINARY_FORMATS
from beliefkit.tables.workbook_writer import Sheet, write_workbook

_BELIEF_COLUMNS = (
    *("entity", "key", "value", "source", "confidence", "support", "contested", "decided_by"),
    *("valid_from", "summary", "metadata", "alternatives", "probability", "value_type", "members", "denials"),
)


class ExportOptions(NamedTuple):
    """Selects what to export. `marks` and `guard` are passed to `write_rows`."""

    claims: bool
    wide: bool
    marks: bool
    guard: bool
    as_of: int | None

    def validate_format(self, format: Format) -> None:
        if self.claims and self.wide:
            raise InvalidInput(
                Message(
                    "A wide table has one value per fact, so ",
                    Parameter("wide", True),
                    " cannot be combined with ",
                    Parameter("claims", True),
                    ".",
                )
            )
        if self.claims and (format in BINARY_FORMATS or not self.guard):
            raise InvalidInput(
                Message(
                    "A backup must read back exactly, so ",
                    Parameter("claims", True),
                    " cannot be combined with a workbook, a Parquet file or ",
                    Parameter("guard", False),
                    ".",
                )
            )
        if self.as_of is not None and (self.claims or (self.wide and format == "xlsx")):
            raise InvalidInput(
                Message(
                    Parameter("as_of"),
                    " selects beliefs, so it cannot be combined with ",
                    Parameter("claims", True),
                    " or with a wide workbook, which describes the current sources. Export CSV instead.",
                )
            )
        if self.marks and not self.wide:
            raise InvalidInput(
                Message(
                    Parameter("marks", True),
                    " adds a column to a wide table, so it needs ",
                    Parameter("wide", True),
                    ".",
                )
            )


def export_namespace(
    namespace: NamespaceSession, file: TextIO, options: ExportOptions, format: Format
) -> None:
    if options.wide and format == "xlsx":
        write_table_workbook(file.buffer, build_wide_table(namespace))
    elif options.wide:
        heading, keys = load_wide_columns(namespace, is_current=options.as_of is None)
        # JSON output always names the column "entity", regardless of the imported heading.
        heading = heading if format in ("csv", "parquet") else make_unique_name("entity", keys)
        write_rows(
            file,
            heading,
            keys,
            iter_wide_rows(iter_beliefs(namespace, options.as_of), keys),
            format,
            marks=options.marks,
            guard=options.guard,
        )
    else:
        columns = claim_format.COLUMNS if options.claims else _BELIEF_COLUMNS
        rows = _iter_archive_rows(namespace) if options.claims else iter_beliefs(namespace, options.as_of)
        if format == "csv":
            write_csv(file, columns, (_build_typed_cells(row, columns) for row in rows), guard=options.guard)
        elif format == "parquet":
            write_parquet_rows(file.buffer, columns, (_build_typed_cells(row, columns) for row in rows))
        elif format == "xlsx":
            cells = (_build_typed_cells(row, columns) for row in rows)
            write_workbook(file.buffer, [Sheet("Beliefs", list(columns), cells)])
        else:
            write_json(file, rows, as_array=format == "json")


def _convert_cell(value: object) -> object:
    return value if value is None or type(value) in (str, int, float) else format_value(value)


def _build_typed_cells(row: Document, columns: Sequence[str]) -> list[Any]:
    """Convert `row` to cells. `value_type` is "json" if the value cell holds JSON and not plain text."""
    is_text = isinstance(row["value"], str) and row["value"] != ""
    row = row | {"value": row["value"] if is_text else encode_json(row["value"])}
    row["value_type"] = "text" if is_text else "json"
    if row.get("verdicts") and len(format_value(row["verdicts"])) > limits.VALUE_BYTES:
        # The reader would reject a cell this large. Without verdicts, an import re-evaluates the fact.
        row["verdicts"] = None
    return [None if row.get(name) in ({}, []) else _convert_cell(row.get(name)) for name in columns]


def _iter_archive_rows(namespace: NamespaceSession) -> Iterator[Document]:
    return claim_format.add_format_and_count(
        chain(iter_claims(namespace), map(claim_format.build_setting_row, _iter_settings(namespace)))
    )


def _build_pair_setting(setting: str, kind: int, name: str, other_name: str) -> claim_format.Setting:
    entity, key = (name, None) if kind == ENTITY else (None, name)
    return claim_format.Setting(setting, entity, key, other_name, None)


def _iter_settings(namespace: NamespaceSession) -> Iterator[claim_format.Setting]:
    for name, choice in sorted(namespace.config.items()):
        yield claim_format.Setting("config", None, name, choice, None)
    for key, schema in load_schemas(namespace).items():
        yield claim_format.Setting("schema", None, key, to_stored_fields(schema), None)
    for constraint in list_constraints(namespace):
        yield claim_format.Setting(
            "constraint", None, constraint.name, constraint.model_dump(exclude={"name"}), None
        )
    for source_id, record in load_source_records(namespace).items():
        if record.fixed:
            yield claim_format.Setting("trust", None, None, record.reliability, record.source)
        for key, trust in load_key_trust(namespace, source_id).items():
            yield claim_format.Setting("trust", None, key, trust, record.source)
    for alias in list_aliases(namespace):
        yield _build_pair_setting("merge", alias.kind, alias.name, alias.target)
    for kind, a, b in list_rejected_matches(namespace):
        yield _build_pair_setting("refusal", kind, a, b)
    for owner in list_owners(namespace):
        yield claim_format.Setting("owner", owner.entity, owner.key, True, owner.source)
    groups = CopyGroups(namespace)
    for scope, pairs in groups.declared.items():
        for source, original in pairs:
            yield claim_format.Setting("copies", None, scope, groups.names[original], groups.names[source])
    for link in list_links(namespace):
        yield claim_format.Setting("link", *link)
    for name, profile, registered_at in list_agents(namespace):
        yield claim_format.Setting(
            "agent", None, name, profile, None, recorded_at=to_iso_string(registered_at)
        )
