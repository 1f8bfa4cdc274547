"""Apply what takes precedence over the evidence: rulings, preferred sources, the newest row, and groups."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from beliefkit.common.arrays import rank_numbers, sort_rows
from beliefkit.memory.fusion.column_votes import ColumnVotes, Slots
from beliefkit.memory.fusion.grid import NO_VALUE, Grid
from beliefkit.memory.learning.vote_counts import find_group_max
from beliefkit.memory.learning.votes import BoolArray, IntArray

_MAX_MERGED_ROWS = 8
"""The number of an entity's best rows that may fill the blanks of a group."""


class Rule(NamedTuple):
    """Selects the rows among which the evidence decides. Rows from `prefer` come first, in that order."""

    name: Literal["evidence", "newest"] = "evidence"
    prefer: tuple[str, ...] = ()

    def rank_rows(self, grid: Grid) -> IntArray | None:
        """Return a priority for each row of `grid`, or None if all are equal."""
        is_newest = self.name == "newest" and grid.row_times is not None
        if not (self.prefer or is_newest):
            return None
        ranks = {source: rank for rank, source in enumerate(reversed(self.prefer), 1)}
        table_ranks = np.array([ranks.get(grid.sources[source], 0) for source in grid.table_sources])
        priorities = table_ranks.repeat(np.diff(grid.row_offsets)) * grid.row_offsets[-1]
        if is_newest and grid.row_times is not None:
            priorities += rank_numbers(grid.row_times)
        return np.asarray(priorities)


def apply_priorities(votes: ColumnVotes, slots: Slots, priorities: IntArray | None) -> Slots:
    """Believe the best value among the rows of highest priority. It is contested only if they differ."""
    if priorities is None:
        return slots
    is_eligible = priorities[votes.row] == votes.find_cell_maxima(priorities[votes.row])
    is_split = votes.select_votes(is_eligible).find_varying_cells(slots.by_vote[is_eligible])
    return _promote_votes(votes, slots, is_eligible)._replace(contested=slots.contested & is_split)


def apply_rulings(votes: ColumnVotes, slots: Slots, ruling_source: int | None) -> Slots:
    if ruling_source is None or not (is_ruling := votes.source == ruling_source).any():
        return slots
    is_ruled = np.logical_or.reduceat(is_ruling, votes.starts)
    slots = _promote_votes(votes, slots, is_ruling)
    slots.code[slots.by_vote[is_ruling]] = votes.code[is_ruling]
    probability = np.where(is_ruled[slots.cell], slots.find_believed(), slots.probability)
    return slots._replace(probability=probability, contested=slots.contested & ~is_ruled)


def _promote_votes(votes: ColumnVotes, slots: Slots, is_eligible: BoolArray) -> Slots:
    """In each cell in which only some votes are eligible, move their best slot to the front."""
    is_partial = votes.find_varying_cells(is_eligible.astype(np.int8))
    rows = np.flatnonzero(is_eligible & is_partial[votes.cell])
    rows = rows[sort_rows(slots.by_vote[rows])]
    rows = rows[np.diff(votes.cell[rows], prepend=-1) > 0]
    code, is_other = slots.code.copy(), np.ones(len(slots.cell), np.bool_)
    # Other rows may agree only within a tolerance, so show the eligible row's own value.
    code[slots.by_vote[rows]], is_other[slots.by_vote[rows]] = votes.code[rows], False
    return slots._replace(code=code).reorder(sort_rows(slots.cell, is_other))


def apply_group(
    grid: Grid, columns: Mapping[str, tuple[ColumnVotes, Slots]], priorities: IntArray | None
) -> dict[str, Slots]:
    """Take each entity's values of `columns` from one row, whose values have the highest total probability.

    Another row fills its blanks only if it contradicts none of the values taken so far.
    """
    row_count = grid.row_offsets[-1]
    scores, row_entities = np.zeros(row_count), np.full(row_count, -1, np.int32)
    row_slots = np.full((len(columns), row_count), NO_VALUE, np.int32)
    for index, (votes, slots) in enumerate(columns.values()):
        # The believed value may tie with a later one.
        scores[votes.row] += (slots.probability + 1e-6 * slots.find_believed())[slots.by_vote]
        is_claim = grid.find_claims(votes.source)
        row_entities[votes.row[is_claim]] = votes.entities[votes.cell[is_claim]]
        row_slots[index, votes.row] = slots.by_vote
    rows = np.flatnonzero(row_entities >= 0)
    row_priorities = np.zeros(row_count, np.int64) if priorities is None else priorities
    rows = rows[sort_rows(row_entities[rows], -row_priorities[rows], -scores[rows].round(9))]
    entities = row_entities[rows]
    ranks = np.arange(len(rows)) - entities.searchsorted(entities)
    taken, is_accepted = np.full((len(columns), len(grid.entities)), NO_VALUE), np.zeros(row_count, np.bool_)
    for rank in range(_MAX_MERGED_ROWS):
        candidates = rows[ranks == rank]
        offered, current = row_slots[:, candidates], taken[:, row_entities[candidates]]
        fits = ((offered == current) | (offered == NO_VALUE) | (current == NO_VALUE)).all(axis=0)
        taken[:, row_entities[candidates[fits]]] = np.maximum(offered, current)[:, fits]
        is_accepted[candidates[fits]] = True
    is_accepted[-1] |= grid.ruling_source is not None
    is_top = row_priorities[rows] == find_group_max(entities, row_priorities[rows])
    is_doubtful = np.bincount(entities, is_top & ~is_accepted[rows], len(grid.entities)) > 0
    return {
        key: _take_accepted_rows(votes, slots, is_accepted[votes.row], is_doubtful[votes.entities])
        for key, (votes, slots) in columns.items()
    }


def _take_accepted_rows(
    votes: ColumnVotes, slots: Slots, is_accepted: BoolArray, is_doubtful: BoolArray
) -> Slots:
    """Believe the accepted votes, or a blank if a cell has none. `is_doubtful` is by cell."""
    is_leading = slots.find_believed()[slots.by_vote]
    follows_evidence = np.logical_or.reduceat(is_accepted & is_leading, votes.starts)
    slots = _promote_votes(votes, slots, is_accepted)
    blank_cells = np.flatnonzero(~np.logical_or.reduceat(is_accepted, votes.starts))
    # Nothing but the choice of the row speaks for a blank, or against an undisputed value beside it.
    probability = np.where(np.isin(slots.cell, blank_cells), slots.probability / 2, slots.probability)
    slots = Slots(
        np.concatenate([blank_cells, slots.cell]),
        np.concatenate([np.full(len(blank_cells), NO_VALUE), slots.code]),
        np.concatenate([np.full(len(blank_cells), 0.5), probability]),
        slots.by_vote + len(blank_cells),
        is_doubtful & (slots.contested | ~follows_evidence),
    )
    return slots.reorder(sort_rows(slots.cell))
