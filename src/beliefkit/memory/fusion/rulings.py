"""Read a sheet of rulings into the grid, as the votes of one more source."""

from collections import defaultdict
from typing import Any

import numpy as np
from pydantic_core import from_json

from beliefkit.common.errors import InvalidInput, quote_names
from beliefkit.common.formatting import format_count
from beliefkit.memory.core.validation import check_value
from beliefkit.memory.exporters.wide_table import make_unique_name
from beliefkit.memory.fusion.grid import Block, Grid
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.importers.claim_reader import parse_name_cell
from beliefkit.memory.policies.vote_table import NO_TIME
from beliefkit.tables import ExpectedColumns, TableInput, read_table

Rulings = dict[tuple[str, str], Any]
"""The value of each entity and key."""
_HEADINGS = ("entity", "key", "ruling")


def read_rulings(data: TableInput) -> Rulings:
    """Read the rows that have a ruling, as on the Conflicts sheet of a workbook. A cell's last one counts."""
    hint = "Rulings have the columns entity, key and ruling, like the Conflicts sheet of a workbook."
    table, rulings = read_table(data, ExpectedColumns(_HEADINGS, hint=hint)), {}
    indexes = list(map(table.columns.index, _HEADINGS))
    for row_number, cells in table:
        entity, key, value = map(cells.__getitem__, indexes)
        try:
            if value not in (None, ""):
                cell = parse_name_cell("entity", entity), parse_name_cell("key", key)
                rulings[cell] = from_json(check_value(value))
        except InvalidInput as error:
            raise table.build_row_error(row_number, error) from error
    return rulings


def add_rulings(grid: Grid, rulings: Rulings, messages: StageMessages) -> None:
    """Add a last table to `grid`, with one row that holds all `rulings`."""
    index_by_name = {name: index for index, name in enumerate(grid.entities)}
    values_by_key, unknown_cells = defaultdict[str, dict[int, Any]](dict), []
    for (entity, key), value in rulings.items():
        if entity in index_by_name and key in grid.columns:
            values_by_key[key][index_by_name[entity]] = value
        else:
            unknown_cells.append(f"{entity}: {key}")
    messages.assumptions.append(f"Applied {format_count(len(rulings) - len(unknown_cells), 'ruling')}.")
    if unknown_cells:
        messages.warnings.append(f"These rulings are for no cell of the table: {quote_names(unknown_cells)}.")
    grid.ruling_source = source = len(grid.sources)
    for key, values in values_by_key.items():
        codes, rows = grid.columns[key].encode_values(list(values.values())), np.zeros(len(values), np.int32)
        grid.columns[key].blocks.append(
            Block(source, len(grid.table_sources), rows, np.array(list(values), np.int32), codes)
        )
    grid.sources.append(make_unique_name("ruling", grid.sources))
    grid.table_sources.append(source)
    grid.row_offsets.append(grid.row_offsets[-1] + 1)
    if grid.row_times is not None:
        grid.row_times = np.append(grid.row_times, NO_TIME)
