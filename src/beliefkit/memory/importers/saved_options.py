"""Reuse the options of a source's earlier imports to read its next file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter, get_message, join_messages
from beliefkit.memory.importers.options import COLUMN_MAPPING_OPTIONS, ImportOptions
from beliefkit.memory.repository.imports import load_source_imports
from beliefkit.memory.repository.namespace import SessionFactory
from beliefkit.tables import Table, TableInput, buffer_input
from beliefkit.tables.input_buffer import FORMAT_COLUMN

_MAX_OPTION_SETS = 10


class TableWithOptions(NamedTuple):
    table: Table
    options: ImportOptions


def get_reusable_options(options: ImportOptions) -> dict[str, Any]:
    """Return the options to store. `source` is stored separately, and `observed_at` is per import."""
    return {
        name: value
        for name, value in options.get_overrides().items()
        if name not in ("source", "observed_at")
    }


def read_with_stored_options(
    open_namespace: SessionFactory, data: TableInput, option_values: Mapping[str, Any], *, replace: bool
) -> TableWithOptions:
    """Read `data`, trying stored options if the caller gives a source but no column mapping.

    If the file can be read without stored options, they are used only when `replace` is true.
    """
    data, caller_options = buffer_input(data), ImportOptions(**option_values)
    if caller_options.source is None or COLUMN_MAPPING_OPTIONS & option_values.keys():
        return TableWithOptions(caller_options.read_input(data), caller_options)
    direct_result: TableWithOptions | InvalidInput
    try:
        direct_result = TableWithOptions(caller_options.read_input(data), caller_options)
    except InvalidInput as error:
        direct_result = error
    if isinstance(direct_result, TableWithOptions) and (
        not replace or FORMAT_COLUMN in direct_result.table.columns
    ):
        return direct_result
    first_error = None
    for import_number, stored_options in _load_stored_options(open_namespace, caller_options.source):
        merged_options = ImportOptions(**stored_options | dict(option_values))
        flags = f"the options of import {import_number}: " + format_options(
            get_reusable_options(merged_options)
        )
        try:
            table = merged_options.read_input(data)
        except InvalidInput as error:
            first_error = first_error or InvalidInput(
                Message(
                    get_message(error), " It was read with ", flags, ". To change them, specify all of them."
                )
            )
            continue
        if FORMAT_COLUMN not in table.columns:
            table.warnings.extend([Message("Read with ", flags)] if merged_options != caller_options else [])
            return TableWithOptions(table, merged_options)
    if isinstance(direct_result, InvalidInput):
        raise first_error or direct_result
    return direct_result


def _load_stored_options(open_namespace: SessionFactory, source: str) -> list[tuple[int, dict[str, Any]]]:
    """Return the source's distinct option sets, newest first. Its files may have several layouts."""
    with open_namespace("read", scopes=()) as namespace:
        import_records = load_source_imports(namespace, source)
    distinct_options: dict[str, tuple[int, dict[str, Any]]] = {}
    for import_record in reversed(import_records):
        if not import_record.options.get("rulings"):
            distinct_options.setdefault(
                repr(import_record.options), (import_record.number, import_record.options)
            )
    return [entry for entry in list(distinct_options.values())[:_MAX_OPTION_SETS] if entry[1]]


def format_options(options: Mapping[str, Any]) -> Message:
    """Return import options as parameter references. `entity_column` implies `wide`, which is not stored."""
    implied = {"wide": True} if "entity_column" in options else {}
    return join_messages(" ", (Parameter(name, value) for name, value in {**implied, **options}.items()))
