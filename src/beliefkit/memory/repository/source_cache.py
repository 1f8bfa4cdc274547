"""Load and cache source records, and compute the attributes that a vote takes from them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import add
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import select

from beliefkit.memory.core.reliability import (
    DEFAULT_COMPLETENESS,
    CheckCounts,
    Credit,
    Prior,
    build_default_row,
    compute_reliability,
)
from beliefkit.memory.core.timing import DEFAULT_LAG
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import source_keys, sources
from beliefkit.memory.repository.copies import CopyGroups
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.sources import RecordTotals, SourceRow

_SELECT_SOURCES_WITH_KEYS = (
    select(*sources.c[SourceRow._fields])
    .add_columns(source_keys.c.trust.label("key_trust"), source_keys.c.checked.label("key_checked"))
    .add_columns(*source_keys.c["key", "confusion", "completeness", "agreed", "upheld", "ruled"])
    .outerjoin(
        source_keys, (source_keys.c.source_id == sources.c.id) & InJsonArray(source_keys.c.key, "keys")
    )
    .where(InJsonArray(sources.c.id, "sources"))
)


class SourceKeyRecord(NamedTuple):
    """The settings and learned statistics of one source on one key."""

    trust: float | None = None
    confusion: Sequence[Sequence[float]] | None = None
    counts: CheckCounts = CheckCounts()
    completeness: float | None = None


class LearnedParameters(NamedTuple):
    """The parameters learned from a namespace, in their stored form."""

    prior: Prior
    sources: Mapping[int, tuple[float, float, int | None]]
    """`(credit, checked, copy_group)` by source id."""
    source_key_records: Mapping[tuple[int, str], SourceKeyRecord]
    keys: Mapping[str, tuple[str | None, str | None]]
    """`(confusion, spread)` JSON by key."""
    half_lives: Mapping[str, int]
    lags: Mapping[int, int]


_EMPTY_RECORD = SourceKeyRecord()


class SourceAttributes(NamedTuple):
    """The attributes that a vote inherits from its source."""

    reliability: float
    key_reliability: float
    fixed: bool
    group: int | None
    counts: CheckCounts
    completeness: float
    lag: int


class SourceCache:
    """Caches sources and their records by key. It is valid until a source record changes."""

    def __init__(self, namespace: NamespaceSession, parameters: LearnedParameters | None = None) -> None:
        """`parameters` overrides the stored source records."""
        self.namespace, self._parameters = namespace, parameters
        self.sources: dict[int, SourceRow] = {}
        self._prior = (parameters or namespace).prior
        self._key_records: dict[str, dict[int, SourceKeyRecord]] = {}
        self._copy_groups = CopyGroups(
            namespace, parameters and {id: s[2] for id, s in parameters.sources.items()}
        )
        self._attribute_cache: dict[int, dict[tuple[str, Credit], SourceAttributes]] = defaultdict(dict)

    def get_trust(self, source_id: int, key: str) -> float | None:
        """Return the reliability that is fixed for the source on `key`, or else on all keys."""
        key_trust = self._key_records.get(key, {}).get(source_id, _EMPTY_RECORD).trust
        return self.sources[source_id].trust if key_trust is None else key_trust

    def load_source_keys(self, ids_by_key: Mapping[str, set[int]]) -> None:
        """Load the uncached records of the given source ids on each key."""
        tx, uncached_ids = self.namespace.tx, []
        missing_keys: dict[int, list[str]] = {}
        for key, source_ids in ids_by_key.items():
            records = self._key_records.setdefault(key, {})
            for source in source_ids.difference(records):
                records[source] = _EMPTY_RECORD
                missing_keys.setdefault(source, []).append(key)
        # Sources that need the same keys share a query, so a write runs one query and an import few.
        queries: dict[str, list[int]] = {}
        for source, key_names in missing_keys.items():
            queries.setdefault(encode_json_array(key_names), []).append(source)
        for keys_json, ids in queries.items():
            for row in tx.fetch_rows(
                _SELECT_SOURCES_WITH_KEYS, sources=encode_json_array(ids), keys=keys_json
            ):
                if row.id not in self.sources:
                    self.sources[row.id] = SourceRow._make(row[: len(SourceRow._fields)])
                    uncached_ids.append(row.id)
                if row.key is not None:
                    counts = CheckCounts(row.agreed, row.key_checked, row.upheld, row.ruled)
                    confusion = row.confusion and from_json(row.confusion)
                    self._key_records[row.key][row.id] = SourceKeyRecord(
                        row.key_trust, confusion, counts, row.completeness
                    )
        if self._parameters:
            self._apply_parameters(self._parameters, uncached_ids, missing_keys)

    def increment_records(self, deltas: RecordTotals) -> None:
        """Add `deltas` to the cached source records, all of which must be loaded."""
        for id, (agreed, checked) in deltas.overall.items():
            source = self.sources[id]
            self.sources[id] = source._replace(
                credit=source.credit + agreed, checked=source.checked + checked
            )
        for (id, key), counts in deltas.by_key.items():
            record = self._key_records[key][id]
            self._key_records[key][id] = record._replace(counts=CheckCounts(*map(add, record.counts, counts)))
        for id in deltas.overall:
            self._attribute_cache.pop(id, None)

    def _apply_parameters(
        self,
        parameters: LearnedParameters,
        source_ids: Iterable[int],
        keys_by_source: Mapping[int, list[str]],
    ) -> None:
        for id in source_ids:
            credit, checked, group = parameters.sources.get(id, (0, 0, None))
            self.sources[id] = self.sources[id]._replace(
                credit=credit, checked=checked, copy_group=group, lag=parameters.lags.get(id)
            )
        for id, key_names in keys_by_source.items():
            for key in key_names:
                learned, records = (
                    parameters.source_key_records.get((id, key), _EMPTY_RECORD),
                    self._key_records[key],
                )
                records[id] = learned._replace(trust=records[id].trust)

    def compute_attributes(self, source_id: int, key: str, excluded: Credit) -> SourceAttributes:
        source, key_record = self.sources[source_id], self._key_records[key][source_id]
        trust = source.trust if key_record.trust is None else key_record.trust
        counts = key_record.counts.add_credit(excluded, -1)
        overall = source.credit - excluded.agreed, source.checked - excluded.checked
        return SourceAttributes(
            compute_reliability(*overall, self._prior, counts) if trust is None else trust,
            compute_reliability(counts.agreed, counts.checked, self._prior, counts),
            trust is not None,
            self._copy_groups.get_group(source_id, source.copy_group, key),
            counts,
            key_record.completeness or DEFAULT_COMPLETENESS,
            DEFAULT_LAG if source.lag is None else source.lag,
        )

    def get_confusion_row(
        self, source_id: int, key: str, value_count: int, claimed_index: int, reliability: float
    ) -> Sequence[float]:
        table = self._key_records[key][source_id].confusion
        return table[claimed_index] if table else build_default_row(value_count, claimed_index, reliability)
