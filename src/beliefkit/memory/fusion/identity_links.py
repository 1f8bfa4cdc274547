"""The table from each input row to its entity, and its use as the next run's `previous`."""

import hashlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from beliefkit.common.errors import InvalidInput
from beliefkit.memory.fusion.identity_own_ids import format_cell
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.importers.claim_reader import parse_name_cell
from beliefkit.memory.learning.votes import FloatArray, IntArray
from beliefkit.tables import ExpectedColumns, TableInput, read_table

_MAX_HASHED_COLUMNS = 12
_MIN_UNCHANGED_CELLS = 2
"""A row without a key is recognized if most of its values, and at least this many, are unchanged."""
_MAX_CANDIDATES = 20
_PREVIOUS_HEADINGS = ("source", "entity", "key", "fingerprint")


class RowLabel(NamedTuple):
    """What recognizes a row in another edition of its table."""

    source: str
    key: str
    """The row's key, or else its source's own id for it, or an empty string."""
    fingerprint: str
    """A hash of each of its cells. That of a blank cell is empty."""

    def compute_digest(self) -> str:
        return hashlib.sha256((self.key + self.fingerprint).encode()).hexdigest()[:12]


PreviousLinks = Sequence[tuple[RowLabel, str]]
"""Each row of an earlier run, and the name of its entity."""


@dataclass(frozen=True)
class RowLabels:
    """Computes the label of each row of all tables, when first needed."""

    tables: Sequence[LoadedTable]
    """Without key columns."""
    key_codes: IntArray
    key_names: Sequence[str]
    id_columns: Sequence[str]

    @cached_property
    def labels(self) -> list[RowLabel]:
        sources = [source for table in self.tables for source in [table.source] * table.row_count]
        keys = map([*self.key_names, ""].__getitem__, self.key_codes.tolist())
        ids = (text for table in self.tables for text in self._list_ids(table))
        fingerprints = (
            text
            for table in self.tables
            for text in _compute_fingerprints(table.drop_columns(self.id_columns))
        )
        return list(
            map(
                RowLabel,
                sources,
                (key or own_id for key, own_id in zip(keys, ids, strict=True)),
                fingerprints,
            )
        )

    def _list_ids(self, table: LoadedTable) -> list[str]:
        for name in self.id_columns:
            if column := table.columns.get(name):
                return list(map(list(map(format_cell, column.cells)).__getitem__, column.codes.tolist()))
        return [""] * table.row_count


def _compute_fingerprints(table: LoadedTable) -> Iterator[str]:
    columns = [["h"] * table.row_count]  # The letter keeps a spreadsheet from reading a number or a formula.
    for _, (codes, cells) in sorted(table.columns.items())[:_MAX_HASHED_COLUMNS]:
        hashes = ["" if cell is None else f"{zlib.crc32(format_cell(cell).encode()):x}" for cell in cells]
        columns.append(list(map(hashes.__getitem__, codes.tolist())))
    return map(".".join, zip(*columns, strict=True))


def build_link_columns(
    labels: RowLabels, entities: IntArray, names: Sequence[str], probabilities: FloatArray
) -> dict[str, list[Any]]:
    """Return one row for each input row. A skipped row has no entity and no probability."""
    sources, keys, fingerprints = zip(*labels.labels, strict=True)
    return {
        "source": list(sources),
        "row": [row for table in labels.tables for row in range(table.row_count)],
        "entity": list(map([*names, None].__getitem__, entities.tolist())),
        "probability": np.where(entities < 0, np.array(None), probabilities).tolist(),
        "key": [key or None for key in keys],
        "fingerprint": list(fingerprints),
    }


def read_previous_links(data: TableInput) -> PreviousLinks:
    hint = "The previous run is given by its links, or by its workbook, which has them on the sheet Links."
    table = read_table(data, ExpectedColumns(_PREVIOUS_HEADINGS, hint=hint))
    links = []
    for row_number, cells in table:
        source, entity, key, fingerprint = map(
            dict(zip(table.columns, cells, strict=True)).get, _PREVIOUS_HEADINGS
        )
        try:
            if entity not in (None, ""):
                label = RowLabel(format_cell(source), format_cell(key), format_cell(fingerprint))
                links.append((label, parse_name_cell("entity", entity)))
        except InvalidInput as error:
            raise table.build_row_error(row_number, error) from error
    return links


def recover_names(
    previous: PreviousLinks, labels: Sequence[RowLabel], entities: IntArray, is_key_shared: bool
) -> dict[int, str]:
    """Give each earlier name to the entity that has most of its rows, preferring one whose key it is."""
    recognizer = _RowRecognizer(previous, labels, np.flatnonzero(entities >= 0).tolist())
    # A file's name, and so its source, often changes with each edition.
    recognizer.pair_equal_rows(lambda label: (label.key, label.fingerprint))
    if is_key_shared:
        recognizer.pair_by_key()
        recognizer.pair_edited_rows(lambda label: not label.key)
    else:
        # A source's own ids may be renumbered in each edition, so the values come first.
        recognizer.pair_equal_rows(lambda label: label.fingerprint)
        recognizer.pair_edited_rows(lambda label: True)
        recognizer.pair_by_key(recognizer.list_renumbered_sources())
    votes = Counter(
        (entities.item(row), previous[index][1]) for row, index in recognizer.index_by_row.items()
    )
    keyed = {(entities.item(row), labels[row].key) for row in recognizer.index_by_row}
    names: dict[int, str] = {}
    used: set[str] = set()
    for entity, name in sorted(votes, key=lambda vote: (vote not in keyed, -votes[vote])):
        if entity not in names and name not in used:
            used.add(names.setdefault(entity, name))
    return names


class _RowRecognizer:
    """Pairs the current rows with the previous ones. Each step sees only those that are still unpaired."""

    def __init__(self, previous: PreviousLinks, labels: Sequence[RowLabel], rows: Sequence[int]) -> None:
        self._previous, self._labels = previous, labels
        self._old = {index: label for index, (label, _) in enumerate(previous)}
        self._new = {row: labels[row] for row in rows}
        self.index_by_row: dict[int, int] = {}

    def pair_equal_rows(self, get_identity: Callable[[RowLabel], Hashable]) -> None:
        """Pair the rows with equal identities. Several such rows are paired in order."""
        indexes_by_identity = defaultdict(list)
        for index, label in reversed(self._old.items()):
            indexes_by_identity[get_identity(label)].append(index)
        for row, label in list(self._new.items()):
            if indexes := indexes_by_identity.get(get_identity(label)):
                self._record_pair(row, indexes.pop())

    def pair_by_key(self, excluded_sources: Collection[str] = ()) -> None:
        indexes_by_key = defaultdict(list)
        for index, label in self._old.items():
            if label.key and label.source not in excluded_sources:
                indexes_by_key[label.source, label.key].append(index)
        for row, label in list(self._new.items()):
            if len(indexes := indexes_by_key.pop((label.source, label.key), [])) == 1:
                self._record_pair(row, indexes[0])

    def pair_edited_rows(self, is_eligible: Callable[[RowLabel], bool]) -> None:
        """Pair the rows that share most values, in any columns. One value must be peculiar to the entity."""
        old = {index: _parse_hashes(label) for index, label in self._old.items() if is_eligible(label)}
        if not (old and self._new):
            return
        name_by_hash: dict[str, str | None] = {}
        for label, name in self._previous:
            for value in _parse_hashes(label):
                name_by_hash[value] = name if name_by_hash.get(value, name) == name else None
        indexes_by_hash = defaultdict(list)
        for index, values in old.items():
            for value in filter(name_by_hash.get, values):
                indexes_by_hash[value].append(index)
        candidates = []
        for row, label in self._new.items():
            values = _parse_hashes(label) if is_eligible(label) else set()
            for index in {i for value in values for i in indexes_by_hash.get(value, [])[:_MAX_CANDIDATES]}:
                count = len(values & old[index])
                if count >= _MIN_UNCHANGED_CELLS and 2 * count > min(len(values), len(old[index])):
                    candidates.append((-count, row, index))
        for _, row, index in sorted(candidates):
            if row in self._new and index in self._old:
                self._record_pair(row, index)

    def list_renumbered_sources(self) -> list[str]:
        """Return the sources in which over a tenth of the paired rows have another id than before."""
        balances = Counter[str]()
        for row, index in self.index_by_row.items():
            label, old_label = self._labels[row], self._previous[index][0]
            balances[label.source] += -1 if label.key == old_label.key else 9
        return [source for source, balance in balances.items() if balance > 0]

    def _record_pair(self, row: int, index: int) -> None:
        self.index_by_row[row] = index
        del self._new[row], self._old[index]


def _parse_hashes(label: RowLabel) -> set[str]:
    return set(label.fingerprint.split(".")[1:]) - {""}
