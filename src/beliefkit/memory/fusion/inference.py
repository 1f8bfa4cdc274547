"""The stage of `combine` that infers each column's type, and gives its values one output form."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from beliefkit.api.results import Schema
from beliefkit.memory.core.column_types import get_comparator, sample_values
from beliefkit.memory.core.column_types.inference import complete_schema
from beliefkit.memory.core.schema import describe_suggested_schema
from beliefkit.memory.core.suggestions import LIST_SEPARATORS
from beliefkit.memory.fusion.disputes import suggest_key_schema
from beliefkit.memory.fusion.grid import Grid, KeyColumn
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.fusion.sampling import select_sample
from beliefkit.memory.fusion.tokens import Tokenizer
from beliefkit.memory.repository.diagnostics import describe_unparsable_values

_MAX_CHECKED_VALUES = 5_000


def infer_types(
    grid: Grid, messages: StageMessages, declared: Mapping[str, Schema], examples: Mapping[str, Sequence[Any]]
) -> dict[str, Schema]:
    """Return the schema of each column, and replace its values by their output forms.

    `declared` has the options that the user has set, by column. They are kept, and no list or
    `ignore` option is added to a declared type. An output form can depend on a column's other values, so
    the partitions of one table share `examples` of them.
    """
    mask = select_sample(grid.entity_hashes)
    sample = range(len(grid.entities)) if mask is None else np.flatnonzero(mask).tolist()
    name_order = np.array(sorted(sample, key=grid.entities.__getitem__), np.int64)
    schemas = {}
    for key, column in grid.columns.items():
        schema = complete_schema(declared.get(key) or Schema(key=key), column.values)
        grid.columns[key] = column = _format_column(column, schema, examples.get(key, ()))
        if not (key in declared and declared[key].type) and _may_have_suggestions(schema, column):
            matrix = grid.build_matrix(key)[name_order]
            schema = suggest_key_schema(schema, matrix, Tokenizer(column.values))
        schemas[key] = schema
        if warning := _describe_unparsable_cells(column, schema):
            messages.warnings.append(warning)
        if schema not in (Schema(key=key), Schema(key=key, type="text")):
            messages.assumptions.append(describe_suggested_schema(schema))
    return schemas


def _format_column(column: KeyColumn, schema: Schema, examples: Sequence[Any]) -> KeyColumn:
    values = get_comparator(schema).format_values([*examples, *column.values])[len(examples) :]
    if values == column.values and list(map(type, values)) == list(map(type, column.values)):
        return column
    formatted = KeyColumn()
    new_codes = formatted.encode_values(values)
    formatted.blocks = [block._replace(codes=new_codes[block.codes]) for block in column.blocks]
    return formatted


def _may_have_suggestions(schema: Schema, column: KeyColumn) -> bool:
    """Return whether the column is text, or has cells that may be lists of its type's values."""
    if schema.type in (None, "text"):
        return True
    texts = (
        []
        if schema.number or schema.quantity
        else [v for v in sample_values(column.values) if type(v) is str]
    )
    return not set("".join(texts)).isdisjoint(LIST_SEPARATORS)


def _describe_unparsable_cells(column: KeyColumn, schema: Schema) -> str | None:
    if not get_comparator(schema).type_name:
        return None
    counts = np.bincount(np.concatenate([block.codes for block in column.blocks])).tolist()
    step = len(counts) // _MAX_CHECKED_VALUES + 1
    pairs = zip(column.values[::step], counts[::step], strict=False)
    warning = describe_unparsable_values(
        ((value, n) for value, n in pairs if n and type(value) is str), schema
    )
    return f"{warning} Only 1 in {step:,} distinct values was checked." if warning and step > 1 else warning
