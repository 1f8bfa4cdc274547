"""Source rows: their records, overall and by key, and their fixed reliabilities."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import bindparam, exists, select, text, update

from beliefkit.api.results import KeyRecord, SourceRecord
from beliefkit.memory.core.enums import STANDING
from beliefkit.memory.core.reliability import CheckCounts, Credit, Credits, Prior, compute_reliability
from beliefkit.memory.core.timing import to_days
from beliefkit.memory.db.queries import InJsonArray, Row, Transaction, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import claims, facts, owners, source_keys, sources
from beliefkit.memory.repository.copies import CopyGroups
from beliefkit.memory.repository.keys import upsert_source_key
from beliefkit.memory.repository.namespace import NamespaceSession


class SourceRow(NamedTuple):
    id: int
    name: str
    credit: float
    checked: float
    trust: float | None
    copy_group: int | None
    lag: int | None = None


class RecordTotals(NamedTuple):
    overall: Mapping[int, tuple[float, float]]
    """`(credit, checked)` by source id."""
    by_key: Mapping[tuple[int, str], CheckCounts]


_ZERO_COUNTS = CheckCounts()
_SELECT_SOURCES = select(*sources.c[SourceRow._fields])
_SELECT_SOURCES_BY_ID = _SELECT_SOURCES.where(InJsonArray(sources.c.id, "sources"))
_SELECT_NAMESPACE_SOURCES = _SELECT_SOURCES.where(sources.c.namespace_id == bindparam("namespace")).order_by(
    sources.c.folded
)
_SELECT_GROUPED_SOURCES = _SELECT_NAMESPACE_SOURCES.where(sources.c.copy_group.is_not(None))
_SELECT_KEY_RECORDS = select(*source_keys.c[("source_id", "key", "trust", *CheckCounts._fields)]).where(
    InJsonArray(source_keys.c.source_id, "sources")
)
_SELECT_KEY_RECORD = _SELECT_KEY_RECORDS.where(source_keys.c.key == bindparam("key"))
_SELECT_KEY_TRUST = select(source_keys.c.key, source_keys.c.trust).where(
    source_keys.c.source_id == bindparam("source"), source_keys.c.trust.is_not(None)
)
_SELECT_CONFIGURED_SOURCE = select(sources.c.id).where(
    sources.c.id == bindparam("source"),
    sources.c.trust.is_not(None)
    | exists().where(source_keys.c.source_id == sources.c.id, source_keys.c.trust.is_not(None))
    | exists().where(owners.c.namespace_id == sources.c.namespace_id, owners.c.source_id == sources.c.id),
)
_UPDATE_TRUST = update(sources).where(sources.c.id == bindparam("source")).values(bind_parameters("trust"))
_SELECT_CLAIMED_FACTS = select(facts.c.entity, facts.c.key, facts.c.id).where(
    facts.c.namespace_id == bindparam("namespace"),
    exists().where(
        claims.c.fact_id == facts.c.id, claims.c.role == STANDING, InJsonArray(claims.c.source_id, "sources")
    ),
)
_INCREMENT_CREDIT = (
    update(sources)
    .where(sources.c.id == bindparam("source"))
    .values(credit=sources.c.credit + bindparam("more"), checked=sources.c.checked + bindparam("checks"))
)
# Both databases share this upsert syntax, but SQLAlchemy exposes it only per dialect.
_INCREMENT_COUNTS = text(
    "INSERT INTO bk_source_keys (source_id, key, agreed, checked, upheld, ruled) "
    "VALUES (:source, :key, :agreed, :checked, :upheld, :ruled) ON CONFLICT (source_id, key) DO UPDATE SET "
    + ", ".join(f"{name} = bk_source_keys.{name} + excluded.{name}" for name in CheckCounts._fields)
)


def load_source_rows(
    namespace: NamespaceSession, source_ids: Collection[int] | None = None
) -> dict[int, SourceRow]:
    """Return the rows of `source_ids` by id, or of all sources in name order."""
    statement = _SELECT_NAMESPACE_SOURCES if source_ids is None else _SELECT_SOURCES_BY_ID
    rows = namespace.tx.fetch_rows_as(
        SourceRow, statement, namespace=namespace.id, sources=encode_json_array(source_ids or ())
    )
    return {source.id: source for source in rows}


def load_key_trust(namespace: NamespaceSession, source_id: int) -> dict[str, float]:
    """Return the reliabilities that are fixed for `source_id` on individual keys, sorted by key."""
    rows = namespace.tx.fetch_rows(_SELECT_KEY_TRUST, source=source_id)
    return dict(sorted((row.key, row.trust) for row in rows))


def is_owner_or_fixed(namespace: NamespaceSession, source: str) -> bool:
    """Return whether `source` owns any scope, or has a fixed reliability overall or on any key."""
    source_id = namespace.find_source_id(source) or 0
    return namespace.tx.fetch_scalar(_SELECT_CONFIGURED_SOURCE, source=source_id) is not None


def load_reliability(namespace: NamespaceSession, source: str, key: str) -> float:
    """Return the fixed or learned reliability of `source` on `key`."""
    source_ids = [namespace.find_source_id(source) or 0]
    row = next(iter(load_source_rows(namespace, source_ids).values()), None)
    key_row = namespace.tx.fetch_first(_SELECT_KEY_RECORD, sources=encode_json_array(source_ids), key=key)
    return (
        _compute_key_reliability(row, key_row, namespace.prior)
        if row
        else compute_reliability(0, 0, namespace.prior)
    )


def _compute_key_reliability(source: SourceRow, key_row: Row | None, prior: Prior) -> float:
    trust = key_row.trust if key_row and key_row.trust is not None else source.trust
    if trust is not None:
        return trust
    return round(compute_reliability(source.credit, source.checked, prior, _parse_counts(key_row)), 3)


def _parse_counts(row: Row | None) -> CheckCounts:
    return CheckCounts(row.agreed, row.checked, row.upheld, row.ruled) if row else _ZERO_COUNTS


def load_source_records(
    namespace: NamespaceSession, source_ids: Collection[int] | None = None, key: str | None = None
) -> dict[int, SourceRecord]:
    """Return the records of `source_ids`, or of all sources in name order, on `key` or on all keys."""
    source_rows, prior, copies = (
        load_source_rows(namespace, source_ids),
        namespace.prior,
        _CopyLookup(namespace),
    )
    rows: dict[int, dict[str, Row]] = defaultdict(dict)
    for row in namespace.tx.fetch_rows(
        _SELECT_KEY_RECORDS if key is None else _SELECT_KEY_RECORD,
        sources=encode_json_array(source_rows),
        key=key,
    ):
        if row.checked or row.trust is not None:
            rows[row.source_id][row.key] = row

    def build_key_record(source: SourceRow, key_name: str) -> KeyRecord:
        row = rows[source.id].get(key_name)
        counts = _parse_counts(row)
        trust = row.trust if row and row.trust is not None else source.trust
        return KeyRecord(
            reliability=_compute_key_reliability(source, row, prior),
            fixed=trust is not None,
            copies=copies.list_copies(source, key_name),
            **{count: round(number) for count, number in counts._asdict().items()},
        )

    def build_record(source: SourceRow) -> SourceRecord:
        learned = round(compute_reliability(source.credit, source.checked, prior), 3)
        keys = sorted(rows[source.id].keys() | copies.find_specific_keys(source)) if key is None else [key]
        return SourceRecord(
            source=source.name,
            reliability=learned if source.trust is None else source.trust,
            fixed=source.trust is not None,
            checked=round(source.checked, 2),
            agreed=round(source.credit, 2),
            agreement=round(source.credit / source.checked, 3) if source.checked > 1e-6 else None,
            copies=copies.list_copies(source, None),
            lag_days=None if source.lag is None else to_days(source.lag),
            by_key={name: build_key_record(source, name) for name in keys},
        )

    return {id: build_record(source) for id, source in source_rows.items()}


class _CopyLookup:
    """Looks up the names of the sources that share a vote with a given source."""

    def __init__(self, namespace: NamespaceSession) -> None:
        self._groups = groups = CopyGroups(namespace)
        grouped = {
            row.id: row
            for row in namespace.tx.fetch_rows_as(SourceRow, _SELECT_GROUPED_SOURCES, namespace=namespace.id)
        }
        grouped |= load_source_rows(namespace, groups.names) if groups.names else {}
        self._members: dict[tuple[str | None, int | None], list[str]] = defaultdict(list)
        for member in sorted(grouped.values(), key=lambda row: row.name.casefold()):
            for key in {None, *groups.declared}:
                if (group := groups.get_group(member.id, member.copy_group, key)) is not None:
                    self._members[key, group].append(member.name)

    def list_copies(self, source: SourceRow, key: str | None) -> list[str]:
        key = key if key in self._groups.declared else None
        members = self._members.get((key, self._groups.get_group(source.id, source.copy_group, key)), ())
        return [name for name in members if name != source.name]

    def find_specific_keys(self, source: SourceRow) -> set[str]:
        """Return the keys on which the copies of `source` differ from its copies on all keys."""
        return {
            key
            for key in self._groups.declared
            if key and self.list_copies(source, key) != self.list_copies(source, None)
        }


def save_trust(namespace: NamespaceSession, source: str, trust: float | None, key: str | None) -> int:
    """Set a fixed reliability, or clear it if `trust` is None. Return the source's id."""
    source_id = namespace.ensure_source(source)
    if key is None:
        namespace.tx.execute(_UPDATE_TRUST, source=source_id, trust=trust)
    else:
        upsert_source_key(namespace, source_id, key, trust=trust)
    return source_id


def find_claimed_facts(
    namespace: NamespaceSession, source_ids: Collection[int], key: str | None = None
) -> list[Row]:
    """Return the `entity`, `key` and `id` of each fact with a standing claim from `source_ids`."""
    rows = namespace.tx.fetch_rows(
        _SELECT_CLAIMED_FACTS, namespace=namespace.id, sources=encode_json_array(source_ids)
    )
    return [row for row in rows if key in (None, row.key)]


class CreditDeltas:
    """Accumulates changes to the source records, which always equal the sums of the facts' credits."""

    def __init__(self) -> None:
        self._multipliers: dict[tuple[int, str, Credit], int] = defaultdict(int)

    def add_change(self, key: str, before: Credits, after: Credits) -> None:
        """Record that one fact's credits have changed from `before` to `after`."""
        if before != after:
            for source, credit in before.items():
                self._multipliers[source, key, credit] -= 1
            for source, credit in after.items():
                self._multipliers[source, key, credit] += 1

    def add_credits(self, source_id: int, key: str, credit: Credit, count: int) -> None:
        self._multipliers[source_id, key, credit] += count

    def sum_changes(self) -> RecordTotals:
        overall: dict[int, tuple[float, float]] = {}
        by_key: dict[tuple[int, str], CheckCounts] = {}
        for (source, key, credit), multiplier in self._multipliers.items():
            if multiplier:
                agreed, checked = overall.get(source, (0, 0))
                overall[source] = agreed + multiplier * credit.agreed, checked + multiplier * credit.checked
                by_key[source, key] = by_key.get((source, key), _ZERO_COUNTS).add_credit(credit, multiplier)
        return RecordTotals(overall, by_key)

    def save_changes(self, tx: Transaction) -> None:
        if self._multipliers:
            increment_records(tx, self.sum_changes())
            self._multipliers.clear()


def update_credits(tx: Transaction, key: str, before: Credits, after: Credits) -> None:
    if before != after:
        deltas = CreditDeltas()
        deltas.add_change(key, before, after)
        deltas.save_changes(tx)


def increment_records(tx: Transaction, deltas: RecordTotals) -> None:
    """Add `deltas` to the stored records in source id order, so that two writers cannot deadlock."""
    overall, by_key = sorted(deltas.overall.items()), sorted(deltas.by_key.items())
    tx.execute_many(
        _INCREMENT_CREDIT, [{"source": id, "more": agreed, "checks": n} for id, (agreed, n) in overall]
    )
    tx.execute_many(
        _INCREMENT_COUNTS, [{"source": id, "key": key, **counts._asdict()} for (id, key), counts in by_key]
    )


def load_record_totals(namespace: NamespaceSession) -> RecordTotals:
    source_rows = load_source_rows(namespace)
    rows = namespace.tx.fetch_rows(_SELECT_KEY_RECORDS, sources=encode_json_array(source_rows))
    return RecordTotals(
        {id: (source.credit, source.checked) for id, source in source_rows.items()},
        {
            (row.source_id, row.key): CheckCounts(row.agreed, row.checked, row.upheld, row.ruled)
            for row in rows
        },
    )
