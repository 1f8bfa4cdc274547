"""Column types: what a column holds, and how each source writes it.

A type is a key's `Schema.type`. `get_comparator(schema)` says when two values agree (`to_token`,
`is_agreeing`) and gives their output form (`format_values`). A column is typed in two steps:

1. `infer_column_formats` finds one source's decimal separator, date order and placeholders, and
   `ColumnFormat.convert_cells` rewrites its cells so that they no longer depend on them.
2. `infer_schema` finds the type of the converted values of all sources.

Both read a bounded sample, and expect distinct cells.
"""

from beliefkit.memory.core.column_types.formats import ColumnFormat, infer_column_formats
from beliefkit.memory.core.column_types.inference import infer_schema
from beliefkit.memory.core.column_types.placeholders import find_placeholders
from beliefkit.memory.core.column_types.sampling import sample_values
from beliefkit.memory.core.schema import get_column_type, get_comparator

__all__ = [
    "ColumnFormat",
    "find_placeholders",
    "get_column_type",
    "get_comparator",
    "infer_column_formats",
    "infer_schema",
    "sample_values",
]
