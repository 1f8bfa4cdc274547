"""Report storage usage by namespace and for the largest facts."""

from collections import Counter, defaultdict
from heapq import heappush, heappushpop

from sqlalchemy import func, select

from beliefkit.api.results import FactSize, NamespaceSize, Stats
from beliefkit.memory.db.queries import InJsonArray, Transaction, encode_json_array
from beliefkit.memory.db.tables import claims, facts, namespaces, verdicts

_LARGEST_FACT_COUNT = 10
_COUNT_FIELDS = ("facts", "claims", "verdicts", "characters")
_CLAIM_TEXT = func.coalesce(claims.c.summary, "") + func.coalesce(claims.c.metadata, "") + claims.c.value
_VERDICT_TEXT = func.coalesce(verdicts.c.belief, "") + verdicts.c.reason + verdicts.c.weights
_VERDICT_SIZE = func.length(_VERDICT_TEXT) + func.coalesce(
    func.length(verdicts.c.packed), func.length(verdicts.c.typed), 0
)
_IS_FACT_CLAIM, _IS_FACT_VERDICT = claims.c.fact_id == facts.c.id, verdicts.c.fact_id == facts.c.id
_SELECT_FACT_SIZES = select(
    facts.c.id,
    facts.c.namespace_id,
    select(func.count()).where(_IS_FACT_CLAIM).scalar_subquery(),
    select(func.count()).where(_IS_FACT_VERDICT).scalar_subquery(),
    select(func.sum(func.length(_CLAIM_TEXT))).where(_IS_FACT_CLAIM).scalar_subquery(),
    select(func.sum(_VERDICT_SIZE)).where(_IS_FACT_VERDICT).scalar_subquery(),
).where(facts.c.namespace_id > 0)
_SELECT_NAMESPACES = select(namespaces.c.id, namespaces.c.name)
_SELECT_FACT_NAMES = select(facts.c.id, facts.c.namespace_id, facts.c.entity, facts.c.key).where(
    InJsonArray(facts.c.id, "facts")
)


def compute_statistics(tx: Transaction) -> Stats:
    """Compute storage statistics in one streaming pass over all claims and verdicts."""
    totals: dict[int, Counter[str]] = defaultdict(Counter)
    largest: list[tuple[int, int, int, int]] = []
    for fact_id, namespace_id, claim_count, verdict_count, *lengths in tx.stream_rows(_SELECT_FACT_SIZES):
        size = sum(int(length or 0) for length in lengths)
        totals[namespace_id].update(facts=1, claims=claim_count, verdicts=verdict_count, characters=size)
        (heappush if len(largest) < _LARGEST_FACT_COUNT else heappushpop)(
            largest, (size, fact_id, claim_count, verdict_count)
        )
    namespace_names: dict[int, str] = dict(tx.fetch_rows(_SELECT_NAMESPACES))
    fact_rows = {
        row.id: row
        for row in tx.fetch_rows(
            _SELECT_FACT_NAMES, facts=encode_json_array(fact_id for _, fact_id, _, _ in largest)
        )
    }
    by_namespace = [
        NamespaceSize(namespace=name, **{field: totals[namespace_id][field] for field in _COUNT_FIELDS})
        for namespace_id, name in namespace_names.items()
    ]
    return Stats(
        namespaces=sorted(by_namespace, key=lambda usage: (-usage.characters, usage.namespace)),
        largest=[
            FactSize(
                namespace=namespace_names[fact_rows[fact_id].namespace_id],
                entity=fact_rows[fact_id].entity,
                key=fact_rows[fact_id].key,
                claims=claim_count,
                verdicts=verdict_count,
                characters=size,
            )
            for size, fact_id, claim_count, verdict_count in sorted(largest, reverse=True)
        ],
    )
