"""Parse each distinct cell of a column once, and report the first invalid row as a row reader would."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, get_message
from beliefkit.tables import Table
from beliefkit.tables.columns import CodeArray, ColumnChunk, EncodedColumn, RowMask


class _CellError(NamedTuple):
    row_number: int
    column_index: int | None
    error: InvalidInput


class ErrorCollector:
    """Collects the errors in one chunk. Of several in one row, the first one collected is raised."""

    def __init__(self, table: Table, chunk: ColumnChunk) -> None:
        self._table, self._chunk = table, chunk
        self._errors: list[_CellError] = []

    def add_error(self, row_number: int, error: InvalidInput, column_index: int | None = None) -> None:
        self._errors.append(_CellError(int(row_number), column_index, error))

    def reject_rows(
        self, row_numbers: CodeArray, mask: RowMask, message: str, column_index: int | None = None
    ) -> None:
        if mask.any():
            self.add_error(row_numbers[mask.argmax()], InvalidInput(message), column_index)

    def parse_column(
        self,
        row_numbers: CodeArray,
        column: EncodedColumn,
        parse: Callable[[Any], Any],
        column_indexes: CodeArray | int | None = None,
    ) -> EncodedColumn:
        """Return the parsed cells, with None for invalid ones. `column_indexes` locates each row's cell."""
        parsed_cells, errors = [], {}
        for code, cell in enumerate(column.cells):
            try:
                parsed_cells.append(parse(cell))
            except InvalidInput as error:
                parsed_cells.append(None)
                errors[code] = error.with_traceback(None)
        if errors and (is_invalid := np.isin(column.codes, list(errors))).any():
            row = is_invalid.argmax()
            index = int(column_indexes[row]) if isinstance(column_indexes, np.ndarray) else column_indexes
            self.add_error(row_numbers[row], errors[int(column.codes[row])], index)
        return EncodedColumn(column.codes, parsed_cells)

    def raise_first_error(self, describe_row: Callable[[list[Any]], str] = lambda cells: "") -> None:
        """Raise the first error, if any, after its location and the description of its row's cells."""
        if self._errors:
            row_number, index, error = min(self._errors, key=lambda cell_error: cell_error.row_number)
            table, chunk = self._table, self._chunk
            location = table.format_location(row_number, None if index is None else table.columns[index])
            cells = chunk.get_cells(int(np.searchsorted(chunk.row_numbers, row_number)))
            raise InvalidInput(Message(f"{location}: {describe_row(cells)}", get_message(error))) from error
