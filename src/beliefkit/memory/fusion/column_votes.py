"""The votes on the cells of one column, and the distinct values that they form."""

from typing import NamedTuple, Self

import numpy as np

from beliefkit.common.arrays import sort_rows
from beliefkit.memory.fusion.grid import Grid
from beliefkit.memory.learning.votes import BoolArray, FloatArray, IntArray
from beliefkit.memory.policies.vote_table import NO_TIME


class ColumnVotes(NamedTuple):
    """Votes sorted by cell, then by source, then by row. Cells are numbered from 0, and each has a vote."""

    cell: IntArray
    source: IntArray
    code: IntArray
    row: IntArray
    """The index of the vote's row among the rows of all tables."""
    starts: IntArray
    """By cell, the offset of its votes."""
    entities: IntArray
    """By cell, the entity index."""

    @classmethod
    def from_sorted(cls, entity: IntArray, source: IntArray, code: IntArray, row: IntArray) -> Self:
        is_first = np.diff(entity, prepend=-1) > 0
        starts = np.flatnonzero(is_first)
        return cls(is_first.cumsum(dtype=np.int32) - 1, source, code, row, starts, entity[starts])

    def select_votes(self, mask: BoolArray | IntArray | slice) -> Self:
        return self.from_sorted(
            self.entities[self.cell[mask]], self.source[mask], self.code[mask], self.row[mask]
        )

    def find_cell_maxima(self, numbers: IntArray) -> IntArray:
        """Return, for each vote, the maximum of `numbers` over the votes of its cell."""
        return np.asarray(np.maximum.reduceat(numbers, self.starts)[self.cell])

    def find_varying_cells(self, labels: IntArray) -> BoolArray:
        """Return the mask of the cells whose votes have different `labels`."""
        return np.asarray(np.logical_or.reduceat(labels != labels[self.starts][self.cell], self.starts))

    def find_first_votes(self) -> BoolArray:
        """Return the mask of each source's first vote on each cell."""
        return np.asarray((np.diff(self.cell, prepend=-1) > 0) | (np.diff(self.source, prepend=-1) != 0))

    def compute_ages(self, row_times: IntArray | None) -> IntArray | None:
        """Return the time from each vote to the newest of its cell, or 0 if the vote has no date."""
        if row_times is None:
            return None
        times = row_times[self.row]
        return np.where(times == NO_TIME, 0, self.find_cell_maxima(times) - times)


def collect_votes(grid: Grid, key: str, is_selected: BoolArray | None = None) -> ColumnVotes:
    """Return the votes on `key` for the selected entities. A source's later table replaces its earlier."""
    blocks = sorted(grid.columns[key].blocks, key=lambda block: block.source)
    parts, last_table = [np.zeros((4, 0), np.int32)], np.zeros(len(grid.entities), np.int32)
    for source in dict.fromkeys(block.source for block in blocks):
        source_blocks = [block for block in blocks if block.source == source]
        for block in source_blocks:
            last_table[block.entities] = block.table
        for block in source_blocks:
            mask = last_table[block.entities] == block.table
            if is_selected is not None:
                mask &= is_selected[block.entities]
            kept = slice(None) if mask.all() else np.flatnonzero(mask)
            entities, rows = block.entities[kept], block.rows[kept] + grid.row_offsets[block.table]
            parts.append(np.array([entities, np.full(len(rows), source), block.codes[kept], rows], np.int32))
    fields = np.concatenate(parts, axis=1)
    order = sort_rows(fields[0])
    return ColumnVotes.from_sorted(*(field[order] for field in fields))


class Slots(NamedTuple):
    """The distinct values of each cell, sorted by cell. The believed value of a cell is its first."""

    cell: IntArray
    code: IntArray
    """The value to show. It is `NO_VALUE` if a cell is left blank."""
    probability: FloatArray
    by_vote: IntArray
    """By vote, the index of its slot. A believed value may have no vote."""
    contested: BoolArray
    """By cell."""

    def find_believed(self) -> BoolArray:
        return np.diff(self.cell, prepend=-1) > 0

    def reorder(self, order: IntArray) -> Self:
        """Return the slots in `order`, which is a permutation."""
        new_indexes = np.empty(len(order), np.int64)
        new_indexes[order] = np.arange(len(order))
        return self._replace(
            cell=self.cell[order],
            code=self.code[order],
            probability=self.probability[order],
            by_vote=new_indexes[self.by_vote],
        )
