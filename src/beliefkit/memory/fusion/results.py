"""The decided table as arrays. Text and per-cell objects are built only for the output that needs them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefkit.api.results import Schema
from beliefkit.common.arrays import encode_rows
from beliefkit.common.formatting import format_count
from beliefkit.memory.core.probability import floor_probability
from beliefkit.memory.core.reliability import compute_reliability
from beliefkit.memory.exporters.cells import format_cell_texts
from beliefkit.memory.exporters.wide_table import CONFLICT_COLUMNS, SOURCE_COLUMNS, format_support
from beliefkit.memory.fusion.column_votes import ColumnVotes, Slots
from beliefkit.memory.fusion.grid import NO_VALUE, Grid
from beliefkit.memory.learning.votes import BoolArray, FloatArray, IntArray
from beliefkit.memory.repository.rendering import MAX_ALTERNATIVES
from beliefkit.tables.columns import EncodedColumn


class Candidates(NamedTuple):
    """The values of disputed cells, sorted by entity. A cell's believed value is first."""

    entity: IntArray
    code: IntArray
    probability: FloatArray
    source_list: IntArray
    """An index into `DecidedColumn.source_lists`."""
    contested: BoolArray

    def find_believed(self) -> BoolArray:
        return np.diff(self.entity, prepend=-1) > 0


class DecidedColumn(NamedTuple):
    schema: Schema
    values: Sequence[Any]
    codes: IntArray
    """By entity, the index of the believed value in `values`, or `NO_VALUE`."""
    candidates: Candidates = Candidates(*[np.zeros(0, np.int64)] * 4, np.zeros(0, np.bool_))  # type: ignore[arg-type,call-arg]
    source_lists: Sequence[Sequence[str]] = ()

    @classmethod
    def from_values(cls, key: str, values: Sequence[Any]) -> "DecidedColumn":
        """Return an undisputed column of `values` as they are, one for each entity."""
        has_value = np.fromiter((value is not None for value in values), np.bool_, len(values))
        codes = np.where(has_value, np.arange(len(values)), NO_VALUE)
        return cls(Schema(key=key, exact=True), values, codes)

    def list_values(self, convert: Callable[[list[Any]], Sequence[Any]] = lambda values: values) -> list[Any]:
        """Return each entity's believed value or None. `convert` maps the list of the distinct values."""
        return self.encode_values(convert).list_row_cells()

    def encode_values(self, convert: Callable[[list[Any]], Sequence[Any]]) -> EncodedColumn:
        """Return `list_values` as an encoded column, each of whose cells is used."""
        counts = np.bincount(self.codes + 1, minlength=1)
        used_codes = np.flatnonzero(counts[1:])
        converted = convert(list(map(self.values.__getitem__, used_codes.tolist())))
        positions = np.full(len(self.values) + 1, len(used_codes))
        positions[used_codes] = np.arange(len(used_codes))
        return EncodedColumn(positions[self.codes], [*converted, *[None] * bool(counts[0])])

    def build_conflicts(self, names: NDArray[np.object_]) -> list[NDArray[Any]]:
        """Return the `CONFLICT_COLUMNS` of the disputed cells."""
        entity, code, probability, source_list, contested = self.candidates
        is_believed, labels = self.candidates.find_believed(), list(map(", ".join, self.source_lists))
        texts, codes = np.empty(len(self.values) + 1, object), np.flatnonzero(np.bincount(code + 1)[1:])
        texts[codes] = format_cell_texts(list(map(self.values.__getitem__, codes.tolist())), self.schema)
        rivals, starts = np.flatnonzero(~is_believed), np.flatnonzero(is_believed)
        percents = np.rint(probability[rivals] * 100).astype(np.int64)
        rows, support_index = encode_rows(np.column_stack([percents, source_list[rivals]]))
        supports = [
            " " + format_support(probability[row], self.source_lists[source_list[row]])
            for row in rivals[rows].tolist()
        ]
        phrases = texts[code[rivals]] + np.array(supports, object)[support_index]
        first_rivals = starts - np.arange(len(starts))
        is_later = ~is_believed[rivals - 1]
        phrases[is_later] = "; " + phrases[is_later]
        return [
            names[entity[starts]],
            np.array([self.schema.key], object).repeat(len(starts)),
            texts[code[starts]],
            np.array(labels, object)[source_list[starts]],
            probability[starts].astype(np.float64),
            contested[starts],
            np.add.reduceat(phrases, first_rivals),
        ]


def build_decided_column(grid: Grid, schema: Schema, votes: ColumnVotes, slots: Slots) -> DecidedColumn:
    is_believed, slot_counts = slots.find_believed(), np.bincount(slots.cell)
    codes = np.full(len(grid.entities), NO_VALUE, np.int32)
    codes[votes.entities] = slots.code[is_believed]
    ranks = np.arange(len(slots.cell)) - np.flatnonzero(is_believed)[slots.cell]
    is_listed = (slot_counts > 1)[slots.cell] & (ranks <= MAX_ALTERNATIVES)
    cells, listed_votes = slots.cell[is_listed], is_listed[slots.by_vote]
    has_source = np.zeros((len(cells), len(grid.sources)), np.bool_)
    has_source[(is_listed.cumsum() - 1)[slots.by_vote[listed_votes]], votes.source[listed_votes]] = True
    if len(joint := np.flatnonzero(~has_source.any(axis=1) & (slots.code[is_listed] != NO_VALUE))):
        # A list that no source gave has members from several.
        cell_sources = np.logical_or.reduceat(has_source, np.flatnonzero(is_believed[is_listed]))
        has_source[joint] = cell_sources[(is_believed[is_listed].cumsum() - 1)[joint]]
    representatives, source_lists = encode_rows(np.packbits(has_source, axis=1).astype(np.int32))
    names = np.array(grid.sources, object)
    distinct, indexes = np.unique(slots.probability[is_listed], return_inverse=True)
    probabilities = np.array(list(map(floor_probability, distinct.tolist())), np.float64)[indexes]
    return DecidedColumn(
        schema,
        grid.columns[schema.key].values,
        codes,
        Candidates(
            votes.entities[cells], slots.code[is_listed], probabilities, source_lists, slots.contested[cells]
        ),
        [tuple(sorted(names[row])) for row in has_source[representatives]],
    )


def count_source_votes(source_count: int, votes: ColumnVotes, slots: Slots) -> FloatArray:
    """Return a row for each source: its values, outvoted, checked and agreed, and the expected number right.

    A value is checked if another row has a value for its cell, and agreed if another row has the same one.
    """
    is_believed = slots.find_believed()[slots.by_vote]
    is_checked = np.bincount(votes.cell)[votes.cell] > 1
    shares = slots.probability / np.maximum(np.bincount(slots.cell, slots.probability), 1e-9)[slots.cell]
    credits = np.where(slots.contested[votes.cell], shares[slots.by_vote], is_believed) * is_checked
    columns = (None, ~is_believed, is_checked, np.bincount(slots.by_vote)[slots.by_vote] > 1, credits)
    totals = [np.bincount(votes.source, weights, source_count) for weights in columns]
    return np.column_stack(totals).astype(np.float64)


def build_source_columns(
    counts: Mapping[str, FloatArray], copies: Mapping[str, Sequence[str]]
) -> dict[str, list[Any]]:
    """Return the `SOURCE_COLUMNS`, from each source's sum of `count_source_votes`."""
    rows = [
        (
            *(source, round(values), round(outvoted), round(compute_reliability(credit, checked), 3)),
            *(round(checked), round(agreed), ", ".join(copies.get(source, ())) or None),
        )
        for source, source_counts in counts.items()
        for values, outvoted, checked, agreed, credit in [source_counts.tolist()]
    ]
    return {heading: [row[index] for row in rows] for index, heading in enumerate(SOURCE_COLUMNS)}


def format_summary(row_count: int, column_count: int, disputed_count: int, contested_count: int) -> str:
    return (
        f"{format_count(row_count, 'row')} by {format_count(column_count, 'column')}: "
        f"{format_count(disputed_count, 'cell')} disputed, {contested_count:,} of them contested."
    )


@dataclass(frozen=True)
class DecidedTable:
    names: Sequence[str]
    """The name of each entity."""
    columns: Mapping[str, DecidedColumn]
    """By heading, starting with the key columns."""
    key_count: int
    source_counts: Mapping[str, FloatArray]
    copies: Mapping[str, Sequence[str]]
    abbreviated_keys: Sequence[str]

    def count_disputes(self) -> tuple[int, int]:
        """Return the number of disputed cells, and the number of those that are contested."""
        candidates = (column.candidates for column in self.columns.values())
        flags = np.concatenate([column.contested[column.find_believed()] for column in candidates])
        return len(flags), int(flags.sum())

    def describe_size(self) -> str:
        return format_summary(len(self.names), len(self.columns) - self.key_count, *self.count_disputes())

    def build_conflicts(self) -> dict[str, list[Any]]:
        return {heading: cells.tolist() for heading, cells in self.build_conflict_arrays().items()}

    def build_conflict_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the `CONFLICT_COLUMNS`: contested cells first, then by rising probability."""
        names = np.array(self.names, object)
        parts = zip(*(column.build_conflicts(names) for column in self.columns.values()), strict=True)
        columns = dict(zip(CONFLICT_COLUMNS, map(np.concatenate, parts), strict=True))
        order = np.lexsort((columns["probability"], ~columns["contested"]))
        return {heading: cells[order] for heading, cells in columns.items()}

    def build_sources(self) -> dict[str, list[Any]]:
        return build_source_columns(self.source_counts, self.copies)
