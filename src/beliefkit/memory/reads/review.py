"""The review queue: disputed beliefs, ordered by the expected benefit of a ruling."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import Text, bindparam, cast, exists, func, or_, select

from beliefkit.api.results import KeyCount, QueuedBelief
from beliefkit.common.warning_capture import get_caller_logger
from beliefkit.memory.core.enums import KEY, RULING, STANDING
from beliefkit.memory.core.validation import check_optional_name
from beliefkit.memory.core.values import Document
from beliefkit.memory.db.tables import IdType, beliefs, claims, facts
from beliefkit.memory.dependencies.reports import list_premise_chain, list_violations
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.reads.denied_facts import iter_denied_facts
from beliefkit.memory.reads.reply_size import count_listed_beliefs
from beliefkit.memory.repository.diagnostics import describe_unknown_key, describe_unknown_source
from beliefkit.memory.repository.evidence_version import compute_evidence_version
from beliefkit.memory.repository.facts import FactLoader
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.verdicts import CONTESTED, DISPUTED

logger = get_caller_logger(__name__)

_CHALLENGED_RULING_DOUBT = 0.5
"""The error probability of a ruling that a later claim disputes. Its stored probability remains 1."""

_SELECT_DISPUTES = (
    select(facts.c.key)
    .join(beliefs, beliefs.c.fact_id == facts.c.id)
    .where(facts.c.namespace_id == bindparam("namespace"), beliefs.c.dispute >= bindparam("dispute"))
)
_SELECT_FILTERED_DISPUTES = _SELECT_DISPUTES.where(
    or_(cast(bindparam("key"), Text).is_(None), facts.c.key == bindparam("key")),
    or_(
        cast(bindparam("source"), IdType).is_(None),
        exists().where(
            claims.c.fact_id == facts.c.id,
            claims.c.role == STANDING,
            claims.c.source_id == bindparam("source"),
        ),
    ),
)
_SELECT_QUEUE = _SELECT_FILTERED_DISPUTES.add_columns(facts.c.entity, facts.c.id)
_SELECT_ANY_DISPUTE = _SELECT_FILTERED_DISPUTES.limit(1)
_COUNT_DISPUTES_BY_KEY = _SELECT_FILTERED_DISPUTES.add_columns(func.count().label("facts")).group_by(
    facts.c.key
)
_COUNT_RULINGS_BY_KEY = (
    _SELECT_DISPUTES.add_columns(func.count().label("facts"))
    .join(claims, claims.c.id == beliefs.c.claim_id)
    .where(claims.c.kind == RULING)
    .group_by(facts.c.key)
)


class _Dispute(NamedTuple):
    doubt: float
    """The probability that a ruling would correct the belief."""
    entity: str
    key: str
    fact_id: int
    contested: bool


class ReviewFilter(NamedTuple):
    """Criteria that select disputes. The field names are SQL parameter names."""

    namespace: int
    dispute: int
    key: str | None
    source: int | None


def build_review_filter(
    namespace: NamespaceSession, disputed: bool, key: str | None, source: str | None
) -> ReviewFilter:
    key, source = check_optional_name("key", key), check_optional_name("source", source)
    key = key and namespace.resolve_name(KEY, key)
    source_id = None if source is None else namespace.find_source_id(source) or 0
    criteria = ReviewFilter(namespace.id, DISPUTED if disputed else CONTESTED, key, source_id)
    # Warn about a misspelled name, which would otherwise look like an empty queue.
    if (key or source) and namespace.tx.fetch_first(_SELECT_ANY_DISPUTE, **criteria._asdict()) is None:
        warnings = (
            key and describe_unknown_key(namespace, key),
            source and describe_unknown_source(namespace, source),
        )
        if warning := " ".join(filter(None, warnings)):
            logger.warning("%s", warning)
    return criteria


def list_review_queue(
    namespace: NamespaceSession,
    criteria: ReviewFilter,
    limit: int,
    offset: int,
    notes: Mapping[int, Document],
) -> list[QueuedBelief]:
    """Return a page of the queue. `notes` has the beliefs of the notes that a rival disputes, by fact id."""
    groups: dict[object, list[_Dispute]] = defaultdict(list)
    denied = _load_denied_facts(namespace, criteria) | dict(notes)
    for fact_id, belief in denied.items():
        names = belief["entity"], belief["key"]
        groups[fact_id].append(_Dispute(_estimate_doubt(belief), *names, fact_id, belief["contested"]))
    rows = [
        row for row in namespace.tx.fetch_rows(_SELECT_QUEUE, **criteria._asdict()) if row.id not in notes
    ]
    count_listed_beliefs(len(rows))
    for row, (_, text) in zip(rows, load_beliefs(namespace, [row.id for row in rows]), strict=True):
        belief = from_json(text)
        dispute = _Dispute(_estimate_doubt(belief), row.entity, row.key, row.id, belief["contested"])
        groups[row.key, _get_opposing_sources(belief) or row.id].append(dispute)
    ruling_counts = dict(
        namespace.tx.fetch_rows(_COUNT_RULINGS_BY_KEY, namespace=namespace.id, dispute=DISPUTED)
    )
    ranked = sorted(
        (not item.contested, -gain, item.entity, item.key, item.fact_id)
        for group in groups.values()
        for gain, item in _estimate_gains(group, ruling_counts)
    )
    fact_ids = [fact_id for *_, fact_id in ranked[offset : offset + limit]]
    return load_queued_beliefs(namespace, fact_ids, denied)


def load_queued_beliefs(
    namespace: NamespaceSession, fact_ids: Sequence[int], denied: Mapping[int, Document] | None = None
) -> list[QueuedBelief]:
    """Load the beliefs of `fact_ids`. `denied` has the entries that are not stored beliefs."""
    loader = FactLoader(namespace)
    return [
        QueuedBelief.model_validate(
            document
            | {
                "evidence_version": compute_evidence_version(loader, fact),
                "violations": list_violations(namespace, fact.id) if fact.is_violating else [],
                "premises": list_premise_chain(loader, fact) if any(c.premises for c in fact.claims) else [],
            }
        )
        for batch in split_batches(fact_ids)
        for fact in loader.load_facts(batch)
        if (document := (denied or {}).get(fact.id) or fact.parse_belief())
    ]


def count_disputes(
    namespace: NamespaceSession, criteria: ReviewFilter, notes: Mapping[int, Document]
) -> list[KeyCount]:
    counts = Counter[str](dict(namespace.tx.fetch_rows(_COUNT_DISPUTES_BY_KEY, **criteria._asdict())))
    counts.update(belief["key"] for belief in _load_denied_facts(namespace, criteria).values())
    counts.update(belief["key"] for belief in notes.values())
    return [
        KeyCount(key=key, facts=counts[key]) for key in sorted(counts, key=lambda key: (-counts[key], key))
    ]


def _load_denied_facts(namespace: NamespaceSession, criteria: ReviewFilter) -> dict[int, Document]:
    contested_only = criteria.dispute == CONTESTED
    return dict(iter_denied_facts(namespace, criteria.key, criteria.source, contested_only=contested_only))


def _estimate_doubt(belief: Document) -> float:
    if belief["decided_by"] == "person":
        return _CHALLENGED_RULING_DOUBT * bool(belief["contested"])
    probability: float = belief["probability"]
    return 1 - probability


def _get_opposing_sources(belief: Document) -> frozenset[str]:
    """Return the sources that a ruling would compare, or none if their records do not decide the fact."""
    if belief["decided_by"] in ("person", "owner") or not belief["alternatives"]:
        return frozenset()
    return frozenset([belief["source"], *belief["alternatives"][0]["sources"]])


def _estimate_gains(
    group: Sequence[_Dispute], ruling_counts: Mapping[str, int]
) -> Iterator[tuple[float, _Dispute]]:
    """Yield the expected number of beliefs that each ruling would correct, most doubtful first.

    The disputes in `group` involve the same sources on one key, so a ruling also informs the others. With a
    uniform prior on which source is better, n rulings remove about n / (2n + 2) of their doubt.
    """
    remaining = sum(sorted(dispute.doubt for dispute in group))
    ordered = sorted(group, key=lambda dispute: (-dispute.doubt, dispute.entity))
    for rulings, dispute in enumerate(ordered, ruling_counts.get(group[0].key, 0)):
        remaining -= dispute.doubt
        yield round(dispute.doubt + remaining / (2 * (rulings + 1) * (rulings + 2)), 9), dispute
