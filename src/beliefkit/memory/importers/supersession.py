"""Determine which claims stand and which are withdrawn, after an import inserts all as standing."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from pydantic_core import from_json
from sqlalchemy import bindparam, delete, exists, func, select

from beliefkit.common.errors import quote_names
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.enums import CLAIM, RULING, STANDING
from beliefkit.memory.core.values import parse_stored_value
from beliefkit.memory.db.queries import InJsonArray, Row, encode_json_array
from beliefkit.memory.db.tables import claims, facts
from beliefkit.memory.repository.claims import (
    IS_ACTIVE,
    StoredClaim,
    group_list_rows,
    load_active_claims,
    save_standing_claims,
    select_plans,
    select_standing_claims,
)
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.imports import withdraw_claims
from beliefkit.memory.repository.namespace import FactName, NamespaceSession, split_batches

_MAX_EXAMPLES = 12
_SELECT_UNRESOLVED_FACTS = (
    select(claims.c.fact_id)
    .where(InJsonArray(claims.c.fact_id, "facts"), IS_ACTIVE)
    .group_by(claims.c.fact_id)
    .having(
        (func.max(claims.c.kind) > CLAIM)
        | (func.count() > func.count(claims.c.source_id.distinct()))
        | (func.max(claims.c.valid_from - claims.c.observed_at) > 0)
    )
)
_SELECT_IMPORTED_CLAIMS = select(claims.c.id).where(
    InJsonArray(claims.c.fact_id, "facts"), claims.c.edition == bindparam("number")
)
_other_claims = claims.alias()
_SELECT_CONCURRENT_DUPLICATES = _SELECT_IMPORTED_CLAIMS.add_columns(
    claims.c.fact_id, claims.c.source_id
).where(
    claims.c.request_id.is_not(None),
    exists().where(
        *(_other_claims.c[name] == claims.c[name] for name in ("source_id", "request_id", "kind", "value")),
        # `+ 0` makes the query planner use the request id index instead of the fact index.
        _other_claims.c.fact_id + 0 == claims.c.fact_id,
        _other_claims.c.edition.is_(None),
    ),
)
_SELECT_EARLIER_CLAIMS = (
    select(facts.c.entity, facts.c.key)
    .add_columns(*claims.c["fact_id", "source_id", "value", "observed_at", "recorded_at", "edition"])
    .join_from(facts, claims, facts.c.id == claims.c.fact_id)
    .where(facts.c.namespace_id == bindparam("namespace"), InJsonArray(claims.c.source_id + 0, "sources"))
    .where(claims.c.kind != RULING, claims.c.id <= bindparam("last"))
    .where((claims.c.role == STANDING) | (IS_ACTIVE & (claims.c.valid_from > bindparam("now"))))
)
_DELETE_CLAIMS = delete(claims).where(InJsonArray(claims.c.id, "claims"))


@dataclass
class ImportState:
    """Parameters and counters shared by an import's steps. Stored by field name in the job's notes."""

    number: int
    now: int
    last_old_claim: int
    restoring: bool
    """Whether an export is being imported into an empty namespace, which also restores its verdicts."""
    replaced: list[int] = field(default_factory=list)
    """Ids of the sources whose earlier claims are withdrawn, unless imported claims supersede them."""
    gaps: list[int] = field(default_factory=list)
    has_ends: bool = False
    """Whether a claim has a `valid_until` or a future `valid_from`, which must be scheduled."""
    decided: bool = False
    """Whether the hidden facts have been evaluated."""
    resent: int = 0
    withdrawn: int = 0
    too_old: int = 0
    contradicted: int = 0
    examples: list[str] = field(default_factory=list)
    followed: dict[str, int] = field(default_factory=dict)
    """For each source with both earlier and imported claims on a fact: the number of its earlier claims that
    still stand alongside imported ones.
    """

    @classmethod
    def from_namespace(cls, namespace: NamespaceSession) -> Self:
        assert namespace.job is not None
        return cls(**namespace.job.notes)

    def count_unmentioned_claims(self, namespace: NamespaceSession, keys: Collection[str]) -> int:
        """Count the sources' earlier standing claims on `keys` that the file does not mention.

        Sources that are not in `followed` are ignored: they added rows and did not send a new version.
        """
        earlier_rows = load_earlier_claims(namespace, list(map(int, self.followed)), self.last_old_claim)
        return max(0, sum(row.key in keys for row in earlier_rows) - sum(self.followed.values()))

    def iter_warnings(self, *, report_repeats: bool) -> Iterator[str]:
        if self.too_old:
            yield (
                Message(
                    f"On {format_count(self.too_old, 'fact')}, a claim has no vote, because its source "
                    "already has a later one on record. If this file is the newer, check its dates and ",
                    Parameter("observed_at"),
                    ".",
                )
            )
        if self.contradicted and report_repeats:
            suffix = (
                f" and {omitted_count:,} more"
                if (omitted_count := self.contradicted - len(self.examples))
                else ""
            )
            yield (
                Message(
                    f"On {format_count(self.contradicted, 'fact')}, one source has different values with the "
                    f"same time, and its last row has the vote: {quote_names(self.examples)}{suffix}. Date "
                    "the rows, or set the key's schema to ",
                    Parameter("list", True),
                    " or ",
                    Parameter("many", True),
                    ".",
                )
            )


def load_earlier_claims(
    namespace: NamespaceSession, source_ids: Collection[int], max_claim_id: int = 2**62
) -> list[Row]:
    """Return the sources' standing claims and plans up to `max_claim_id`, with their facts' names."""
    if not source_ids:
        return []
    return namespace.tx.fetch_rows(
        _SELECT_EARLIER_CLAIMS,
        namespace=namespace.id,
        sources=encode_json_array(source_ids),
        last=max_claim_id,
        now=namespace.now,
    )


def find_placeholder_claims(
    namespace: NamespaceSession, cells: Iterable[tuple[str, str, str]], missing: Collection[str]
) -> dict[int, tuple[FactName, int]]:
    """Find stored claims whose value is a `missing` marker. Maps each claim id to its fact."""
    sources_by_fact: dict[FactName, set[str]] = {}
    for entity, key, source in cells:
        sources_by_fact.setdefault(namespace.resolve_fact(entity, key), set()).add(source)
    source_ids = {name: namespace.find_source_id(name) for name in set().union(*sources_by_fact.values())}
    placeholder_claims = {}
    for batch in split_batches(list(sources_by_fact)):
        fact_ids = namespace.map_fact_ids(batch)
        claims_by_fact = load_active_claims(namespace.tx, list(fact_ids.values()))
        for names, fact_id in fact_ids.items():
            fact_source_ids = {source_ids[name] for name in sources_by_fact[names]}
            for claim in claims_by_fact[fact_id]:
                value = claim.source_id in fact_source_ids and claim.kind != RULING and from_json(claim.value)
                if isinstance(value, str) and value.casefold() in missing:
                    placeholder_claims[claim.id] = names, fact_id
    return placeholder_claims


def resolve_supersession(
    namespace: NamespaceSession, new_ids: Sequence[int], existing_ids: Sequence[int]
) -> None:
    """Update which claims stand on these facts. The facts in `new_ids` have only imported claims."""
    assert namespace.job is not None
    state = ImportState.from_namespace(namespace)
    unresolved_ids = set(
        namespace.tx.fetch_column(
            _SELECT_UNRESOLVED_FACTS, facts=encode_json_array([*new_ids, *existing_ids])
        )
    )
    duplicates = _find_concurrent_duplicates(namespace, state, existing_ids)
    if unresolved_ids := unresolved_ids.union(
        duplicates.values(), existing_ids if state.replaced or state.gaps else ()
    ):
        _SupersessionResolver(namespace, state, sorted(unresolved_ids)).update_standing(set(duplicates))
        namespace.job.notes = vars(state)


def _find_concurrent_duplicates(
    namespace: NamespaceSession, state: ImportState, existing_ids: Sequence[int]
) -> dict[int, int]:
    """Find imported claims that another writer sent with the same request id while they were hidden.

    Maps claim id to fact id. Replaced sources are excluded, since a replacement is self-contained.
    """
    rows = (
        namespace.tx.fetch_rows(
            _SELECT_CONCURRENT_DUPLICATES, facts=encode_json_array(existing_ids), number=state.number
        )
        if existing_ids
        else []
    )
    return {row.id: row.fact_id for row in rows if row.source_id not in state.replaced}


class _SupersessionResolver:
    def __init__(self, namespace: NamespaceSession, state: ImportState, fact_ids: Sequence[int]) -> None:
        self._namespace, self._state, self._fact_ids = namespace, state, fact_ids
        self._replaced_source_ids, self._placeholder_ids = set(state.replaced), set(state.gaps)
        self._imported_ids = set(
            namespace.tx.fetch_column(
                _SELECT_IMPORTED_CLAIMS, facts=encode_json_array(fact_ids), number=state.number
            )
        )

    def update_standing(self, duplicate_ids: set[int]) -> None:
        """Save the standing claims and delete duplicates, adding any that it finds to `duplicate_ids`."""
        tx, imported_ids = self._namespace.tx, self._imported_ids
        claims_by_fact = load_active_claims(tx, self._fact_ids)
        previous_standing: list[StoredClaim] = []
        new_standing: list[StoredClaim] = []
        withdrawn_ids: set[int] = set()
        for fact in FactLoader(self._namespace).load_facts(self._fact_ids, renders_beliefs=False):
            fact_claims = claims_by_fact[fact.id]
            duplicate_ids |= self._find_duplicate_rows(fact, fact_claims)
            retained, standing = self._select_standing(
                fact, [claim for claim in fact_claims if claim.id not in duplicate_ids]
            )
            removed_ids = {claim.id for claim in fact_claims if claim.id not in imported_ids} - {
                claim.id for claim in retained
            }
            withdrawn_ids |= removed_ids
            previous_standing += (
                claim
                for claim in fact.claims
                if claim.id not in duplicate_ids and claim.id not in removed_ids
            )
            new_standing += standing
            imported_claims = [
                claim for claim in fact_claims if claim.id in imported_ids and claim.kind != RULING
            ]
            for source_id in {claim.source_id for claim in imported_claims} & {
                claim.source_id for claim in fact_claims if self._is_earlier(claim)
            }:
                self._state.followed.setdefault(str(source_id), 0)
            self._update_counts(fact, imported_claims, standing, duplicate_ids, removed_ids)
        withdraw_claims(self._namespace, withdrawn_ids, self._state.number)
        save_standing_claims(tx, previous_standing, new_standing)
        tx.execute(_DELETE_CLAIMS, claims=encode_json_array(duplicate_ids))
        self._state.resent += len(duplicate_ids)

    def _select_standing(
        self, fact: FactState, retained: list[StoredClaim]
    ) -> tuple[list[StoredClaim], list[StoredClaim]]:
        """Return the claims that are not withdrawn, and the subset of them that stands."""
        retained = [claim for claim in retained if claim.id not in self._placeholder_ids]
        while True:
            standing = select_standing_claims(retained, fact.schema, self._namespace.now)
            # Superseded claims remain as history. Withdrawing a claim may make an older one stand.
            outdated_ids = {
                claim.id
                for claim in (*standing, *self._list_future_claims(fact, retained))
                if claim.source_id in self._replaced_source_ids and self._is_earlier(claim)
            }
            if not outdated_ids:
                return retained, standing
            retained = [claim for claim in retained if claim.id not in outdated_ids]

    def _list_future_claims(self, fact: FactState, retained: list[StoredClaim]) -> list[StoredClaim]:
        """Return the plans and the covered values, which a replacement must withdraw before they stand."""
        now = self._namespace.now
        last_time = max((claim.valid_until or claim.valid_from or now for claim in retained), default=now)
        if not self._replaced_source_ids or last_time <= now:
            return []
        return [
            *select_plans(retained, fact.schema, now),
            *select_standing_claims(retained, fact.schema, last_time),
        ]

    def _is_earlier(self, claim: StoredClaim) -> bool:
        return claim.id not in self._imported_ids and claim.kind != RULING

    def _update_counts(
        self,
        fact: FactState,
        imported_claims: list[StoredClaim],
        standing: list[StoredClaim],
        duplicate_ids: set[int],
        removed_ids: set[int],
    ) -> None:
        def get_token(claim: StoredClaim) -> str:
            return parse_stored_value(claim.value, fact.schema.comparator).token

        def get_vote_key(claim: StoredClaim) -> object:
            return (claim.source_id, get_token(claim)) if fact.schema.many else claim.source_id

        vote_keys, state = set(map(get_vote_key, imported_claims)), self._state
        for claim in standing:
            if self._is_earlier(claim) and get_vote_key(claim) in vote_keys:
                state.followed[str(claim.source_id)] += 1
        state.withdrawn += sum(
            claim.id in removed_ids and get_vote_key(claim) not in vote_keys for claim in fact.claims
        )
        importing_source_ids = {
            claim.source_id
            for claim in imported_claims
            if claim.id not in duplicate_ids and not claim.is_plan
        }
        state.too_old += bool(
            importing_source_ids - {claim.source_id for claim in standing if claim.id in self._imported_ids}
        )
        if len(imported_claims) > 1 and not (
            fact.schema.many or isinstance(fact.schema.comparator, ListComparator)
        ):
            statements = {
                (claim.source_id, claim.observed_at, claim.valid_from, get_token(claim))
                for claim in imported_claims
            }
            if len(statements) > len({statement[:-1] for statement in statements}):
                state.contradicted += 1
                state.examples = [*state.examples, f"{fact.entity} {fact.key}"][:_MAX_EXAMPLES]

    def _find_duplicate_rows(self, fact: FactState, fact_claims: Sequence[StoredClaim]) -> set[int]:
        if not isinstance(comparator := fact.schema.comparator, ListComparator):
            return self._find_duplicates(fact_claims)
        lists = group_list_rows(fact_claims, comparator)
        duplicate_ids = self._find_duplicates(lists)
        return {
            row.id for list_claim, rows in lists.items() if list_claim.id in duplicate_ids for row in rows
        }

    def _find_duplicates(self, fact_claims: Iterable[StoredClaim]) -> set[int]:
        """Return the imported claims that exactly repeat a stored claim or their source's previous row.

        The sequence X, Y, X from one source is a correction, not a duplicate. A replacement is
        self-contained, so it is not compared with stored claims.
        """
        stored_statements, duplicate_ids = set(), set()
        last_statements: dict[tuple[int, int], tuple[object, ...]] = {}
        for claim in sorted(fact_claims, key=lambda claim: (claim.id in self._imported_ids, claim.id)):
            source_and_time = claim.source_id, claim.observed_at
            if claim.id not in self._imported_ids:
                if claim.source_id not in self._replaced_source_ids:
                    stored_statements.add(claim.content_key)
            elif claim.observed_at != self._state.now and not self._state.restoring:
                if claim.content_key in stored_statements or claim.content_key == last_statements.get(
                    source_and_time
                ):
                    duplicate_ids.add(claim.id)
                last_statements[source_and_time] = claim.content_key
        return duplicate_ids
