"""Read tables from CSV, TSV, Excel, OpenDocument, JSON, Parquet, archives, DataFrames and lists of dicts."""

from beliefkit.tables.header import ExpectedColumns, normalize_heading
from beliefkit.tables.reader import TableInput, buffer_input, open_table, read_table, read_text
from beliefkit.tables.table import Table

__all__ = [
    "ExpectedColumns",
    "Table",
    "TableInput",
    "buffer_input",
    "normalize_heading",
    "open_table",
    "read_table",
    "read_text",
]
