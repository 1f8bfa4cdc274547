"""Write the recipe that repeats a run: its settings, with everything that was inferred made explicit."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from beliefkit.api.results import Schema
from beliefkit.common.atomic_files import open_atomic_file
from beliefkit.memory.core.comparators.text import fold_scalar
from beliefkit.memory.core.schema import get_column_type, to_stored_fields
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.recipe import (
    PATH_FIELDS,
    SCHEMA_FIELDS,
    ColumnSettings,
    GroupSettings,
    Recipe,
    SourceFormat,
    SourceSettings,
)

_INTRODUCTION = """\
# A recipe for beliefkit. Run it with: beliefkit combine --recipe FILE --out table.xlsx
# Paths are relative to this file. Under [sources.columns], a heading maps to a column of the finished table.
# Under [columns.NAME] and [groups.NAME], rule is "evidence" or "newest", and prefer = ["SOURCE"] comes first.
# A group's columns come from one row. Keep the line [groups], or addresses are detected again.

"""


def infer_recipe(
    recipe: Recipe,
    tables: Sequence[LoadedTable],
    schemas: Mapping[str, Schema],
    groups: Mapping[str, GroupSettings],
    abbreviated_keys: Sequence[str],
    own_id_columns: Sequence[str],
) -> Recipe:
    """Return `recipe` with what was inferred. `tables` are aligned and converted, one for each source."""
    columns = {}
    for key, schema in schemas.items():
        fields = {name: value for name, value in to_stored_fields(schema).items() if name in SCHEMA_FIELDS}
        fields["abbreviated"] = key in abbreviated_keys or None
        declared = recipe.columns.get(key) or ColumnSettings()
        placeholders = list(dict.fromkeys([*declared.placeholders, *_list_placeholders(key, tables)]))
        columns[key] = declared.model_copy(
            update=fields | {"type": get_column_type(schema), "placeholders": placeholders}
        )
    sources = list(map(_infer_source, recipe.sources, tables))
    # A declared column may have no value in this run.
    columns |= {key: settings for key, settings in recipe.columns.items() if key not in columns}
    return recipe.model_copy(
        update={
            "match_columns": False,
            "sources": sources,
            "columns": columns,
            "groups": dict(groups),
            "own_ids": list(dict.fromkeys([*recipe.own_ids, *own_id_columns])),
        }
    )


def _infer_source(source: SourceSettings, table: LoadedTable) -> SourceSettings:
    formats: dict[str, SourceFormat] = {}
    for heading, column_format in table.formats.items():
        if column_format.date_order or column_format.decimal_comma:
            formats[heading] = column_format.date_order or "decimal-comma"
    return source.model_copy(
        update={
            "on": [table.headings[name] for name in table.key_columns],
            "updated_at": table.time_heading or (None if source.updated_at else source.updated_at),
            "columns": source.columns | {table.headings[name]: name for name in table.columns},
            "formats": source.formats | formats,
        }
    )


def _list_placeholders(key: str, tables: Sequence[LoadedTable]) -> list[str]:
    """Return the placeholders that were detected, except any that is a value in another source."""
    tables = [table for table in tables if key in table.columns and table.headings[key] in table.formats]
    cells = [cell for table in tables for cell in table.formats[table.headings[key]].placeholders]
    cells = [cell for cell in cells if not any(cell in table.columns[key].cells for table in tables)]
    return [cell if isinstance(cell, str) else fold_scalar(cell) for cell in cells]


def save_recipe(recipe: Recipe, path: str | os.PathLike[str]) -> None:
    import tomlkit

    directory = Path(path).absolute().parent

    def relate_paths(fields: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
        return fields | {name: os.path.relpath(fields[name], directory) for name in names if name in fields}

    def dump_rule(settings: ColumnSettings | GroupSettings) -> dict[str, Any]:
        return settings.model_dump(exclude_defaults=True) | {"rule": settings.rule}

    fields = recipe.model_dump(exclude={"sources", "columns", "groups"}, exclude_defaults=True)
    document = tomlkit.document()
    document.update({"version": recipe.version, "match": recipe.match} | relate_paths(fields, PATH_FIELDS))
    document["sources"] = [
        relate_paths(source.model_dump(exclude_defaults=True), ["file"]) for source in recipe.sources
    ]
    document["columns"] = {
        key: {"type": column.type or "text", "placeholders": column.placeholders} | dump_rule(column)
        for key, column in recipe.columns.items()
    }
    groups = tomlkit.table(is_super_table=False)
    groups.update({name: dump_rule(group) for name, group in (recipe.groups or {}).items()})
    document["groups"] = groups
    with open_atomic_file(Path(path)) as file:
        file.write(_INTRODUCTION + tomlkit.dumps(document))
