"""Load facts with their claims and schemas, and build evidence for a policy."""

import struct
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import ColumnElement, bindparam, func, select

from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.enums import ADDITION, DENIAL, OVERWRITE, RULING, STANDING
from beliefkit.memory.core.reliability import (
    NO_CREDIT,
    Credit,
    Credits,
)
from beliefkit.memory.core.ruling_calibration import parse_key_calibration
from beliefkit.memory.core.schema import DEFAULT_SCHEMA, KeySchema, hash_value_token, parse_key_schema
from beliefkit.memory.core.typed_verdicts import unpack_belief
from beliefkit.memory.core.values import encode_json, normalize_value, parse_stored_value
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import beliefs, claims, facts, keys
from beliefkit.memory.policies.base import Evidence, Vote
from beliefkit.memory.repository.agents import MAX_SOURCES_PER_WRITE, AgentLookup
from beliefkit.memory.repository.cascades import enqueue_changed_facts
from beliefkit.memory.repository.claims import (
    INHERITED_FIELDS,
    IS_ACTIVE,
    STATED_COLUMNS,
    StoredClaim,
    join_list_claims,
    load_active_claims,
    save_standing_claims,
    select_standing_claims,
)
from beliefkit.memory.repository.dependency_state import DependencyState, filter_violating_ids
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.owners import OwnerIndex, load_owners_by_scope
from beliefkit.memory.repository.rendering import (
    QuotedClaim,
    load_quoted_claims,
    render_belief,
)
from beliefkit.memory.repository.source_cache import LearnedParameters, SourceCache
from beliefkit.memory.repository.sources import CreditDeltas

MAX_CLAIM_ID = 2**62
_get_agent = attrgetter("agent")


def _build_inherited_column(name: str) -> ColumnElement[str]:
    earlier_claims = claims.alias()
    inherited = select(earlier_claims.c[name]).where(earlier_claims.c.id == claims.c[f"{name}_id"])
    return func.coalesce(claims.c[name], inherited.scalar_subquery()).label(name)


def _build_claim_column(name: str) -> ColumnElement[Any]:
    if name == "replaced_value":
        replaced = claims.alias()
        return select(replaced.c.value).where(replaced.c.id == claims.c.replaced_id).label(name)
    return _build_inherited_column(name) if f"{name}_id" in INHERITED_FIELDS else claims.c[name]


_SELECT_FACTS = (
    select(facts.c.id, facts.c.entity, facts.c.key, keys.c.key.label("known_key"))
    .add_columns(
        *keys.c["rules", "confusion", "spread", "learned_half_life"],
        *beliefs.c["claim_id", "document", "weight", "credits", "typed"],
    )
    .outerjoin(keys, (keys.c.namespace_id == bindparam("namespace")) & (keys.c.key == facts.c.key))
    .outerjoin(beliefs, beliefs.c.fact_id == facts.c.id)
    # Include an import's staged facts, but not another namespace's fact that reuses a deleted id.
    .where(InJsonArray(facts.c.id, "facts"), func.abs(facts.c.namespace_id) == bindparam("namespace"))
)
_SELECT_CREDITS = (
    select(facts.c.key, beliefs.c.credits)
    .join_from(facts, beliefs, beliefs.c.fact_id == facts.c.id)
    .where(InJsonArray(facts.c.id, "facts"))
)
_SELECT_STANDING_CLAIMS = select(*map(_build_claim_column, StoredClaim._fields)).where(
    InJsonArray(claims.c.fact_id, "facts"), claims.c.role == STANDING
)
_SELECT_CLAIM_SEQUENCE = (
    select(*STATED_COLUMNS)
    .where(claims.c.fact_id == bindparam("fact"), IS_ACTIVE, claims.c.kind != RULING)
    .where((claims.c.id == bindparam("held")) | (claims.c.id > bindparam("after")))
    .order_by(claims.c.id)
)


class StoredBelief(NamedTuple):
    claim_id: int
    belief: str
    weight: float
    credits: str
    typed: bytes | None = None


@dataclass(slots=True)
class FactState:
    """A fact with its schema, stored belief and standing claims."""

    id: int
    entity: str
    key: str
    schema: KeySchema
    stored_belief: StoredBelief | None
    claims: list[StoredClaim] = field(default_factory=list)
    """The standing claims, including the ruling if there is one."""
    last_evaluated_id: int = MAX_CLAIM_ID
    """Claims with a higher id are new since the last verdict. 0 requests a replay from the start."""
    sequence_claims: Sequence[StoredClaim] = ()
    """The claims requested by an order-dependent policy. They are not necessarily standing."""
    owners: Sequence[int] = ()
    is_look_alike: bool = False
    """Whether an owner was set for another spelling of the entity or key."""
    is_violating: bool = False
    """Whether the belief is part of a stored violation of a constraint."""

    @property
    def ruling(self) -> StoredClaim | None:
        return next(
            iter(join_list_claims([claim for claim in self.claims if claim.kind == RULING], self.schema)),
            None,
        )

    def get_joined_claims(self) -> Iterable[StoredClaim]:
        """Return `claims` with the rows of each list joined."""
        return join_list_claims(self.claims, self.schema)

    def index_claims_by_id(self) -> dict[int, StoredClaim]:
        return {
            claim.id: claim
            for claim in (*join_list_claims(self.sequence_claims, self.schema), *self.get_joined_claims())
        }

    def parse_belief(self) -> dict[str, Any] | None:
        return from_json(self.stored_belief.belief) if self.stored_belief else None

    def parse_credits(self) -> Credits:
        return decode_credits(self.stored_belief.credits) if self.stored_belief else {}


def decode_credits(credits_json: str) -> Credits:
    return {source: Credit(*credit) for source, *credit in from_json(credits_json)}


class FactLoader(SourceCache):
    """Loads facts and caches their sources. It is valid until a source record changes."""

    def __init__(
        self,
        namespace: NamespaceSession,
        time: int | None = None,
        parameters: LearnedParameters | None = None,
    ) -> None:
        """Create a loader for which claims that have ended by `time` (default: now) have no vote.

        `parameters` overrides the stored source records.
        """
        super().__init__(namespace, parameters)
        self.time = namespace.now if time is None else time
        self._schemas: dict[str, KeySchema] = {}
        self.dependencies = DependencyState(namespace)
        self._agents = AgentLookup(namespace, MAX_SOURCES_PER_WRITE)

    def load_facts(
        self,
        fact_ids: Sequence[int],
        *,
        extra_source_id: int | None = None,
        is_new: bool = False,
        renders_beliefs: bool = True,
    ) -> list[FactState]:
        """Return the facts that exist, in the order of `fact_ids`.

        `extra_source_id` identifies a source that is about to add a claim, and is loaded too. `is_new` means
        that the facts were just inserted, and so have no claims. Without `renders_beliefs`, the text of a
        typed belief stays empty.
        """
        tx, parameters = self.namespace.tx, self._parameters
        facts_by_id: dict[int, FactState] = {}
        for row in tx.fetch_rows(
            _SELECT_FACTS, facts=encode_json_array(fact_ids), namespace=self.namespace.id
        ):
            if (row.known_key or parameters) and row.key not in self._schemas:
                confusion, spread = (
                    parameters.keys.get(row.key, (None, None)) if parameters else (row.confusion, row.spread)
                )
                half_life = parameters.half_lives.get(row.key) if parameters else row.learned_half_life
                self._schemas[row.key] = parse_key_schema(row.rules, confusion, spread, half_life)
            belief = (
                StoredBelief(row.claim_id, row.document or "", row.weight, row.credits, row.typed)
                if row.claim_id
                else None
            )
            schema = self._schemas.get(row.key, DEFAULT_SCHEMA)
            facts_by_id[row.id] = FactState(row.id, row.entity, row.key, schema, belief)
        if not is_new:
            ids_json = encode_json_array(facts_by_id)
            for claim in tx.fetch_rows_as(StoredClaim, _SELECT_STANDING_CLAIMS, facts=ids_json):
                facts_by_id[claim.fact_id].claims.append(claim)
        if scopes := load_owners_by_scope(self.namespace, {fact.entity for fact in facts_by_id.values()}):
            owner_index = OwnerIndex(scopes)
            for fact in facts_by_id.values():
                fact.owners, fact.is_look_alike = owner_index.find_owners(fact.entity, fact.key)
        if self.namespace.dependencies is not None:
            self.dependencies = DependencyState(self.namespace)
            self.dependencies.prefetch_claims(claim for fact in facts_by_id.values() for claim in fact.claims)
            for id in filter_violating_ids(self.namespace, facts_by_id):
                facts_by_id[id].is_violating = True
        self.load_sources(facts_by_id.values(), [] if extra_source_id is None else [extra_source_id])
        for fact in facts_by_id.values():
            self._update_addition_flags(fact)
        if renders_beliefs:
            self._render_stored_beliefs(facts_by_id.values())
        return [facts_by_id[id] for id in fact_ids if id in facts_by_id]

    def _render_stored_beliefs(self, loaded_facts: Iterable[FactState]) -> None:
        """Render typed beliefs. If one is corrupt, its text stays empty, which `check` reports."""
        pending = []
        for fact in loaded_facts:
            if (stored := fact.stored_belief) and not stored.belief:
                with suppress(struct.error):
                    pending.append((fact, stored, unpack_belief(stored.typed or b"")))
        if not pending:
            return
        quoted = {claim.id: self.quote_claim(claim) for fact, _, _ in pending for claim in fact.claims}
        if missing_ids := {id for *_, fields in pending for id in fields.list_claim_ids()}.difference(quoted):
            quoted |= load_quoted_claims(self.namespace.tx, missing_ids)
        for fact, stored, fields in pending:
            with suppress(LookupError):
                text = encode_json(render_belief(fact.entity, fact.key, fields, quoted))
                fact.stored_belief = stored._replace(belief=text)

    def quote_claim(self, claim: StoredClaim) -> QuotedClaim:
        """Convert `claim`, whose source must be loaded."""
        return QuotedClaim(
            claim.id,
            self.sources[claim.source_id].name,
            claim.value,
            claim.confidence,
            claim.observed_at,
            claim.valid_until,
            claim.summary,
            claim.metadata,
        )

    def _update_addition_flags(self, fact: FactState) -> None:
        """Treat `fact` as multi-valued while an addition, or a claim that it extends, has a vote."""
        schema = fact.schema
        if schema.many and not schema.added:
            return
        has_additions = any(claim.addition_id and self.has_vote(fact, claim) for claim in fact.claims)
        if has_additions != schema.added:
            fact.schema = schema._replace(many=has_additions, added=has_additions)

    def has_vote(self, fact: FactState, claim: StoredClaim) -> bool:
        """Return whether a standing `claim` asserts a value, and is neither expired nor silenced."""
        return not (claim.kind == DENIAL or claim.has_ended(self.time) or self.is_silenced(fact, claim))

    def collect_denials(self, fact: FactState) -> list[StoredClaim]:
        """Return the standing denials. An expired claim also denies others' claims dated before its end."""
        denials = [claim for claim in fact.claims if claim.kind == DENIAL]
        comparator, expired = (
            fact.schema.comparator,
            [claim for claim in fact.claims if claim.has_ended(self.time) and not self.is_suspended(claim)],
        )
        if not expired or isinstance(comparator, ListComparator):
            return denials
        voting_claims = sorted(
            (c for c in fact.claims if c.kind != RULING and self.has_vote(fact, c)), key=lambda c: c.date
        )
        latest_dates = {
            parse_stored_value(claim.value, comparator).token: claim.date for claim in voting_claims
        }
        for claim in expired:
            latest_date, end = (
                latest_dates.get(parse_stored_value(claim.value, comparator).token),
                claim.valid_until or 0,
            )
            if latest_date is not None and latest_date < end:
                denials.append(claim._replace(valid_from=end, valid_until=None))
        return denials

    def load_sources(self, loaded_facts: Iterable[FactState], extra_ids: Collection[int] = ()) -> None:
        """Load the uncached records of `extra_ids` and of the sources that claim `loaded_facts`."""
        ids_by_key: dict[str, set[int]] = {}
        for fact in loaded_facts:
            ids_by_key.setdefault(fact.key, set(extra_ids)).update([claim.source_id for claim in fact.claims])
        self.load_source_keys(ids_by_key)

    def register_claim(self, claim: StoredClaim) -> None:
        """Update the cached agents of sources, after `claim` was stored."""
        self._agents.register_claim(claim)

    def index_standing_claims(self, fact: FactState) -> dict[tuple[str, str], StoredClaim]:
        """Map `(source name, value token)` to each standing claim that has a vote, excluding the ruling."""
        return {
            (
                self.sources[claim.source_id].name,
                parse_stored_value(claim.value, fact.schema.comparator).token,
            ): claim
            for claim in fact.get_joined_claims()
            if claim.kind != RULING and self.has_vote(fact, claim)
        }

    def is_suspended(self, claim: StoredClaim) -> bool:
        """Return whether `claim` has a premise that does not hold."""
        return claim.premises is not None and self.dependencies.get_probability_bound(claim) is None

    def is_silenced(self, fact: FactState, claim: StoredClaim) -> bool:
        """Return whether `claim` is suspended, or its source is trusted at 0. A ruling is never silenced."""
        if claim.premises and self.is_suspended(claim):
            return True
        return self.get_trust(claim.source_id, fact.key) == 0 and claim.kind != RULING

    def build_votes(
        self, fact: FactState, fact_claims: Iterable[StoredClaim], credits: Credits
    ) -> list[Vote]:
        """Build votes weighted by each source's record, excluding the `credits` earned from this fact."""
        comparator, votes = fact.schema.comparator, []
        for claim in join_list_claims(fact_claims, fact.schema):
            cache = self._attribute_cache[claim.source_id]
            cache_key = fact.key, credits.get(claim.source_id, NO_CREDIT)
            attributes = cache.get(cache_key) or cache.setdefault(
                cache_key, self.compute_attributes(claim.source_id, *cache_key)
            )
            if (attributes.reliability == 0 or claim.premises) and self.is_silenced(fact, claim):
                continue
            if claim.valid_until is not None and claim.has_ended(self.time):
                continue
            parsed = parse_stored_value(claim.value, comparator)
            votes.append(
                Vote(
                    id=claim.id,
                    source=claim.source_id,
                    value=parsed.token,
                    label=parsed.label,
                    confidence=claim.confidence,
                    date=claim.date,
                    changed_at=claim.changed_at,
                    arrived=claim.first_id or claim.id,
                    reliability=attributes.reliability,
                    key_reliability=attributes.key_reliability,
                    fixed=attributes.fixed,
                    group=attributes.group,
                    checks=attributes.counts.checked,
                    rulings=attributes.counts.ruled,
                    completeness=attributes.completeness,
                    overwrite=claim.kind == OVERWRITE,
                    is_addition=claim.kind == ADDITION,
                    is_member=claim.addition_id is not None,
                    news=claim.last_update_id,
                    revised=claim.former_id is not None,
                    observation_delay=max(0, claim.observed_at - claim.date),
                    repeat_span=0
                    if claim.first_observed_at is None or claim.is_plan
                    else claim.observed_at - claim.first_observed_at,
                    lag=attributes.lag,
                    replaced_value=claim.replaced_value
                    and parse_stored_value(claim.replaced_value, comparator).token,
                    replaced_date=claim.replaced_date,
                )
            )
        return votes

    def build_base_evidence(self, fact: FactState, credits: Credits) -> Evidence:
        """Build evidence that contains only the votes, the denials and the ruling."""
        self._update_addition_flags(fact)
        assertions = [claim for claim in fact.claims if claim.kind not in (RULING, DENIAL)]
        evidence = Evidence(
            self.build_votes(fact, assertions, credits),
            half_life=fact.schema.half_life or (None if fact.schema.many else fact.schema.learned_half_life),
            spread=fact.schema.spread,
        )
        evidence.is_look_alike = fact.is_look_alike
        if any(map(_get_agent, fact.claims)):
            evidence.agent_groups = self._agents.find_fact_groups(fact.claims)
        if len(evidence.votes) < len(fact.claims):
            rulings = [claim for claim in fact.claims if claim.kind == RULING]
            evidence.ruling = next(iter(self.build_votes(fact, rulings, credits)), None)
            evidence.denials = self.build_votes(fact, self.collect_denials(fact), credits)
        return evidence

    def build_evidence(self, fact: FactState, credits: Credits) -> Evidence:
        evidence = self.build_base_evidence(fact, credits)
        # The lambda must not reference `evidence`: a cycle would defer cleanup to the garbage collector.
        evidence.owners, standing = fact.owners, evidence.votes
        evidence.sequence = lambda: (
            self.build_sequence_votes(fact, self._load_claim_sequence(fact), credits) or standing
        )
        if belief := fact.parse_belief():
            evidence.held = normalize_value(belief["value"], fact.schema.comparator)
            evidence.arbitrated = evidence.held if belief["decided_by"] == "arbiter" else None
        if self.namespace.calibration:
            evidence.calibration = parse_key_calibration(self.namespace.calibration, fact.key)
        if fact.schema.log_priors:
            self._add_confusions(fact.key, fact.schema.log_priors, evidence)
        return evidence

    def build_sequence_votes(
        self, fact: FactState, fact_claims: Sequence[StoredClaim], credits: Credits
    ) -> list[Vote]:
        """Build votes from `fact_claims`, whether or not they are standing."""
        standing_ids = {claim.id for claim in fact.claims}
        fact.sequence_claims = fact_claims = [
            c for c in fact_claims if c.kind != DENIAL and (not c.is_plan or c.id in standing_ids)
        ]
        self.load_sources([fact], {claim.source_id for claim in fact_claims})
        return self.build_votes(fact, fact_claims, credits)

    def _load_claim_sequence(self, fact: FactState) -> list[StoredClaim]:
        tx, believed_id = self.namespace.tx, fact.stored_belief.claim_id if fact.stored_belief else 0
        # The believed claim may be only one row of its list.
        believed_id = 0 if isinstance(fact.schema.comparator, ListComparator) else believed_id
        rows = tx.fetch_rows_as(
            StoredClaim, _SELECT_CLAIM_SEQUENCE, fact=fact.id, held=believed_id, after=fact.last_evaluated_id
        )
        self.load_sources([fact], {claim.source_id for claim in rows[:1]})
        if fact.last_evaluated_id and not (
            rows and rows[0].id == believed_id and self.has_vote(fact, rows[0])
        ):
            rows = tx.fetch_rows_as(StoredClaim, _SELECT_CLAIM_SEQUENCE, fact=fact.id, held=0, after=0)
        return rows

    def _add_confusions(self, key: str, log_priors: dict[str, float], evidence: Evidence) -> None:
        digests = {value: hash_value_token(value) for value in {vote.value for vote in evidence.votes}}
        if len(digests) < 2 or not log_priors.keys() >= set(digests.values()):
            return
        digest_order = list(log_priors)
        indices = {value: digest_order.index(name) for value, name in digests.items()}
        evidence.base_rates = {value: log_priors[name] for value, name in digests.items()}
        for vote in evidence.votes:
            row = self.get_confusion_row(
                vote.source, key, len(digest_order), indices[vote.value], vote.reliability
            )
            vote.likelihoods = {value: row[index] for value, index in indices.items()}


def recompute_standing_claims(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Recompute the standing claims of `fact_ids` after claims were added to or removed from them."""
    # A fact may gain or lose premises while its belief stays the same.
    enqueue_changed_facts(namespace, fact_ids)
    loader = FactLoader(namespace)
    for batch in split_batches(fact_ids):
        claims_by_fact = load_active_claims(namespace.tx, batch)
        for fact in loader.load_facts(batch):
            save_standing_claims(
                namespace.tx,
                fact.claims,
                select_standing_claims(claims_by_fact[fact.id], fact.schema, namespace.now),
            )


def revert_credits(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Subtract these facts' credits from the source records. Call it before deleting their beliefs."""
    deltas = CreditDeltas()
    for key, credits in namespace.tx.fetch_rows(_SELECT_CREDITS, facts=encode_json_array(fact_ids)):
        deltas.add_change(key, decode_credits(credits), {})
    deltas.save_changes(namespace.tx)
