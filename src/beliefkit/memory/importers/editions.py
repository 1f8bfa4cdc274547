"""Compare a file imported with `replace` with its sources' standing claims, and refuse a doubtful one.

Rows and cells are compared as 64-bit hashes, so the file's claims are not kept.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefkit.api.results import ChangedBelief
from beliefkit.common.arrays import find_members, sort_unique
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.timestamps import to_short_iso_string
from beliefkit.memory.db.queries import Row
from beliefkit.memory.importers.claim_batch import ClaimBatch
from beliefkit.memory.importers.options import ImportOptions
from beliefkit.tables.columns import EncodedColumn, RowMask, encode_cells

Hashes = NDArray[np.int64]
_UNDATED = np.iinfo(np.int64).min
_MULTIPLIER = 0x2545F4914F6CDD1D


class _Cells(NamedTuple):
    """One item for each claim. `date` is its stated `observed_at`, or `_UNDATED`."""

    source: Hashes
    entity: Hashes
    key: Hashes
    value: Hashes
    date: Hashes

    def select_rows(self, mask: RowMask) -> "_Cells":
        return _Cells(*(column[mask] for column in self))

    def select_latest(self) -> "_Cells":
        """Drop the claims that have a later one from the same source on the same fact."""
        _, groups = np.unique(_combine_hashes(self.source, self.entity, self.key), return_inverse=True)
        dates = np.where(self.date == _UNDATED, np.iinfo(np.int64).max, self.date)
        latest_dates = np.full(len(groups), _UNDATED)
        np.maximum.at(latest_dates, groups, dates)
        return self.select_rows(dates == latest_dates[groups])


class EditionComparison:
    """Call `add_batch` with all of the file's claims, and then `set_earlier_claims`.

    A row of a wide table is an entity, and a row of a long table is a fact.
    """

    def __init__(self, name: str, options: ImportOptions) -> None:
        self._name, self._options = name, options
        self._parts: list[_Cells] = []

    def add_batch(self, batch: ClaimBatch) -> None:
        sources = batch["source"].map_cells(lambda name: name and fold_case(name))
        self._parts.append(
            _hash_cells(sources, *(batch[name] for name in ("entity", "key", "value", "observed_at")))
        )

    def set_earlier_claims(self, claims: Sequence[Row], source_names: dict[int, str]) -> None:
        """Set the rows from `load_earlier_claims`. `source_names` has the file's sources by id."""
        self._new = _Cells(*map(np.concatenate, zip(*self._parts, strict=True)))
        self._parts, self._source_names = [], source_names
        self._earlier_keys = {claim.key for claim in claims}
        self._old = _hash_cells(
            encode_cells([claim.source_id for claim in claims]).map_cells(
                lambda id: fold_case(source_names[id])
            ),
            encode_cells([claim.entity for claim in claims]),
            encode_cells([claim.key for claim in claims]),
            encode_cells([claim.value for claim in claims]),
            encode_cells([None if c.observed_at == c.recorded_at else c.observed_at for c in claims]),
        )
        self._import_times = np.array(
            [claim.recorded_at if claim.edition else _UNDATED for claim in claims], np.int64
        )

    def check_edition(self, *, allow_older: bool, allow_shrink: bool) -> None:
        """Raise `InvalidInput` if a source's edition is older than its standing one, or drops most rows."""
        problems: list[str] = []
        old_groups, new_groups = _group_rows(self._old.source), _group_rows(self._new.source)
        old_rows, new_rows = self._hash_rows(self._old), self._hash_rows(self._new)
        for name in dict.fromkeys(self._source_names.values()):
            if (old := old_groups.get(source := hash(fold_case(name)))) is None:
                continue
            new = new_groups[source]
            if not allow_older:
                problems += self._describe_older_edition(name, old, new)
            if not allow_shrink:
                problems += self._describe_dropped_rows(name, sort_unique(old_rows[old]), new_rows[new])
            if problems:
                message = Message(*(part for problem in problems for part in (" ", problem)))
                raise InvalidInput(Message(f"{self._name} was not imported.", message))

    def count_rows(self) -> dict[str, int]:
        """Return the row counts of `ImportResult`. Only columns that both editions have can change a row."""
        old, new = self._old.select_latest(), self._new.select_latest()
        old_rows, new_rows = self._hash_rows(old), self._hash_rows(new)
        old_cells, new_cells = (_combine_hashes(c.source, c.entity, c.key, c.value) for c in (old, new))
        column = "source" if self._options.key and self._options.entity_column else "key"
        old_columns, new_columns = getattr(old, column), getattr(new, column)
        different_rows = np.append(
            old_rows[~find_members(old_cells, new_cells) & find_members(old_columns, new_columns)],
            new_rows[~find_members(new_cells, old_cells) & find_members(new_columns, old_columns)],
        )
        old_rows, new_rows = sort_unique(old_rows), sort_unique(new_rows)
        kept_rows = old_rows[find_members(old_rows, new_rows)]
        return {
            "rows_added": len(new_rows) - len(kept_rows),
            "rows_removed": len(old_rows) - len(kept_rows),
            "rows_changed": int(find_members(kept_rows, different_rows).sum()),
        }

    def list_new_keys(self, keys: Collection[str]) -> list[str]:
        """Return those of `keys` that the earlier edition, if there is one, had no value for."""
        return [key for key in keys if key not in self._earlier_keys] if self._earlier_keys else []

    def _hash_rows(self, cells: _Cells) -> Hashes:
        if self._options.entity_column is None:
            return _combine_hashes(cells.source, cells.entity, cells.key)
        return cells.entity if self._options.key else _combine_hashes(cells.source, cells.entity)

    def _describe_older_edition(self, source: str, old: Hashes, new: Hashes) -> list[str]:
        """An edition is as recent as its latest stated date or, if it states none, as its import."""
        imported = old[self._import_times[old] != _UNDATED]
        if not len(imported) or (new_date := int(self._new.date[new].max())) == _UNDATED:
            return []
        stated_date = int(self._old.date[imported].max())
        old_date = int(self._import_times[imported].max()) if stated_date == _UNDATED else stated_date
        if new_date >= old_date:
            return []
        origin = "was imported without a date on" if stated_date == _UNDATED else "is dated"
        return [
            Message(
                f"It is older than the edition of {quote_value(source)} that it would replace: its latest "
                f"date is {to_short_iso_string(new_date)}, and that edition {origin} "
                f"{to_short_iso_string(old_date)}. To go back to it, add ",
                Parameter("allow_older", True),
                ".",
            )
        ]

    def _describe_dropped_rows(self, source: str, old_rows: Hashes, new_rows: Hashes) -> list[str]:
        dropped_count = int((~find_members(old_rows, new_rows)).sum())
        if 2 * dropped_count <= len(old_rows):
            return []
        return [
            Message(
                f"It lacks {dropped_count:,} of the {format_count(len(old_rows), 'row')} that "
                f"{quote_value(source)} has now, so it may be cut off or name its entities differently. To "
                "withdraw those rows, add ",
                Parameter("allow_shrink", True),
                ".",
            )
        ]


def omit_new_keys(changes: Sequence[ChangedBelief], new_keys: Collection[str]) -> list[ChangedBelief]:
    """Drop the first beliefs of `new_keys`, which would be one change for each row."""
    keys = set(new_keys)
    return [change for change in changes if not (change.before is None and change.key in keys)]


def _hash_cells(
    sources: EncodedColumn,
    entities: EncodedColumn,
    keys: EncodedColumn,
    values: EncodedColumn,
    dates: EncodedColumn,
) -> _Cells:
    def to_array(column: EncodedColumn) -> Hashes:
        return np.array(column.cells, np.int64)[column.codes]

    # Without quotes, a frame's 120 equals a file's "120".
    texts = sources, entities, keys, values.map_cells(lambda value: value.strip('"'))
    times = dates.map_cells(lambda date: _UNDATED if date is None else date)
    return _Cells._make(map(to_array, [*(column.map_cells(hash) for column in texts), times]))


def _combine_hashes(first: Hashes, *others: Hashes) -> Hashes:
    for other in others:
        first = first * _MULTIPLIER + other
    return first


def _group_rows(hashes: Hashes) -> dict[int, Any]:
    order = np.argsort(hashes, kind="stable")
    distinct, starts = np.unique(hashes[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))
