"""Random samples of disputed facts, and what the rulings on them say about the store's beliefs.

People rule on a fact because it looks wrong, so only the rulings on randomly drawn facts are representative.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b
from heapq import nsmallest
from typing import NamedTuple

from sqlalchemy import Text, bindparam, cast, exists, func, literal_column, or_, select, update

from beliefkit.memory.core.enums import RULING, STANDING
from beliefkit.memory.core.reliability import Credits
from beliefkit.memory.core.values import encode_json, parse_stored_value
from beliefkit.memory.db.queries import InJsonArray, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import beliefs, claims, facts, namespaces
from beliefkit.memory.repository.beliefs import FactEvaluation, evaluate_facts
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.members import parse_ruled_members
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.verdicts import DISPUTED

FROM_ONE_KEY, FROM_ALL_KEYS = 1, 2
"""Values of a fact's `sampled` column: the population that it was drawn from. 0 means never drawn."""

_IN_NAMESPACE = facts.c.namespace_id == bindparam("namespace")
_HAS_RULING = exists().where(
    claims.c.fact_id == facts.c.id, claims.c.role == STANDING, claims.c.kind == RULING
)
_SELECT_UNRULED = (
    select(facts.c.key)
    .join(beliefs, beliefs.c.fact_id == facts.c.id)
    .where(_IN_NAMESPACE, beliefs.c.dispute >= DISPUTED, ~_HAS_RULING)
)
_SELECT_POPULATION = _SELECT_UNRULED.add_columns(facts.c.entity, facts.c.id).where(
    or_(cast(bindparam("key"), Text).is_(None), facts.c.key == bindparam("key"))
)
_COUNT_POPULATION = _SELECT_UNRULED.add_columns(func.count().label("facts")).group_by(facts.c.key)
# A literal lets both databases match the partial index.
_SELECT_RULED_SAMPLE = (
    select(facts.c.id, facts.c.sampled)
    .where(_IN_NAMESPACE, facts.c.sampled > literal_column("0"), _HAS_RULING)
    .order_by(facts.c.id.desc())
    .limit(bindparam("most"))
)
_MARK_SAMPLED = (
    update(facts)
    .where(InJsonArray(facts.c.id, "facts"), facts.c.namespace_id + 0 == bindparam("namespace"))
    .where(facts.c.sampled < bindparam("population"), ~_HAS_RULING)
    .values(sampled=bindparam("population"))
)
_UPDATE_CALIBRATION = (
    update(namespaces).where(namespaces.c.id == bindparam("namespace")).values(bind_parameters("calibration"))
)
_MAX_SAMPLED_RULINGS = 2_000
"""Only this many are used, which bounds the time of a refresh. They give a share to about two points."""


class SampledRuling(NamedTuple):
    fact: FactState
    population: int
    evaluation: FactEvaluation
    """The uncalibrated decision without the ruling, the claims after it, and the credit that it gave."""
    is_upheld: bool


def draw_sample(namespace: NamespaceSession, key: str | None, size: int, seed: int) -> list[int]:
    """Return the ids of up to `size` disputed facts without a ruling, uniformly and in random order.

    The order is that of a hash of `seed` and the names, so a larger sample extends a smaller one.
    """
    rows = namespace.tx.fetch_rows(_SELECT_POPULATION, namespace=namespace.id, key=key)
    ranked = ((blake2b(encode_json([seed, row.entity, row.key]).encode()).digest(), row.id) for row in rows)
    return [id for _, id in nsmallest(size, ranked)]


def mark_sampled(namespace: NamespaceSession, fact_ids: Sequence[int], population: int) -> None:
    namespace.tx.execute(
        _MARK_SAMPLED, namespace=namespace.id, facts=encode_json_array(fact_ids), population=population
    )


def count_population(namespace: NamespaceSession) -> dict[str, int]:
    """Return the number of disputed facts without a ruling, by key."""
    return dict(namespace.tx.fetch_rows(_COUNT_POPULATION, namespace=namespace.id))


def iter_sampled_rulings(
    loader: FactLoader, get_credits: Callable[[FactState], Credits] = FactState.parse_credits
) -> Iterator[SampledRuling]:
    """Compare each sampled ruling with what would be believed without it.

    The rulings have changed the source records, so the belief at the time of a ruling would measure a store
    that no longer exists. This is leave-one-out cross-validation of the current one.
    """
    namespace = loader.namespace
    populations = dict(
        namespace.tx.fetch_rows(_SELECT_RULED_SAMPLE, namespace=namespace.id, most=_MAX_SAMPLED_RULINGS)
    )
    for batch in split_batches(list(populations), 64):
        cases, rulings = [], []
        for fact in loader.load_facts(batch):
            if ruling := fact.ruling:
                earlier_claims = [c for c in fact.claims if c.kind != RULING and c.last_update_id < ruling.id]
                unruled = replace(fact, claims=earlier_claims, stored_belief=None, last_evaluated_id=0)
                evidence = loader.build_evidence(unruled, get_credits(fact))
                evidence.calibration = None
                cases.append((unruled, evidence))
                rulings.append(ruling)
        evaluations = evaluate_facts(loader, cases, explain=False)
        for (fact, _), ruling, evaluation in zip(cases, rulings, evaluations, strict=True):
            if not (belief := evaluation.belief):
                continue
            schema, comparator = fact.schema, fact.schema.comparator
            if schema.many:
                ruled_members = schema.get_believed_tokens(parse_ruled_members(ruling))
                is_upheld = ruled_members == schema.get_believed_tokens(belief["value"])
            else:
                ruled_token = parse_stored_value(ruling.value, comparator).token
                is_upheld = comparator.is_agreeing(ruled_token, comparator.to_token(belief["value"]))
            yield SampledRuling(fact, populations[fact.id], evaluation, is_upheld)


def save_calibration(namespace: NamespaceSession, calibration_json: str | None) -> None:
    if calibration_json != namespace.calibration:
        namespace.calibration = calibration_json
        namespace.tx.execute(_UPDATE_CALIBRATION, namespace=namespace.id, calibration=calibration_json)
