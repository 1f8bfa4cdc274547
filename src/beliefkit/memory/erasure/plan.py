"""Compute what an erasure would delete. This module is read-only."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import bindparam, func, select

from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core import validation
from beliefkit.memory.core.enums import ENTITY, RULING
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.search_text import flatten_value
from beliefkit.memory.db.queries import InJsonArray, Row, encode_json_array
from beliefkit.memory.db.tables import claims, facts
from beliefkit.memory.erasure.mentions import Mentions, is_identifying
from beliefkit.memory.notes.kept_messages import LINKS_FIELD, parse_claim_links
from beliefkit.memory.reads.explanation import SELECT_CLAIMS
from beliefkit.memory.repository.aliases import find_aliases
from beliefkit.memory.repository.idempotency import find_request_claims
from beliefkit.memory.repository.names import list_names
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches

ANNOTATION_FIELDS = ("summary", "metadata", "agent", "request_id")
"""Claim fields that can be cleared without affecting the claim's vote."""

_SELECT_FACT_CLAIMS = SELECT_CLAIMS.add_columns(claims.c.edition, claims.c.withdrawn_by).where(
    InJsonArray(claims.c.fact_id, "facts")
)
_SELECT_NAMESPACE_FACT_IDS = select(claims.c.fact_id).join(facts, facts.c.id == claims.c.fact_id).distinct()
_SELECT_NAMESPACE_FACT_IDS = _SELECT_NAMESPACE_FACT_IDS.where(facts.c.namespace_id == bindparam("namespace"))
_COUNT_CLAIMS = (
    select(func.count())
    .join_from(claims, facts, facts.c.id == claims.c.fact_id)
    .where(facts.c.namespace_id == bindparam("namespace"))
)
_SELECT_SOURCE_FACT_IDS = _SELECT_NAMESPACE_FACT_IDS.where(claims.c.source_id == bindparam("source"))
_SELECT_KEPT_MESSAGE_IDS = _SELECT_SOURCE_FACT_IDS.where(claims.c.metadata.like(f'%"{LINKS_FIELD}":%'))
_SELECT_AGENT_FACT_IDS = _SELECT_NAMESPACE_FACT_IDS.where(claims.c.agent == bindparam("agent"))


class ErasureScope(NamedTuple):
    """The caller's arguments that select what to erase."""

    entity: str | None
    key: str | None
    source: str | None
    request_id: str | None
    all: bool
    mentions: bool
    drop: bool
    agent: str | None = None

    @classmethod
    def from_fact(cls, entity: str, key: str, source: str | None) -> "ErasureScope":
        """Return the scope of one fact or, if `source` is given, of that source's claims on it."""
        return cls(entity, key, source, None, all=False, mentions=False, drop=False)

    @property
    def kind(self) -> str:
        """A description of the scope that contains no names."""
        name_by_kind = {
            "a fact": self.key,
            "an entity": self.entity,
            "a request": self.request_id,
            "an agent": self.agent,
        }
        kind = next(
            (label for label, name in name_by_kind.items() if name), "all" if self.all else "a source"
        )
        return f"{kind}, with its mentions" if self.mentions else kind

    def validate_arguments(self) -> "ErasureScope":
        is_fact_scope = self.key is not None and not self.mentions
        is_claim_scope = (self.source is not None and not is_fact_scope) or self.request_id is not None
        is_agent_scope = self.agent is not None and not (is_fact_scope and self.source is not None)
        selector_count = (self.entity is not None) + is_claim_scope + is_agent_scope + bool(self.all)
        if selector_count != 1 or (self.key and self.entity is None):
            raise InvalidInput(
                Message(
                    "Specify exactly one of: an entity to forget; ",
                    Parameter("source"),
                    " or ",
                    Parameter("request_id"),
                    "; ",
                    Parameter("agent"),
                    "; or ",
                    Parameter("all", True),
                    " to erase the whole namespace.",
                )
            )
        if self.mentions and self.entity is None:
            raise InvalidInput(
                Message(
                    Parameter("mentions", True),
                    " erases data that mentions an entity, so it requires an entity.",
                )
            )
        if self.drop and not self.all:
            raise InvalidInput(
                Message(
                    Parameter("drop", True),
                    " also erases the namespace's name and tokens, so it requires ",
                    Parameter("all", True),
                    ".",
                )
            )
        entity, key, source, request_id = map(validation.check_optional_name, self._fields[:4], self[:4])
        agent = validation.check_optional_name("agent", self.agent)
        return self._replace(entity=entity, key=key, source=source, request_id=request_id, agent=agent)


class References(NamedTuple):
    keys: set[str]
    sources: set[int]
    import_numbers: set[int | None]


@dataclass
class ErasurePlan:
    fact_ids: set[int] = field(default_factory=set)
    """Facts that are erased entirely."""
    claims: list[Row] = field(default_factory=list)
    """Claims that are erased from facts that remain."""
    cleared: list[tuple[Row, list[str]]] = field(default_factory=list)
    """Remaining claims, each with the annotation fields to clear."""
    claim_ids_by_fact: dict[int, list[int]] = field(default_factory=dict)
    """Ids of all erased claims. Empty when the entire namespace is erased."""
    references: References = field(default_factory=lambda: References(set(), set(), set()))
    """Keys, sources and imports that the erased claims reference, which may become unused."""
    claim_count: int = 0
    """Total number of erased claims."""
    entities: set[str] = field(default_factory=set)
    """Entities that are erased with their aliases, owners and links."""
    sources: set[str] = field(default_factory=set)
    """Sources whose claims are all erased."""
    matcher: Mentions = field(default_factory=lambda: Mentions(()))
    """Matches the text that the caller wants erased."""
    mentions: Mentions = field(default_factory=lambda: Mentions(()))
    """Matches the text that is also erased from the records of imports."""

    def add_claims(self, rows: Sequence[Row], claim_ids: Collection[int]) -> None:
        """Plan to erase `claim_ids` from `rows`, which are all the claims of one fact."""
        if not (erased_rows := [row for row in rows if row.id in claim_ids]):
            return
        self.claim_count += len(erased_rows)
        self.claim_ids_by_fact[rows[0].fact_id] = [row.id for row in erased_rows]
        self.references.keys.add(rows[0].key)
        self.references.sources.update(row.source_id for row in erased_rows)
        self.references.import_numbers.update(
            number for row in erased_rows for number in (row.edition, row.withdrawn_by)
        )
        if len(erased_rows) == len(rows):
            self.fact_ids.add(rows[0].fact_id)
        else:
            self.claims += erased_rows

    def extend_claims(self, rows: Sequence[Row], claim_ids: Collection[int]) -> None:
        """Like `add_claims`, for a fact that may already have claims in the plan."""
        planned_ids = self.claim_ids_by_fact.get(rows[0].fact_id, [])
        if not set(claim_ids).issubset(planned_ids):
            self.claim_count -= len(planned_ids)
            self.claims = [row for row in self.claims if row.id not in planned_ids]
            self.cleared = [pair for pair in self.cleared if pair[0].id not in claim_ids]
            self.add_claims(rows, {*planned_ids, *claim_ids})


def plan_erasure(namespace: NamespaceSession, scope: ErasureScope) -> ErasurePlan:
    if scope.entity is not None and scope.key is not None and scope.source is not None:
        return _plan_source_claim_erasure(
            namespace, scope.entity, scope.key, namespace.find_source_id(scope.source) or 0, scope.agent
        )
    if scope.entity is not None:
        return _plan_entity_erasure(
            namespace, namespace.resolve_name(ENTITY, scope.entity), scope.key, scope.mentions
        )
    plan = ErasurePlan()
    if scope.all:
        plan.fact_ids, plan.claim_count = (
            set(namespace.list_fact_ids()),
            namespace.tx.fetch_scalar(_COUNT_CLAIMS, namespace=namespace.id) or 0,
        )
        return plan
    if scope.request_id is not None:
        request_claims = find_request_claims(namespace, scope.source, scope.request_id)
        claim_ids = {row.claim_id for row in request_claims}
        for rows in iter_claims_by_fact(namespace, sorted({row.fact_id for row in request_claims})):
            plan.add_claims(rows, {row.id for row in rows if row.id in claim_ids})
    elif scope.agent is not None:
        plan.matcher = Mentions([scope.agent])
        fact_ids = namespace.tx.fetch_column(
            _SELECT_AGENT_FACT_IDS, namespace=namespace.id, agent=scope.agent
        )
        for rows in iter_claims_by_fact(namespace, fact_ids):
            plan.add_claims(rows, {row.id for row in rows if row.agent == scope.agent})
    elif scope.source is not None:
        plan.matcher = Mentions([scope.source])
        source_id, plan.sources = namespace.find_source_id(scope.source) or 0, {scope.source}
        fact_ids = namespace.tx.fetch_column(
            _SELECT_SOURCE_FACT_IDS, namespace=namespace.id, source=source_id
        )
        for rows in iter_claims_by_fact(namespace, fact_ids):
            plan.add_claims(rows, {row.id for row in rows if row.source_id == source_id})
    return plan


def _plan_entity_erasure(
    namespace: NamespaceSession, entity: str, key: str | None, include_mentions: bool
) -> ErasurePlan:
    plan, erased_claims, summarized_claims = ErasurePlan(), [], []
    for rows in iter_claims_by_fact(namespace, namespace.list_fact_ids(entity, key)):
        plan.add_claims(rows, {row.id for row in rows})
        erased_claims += rows if key else []
        summarized_claims += [row for row in rows if row.summary]
    if key is None:
        names = [entity, *(alias.name for alias in find_aliases(namespace, ENTITY, [entity]))]
        plan.entities, plan.matcher = {entity}, Mentions(names)
    else:
        plan.matcher = Mentions(flatten_value(from_json(row.value)) for row in erased_claims)
    if include_mentions:
        _add_mentions(namespace, plan, match_names=key is None)
    elif erased_claims:
        _add_quotations(namespace, plan, entity, erased_claims)
    _add_kept_messages(namespace, plan, summarized_claims)
    return plan


def _plan_source_claim_erasure(
    namespace: NamespaceSession, entity: str, key: str, source_id: int, agent: str | None
) -> ErasurePlan:
    """Plan to erase a source's claims on a fact. A source may request this, so rulings are excluded.

    The text of other sources is never changed, nor that of other agents if `agent` is given.
    """
    plan, erased_claims = ErasurePlan(), []
    for rows in iter_claims_by_fact(namespace, namespace.list_fact_ids(entity, key)):
        erased_claims = [
            row
            for row in rows
            if row.source_id == source_id and row.kind != RULING and agent in (None, row.agent)
        ]
        plan.add_claims(rows, {row.id for row in erased_claims})
    if erased_claims:
        plan.matcher = Mentions(flatten_value(from_json(row.value)) for row in erased_claims)
        _add_quotations(namespace, plan, entity, erased_claims, source_id, agent)
        _add_kept_messages(namespace, plan, erased_claims)
    return plan


def _add_mentions(namespace: NamespaceSession, plan: ErasurePlan, *, match_names: bool) -> None:
    """Add the claims that mention the erased text. With `match_names`, search stored names too."""
    plan.mentions = is_mentioned = _build_erasure_matcher(namespace, plan.matcher.texts)
    for rows in iter_claims_by_fact(
        namespace, [fact_id for fact_id in namespace.list_fact_ids() if fact_id not in plan.fact_ids]
    ):
        first_row, claim_ids = rows[0], set()
        if match_names and is_mentioned.is_delimited_in(first_row.entity):
            plan.entities.add(first_row.entity)
        is_named = match_names and (
            first_row.entity in plan.entities or is_mentioned.is_delimited_in(first_row.key)
        )
        for row in rows:
            if match_names and is_mentioned.is_delimited_in(row.source):
                plan.sources.add(row.source)
            if (
                is_named
                or row.source in plan.sources
                or (is_mentioned if is_note(first_row.key) else is_mentioned.is_delimited_in)(
                    _decode_text(row.value)
                )
                or is_mentioned.is_delimited_in(_decode_text(row.made_under))
            ):
                claim_ids.add(row.id)
            elif field_names := [
                name for name in ANNOTATION_FIELDS if is_mentioned(_get_annotation_text(row, name))
            ]:
                plan.cleared.append((row, field_names))
        plan.add_claims(rows, claim_ids)


def _build_erasure_matcher(namespace: NamespaceSession, texts: Sequence[str]) -> Mentions:
    """Return a matcher for the occurrences of `texts` that certainly refer to the erasure's target."""
    matcher = Mentions(filter(is_identifying, texts))
    longer_names = [
        name for name in list_names(namespace, ENTITY) if matcher(name) and not matcher.is_delimited_in(name)
    ]
    return Mentions(matcher.texts, longer_names)


def _add_quotations(
    namespace: NamespaceSession,
    plan: ErasurePlan,
    entity: str,
    erased_claims: Sequence[Row],
    source_id: int | None = None,
    agent: str | None = None,
) -> None:
    """Add the summaries and notes that quote the sentence from which the erased fact was extracted."""
    is_quoted = Mentions(row.summary for row in erased_claims if row.summary)
    for rows in iter_claims_by_fact(
        namespace,
        [fact_id for fact_id in namespace.list_fact_ids(entity) if fact_id != erased_claims[0].fact_id],
    ):
        source_rows = [
            row for row in rows if source_id in (None, row.source_id) and agent in (None, row.agent)
        ]
        if is_note(rows[0].key) and is_quoted(text := _decode_text(rows[0].value)) and plan.matcher(text):
            plan.add_claims(rows, [row.id for row in source_rows])
        else:
            plan.cleared += [(row, ["summary"]) for row in source_rows if plan.matcher(row.summary)]


def _add_kept_messages(namespace: NamespaceSession, plan: ErasurePlan, erased_claims: Sequence[Row]) -> None:
    """Add the kept messages from which `erased_claims` were extracted. They may be under another entity."""
    for source_id in {row.source_id for row in erased_claims if row.summary}:
        names = {(row.entity, row.key) for row in erased_claims if row.source_id == source_id}
        fact_ids = namespace.tx.fetch_column(
            _SELECT_KEPT_MESSAGE_IDS, namespace=namespace.id, source=source_id
        )
        for rows in iter_claims_by_fact(namespace, fact_ids):
            source_rows = [row for row in rows if row.source_id == source_id]
            links = (
                link for row in source_rows for link in parse_claim_links(from_json(row.metadata or "{}"))
            )
            if is_note(rows[0].key) and any(
                namespace.resolve_fact(link.entity, link.key) in names for link in links
            ):
                plan.extend_claims(rows, [row.id for row in source_rows])


def iter_claims_by_fact(namespace: NamespaceSession, fact_ids: Sequence[int]) -> Iterator[list[Row]]:
    for batch in split_batches(fact_ids):
        by_fact: dict[int, list[Row]] = {}
        for row in namespace.tx.fetch_rows(_SELECT_FACT_CLAIMS, facts=encode_json_array(batch)):
            by_fact.setdefault(row.fact_id, []).append(row)
        yield from by_fact.values()


def _get_annotation_text(row: Row, name: str) -> str | None:
    text: str | None = getattr(row, name)
    return _decode_text(text) if name == "metadata" else text


def _decode_text(value_json: str | None) -> str | None:
    return value_json and flatten_value(from_json(value_json))
