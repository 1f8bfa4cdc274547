"""Record verdicts and the beliefs that result from them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import bindparam, delete, func, insert, literal, null, select, update

from beliefkit.api.results import Action, Verdict
from beliefkit.common.errors import DatabaseBusy
from beliefkit.memory.core.comparators import Comparator
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.probability import with_probabilities
from beliefkit.memory.core.reliability import Credits
from beliefkit.memory.core.search_text import collect_belief_terms, get_searchable_fields
from beliefkit.memory.core.timestamps import to_iso_string, to_micros
from beliefkit.memory.core.typed_verdicts import unpack_belief
from beliefkit.memory.core.values import Document, encode_json, normalize_value
from beliefkit.memory.db.queries import (
    InJsonArray,
    RawRow,
    Row,
    Transaction,
    bind_parameters,
    encode_json_array,
)
from beliefkit.memory.db.tables import beliefs, facts, verdicts
from beliefkit.memory.policies.base import Evidence
from beliefkit.memory.policies.credit import compute_majority_credits
from beliefkit.memory.repository import feed, index
from beliefkit.memory.repository.beliefs import FactEvaluation, decide_fact
from beliefkit.memory.repository.cascades import enqueue_changed_facts
from beliefkit.memory.repository.compression import (
    VerdictBody,
    compress_verdict,
    decompress_verdicts,
    should_compress,
)
from beliefkit.memory.repository.facts import FactLoader, FactState, StoredBelief, revert_credits
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.note_index import enqueue_notes
from beliefkit.memory.repository.rendering import QuotedClaims, VerdictRenderer
from beliefkit.memory.repository.sources import update_credits

AGREED, DISPUTED, CONTESTED = range(3)
"""Values of a belief's `dispute` column."""
DECISION_FIELDS = {"value", "source", "contested", "decided_by"}
"""The fields of a belief that cannot change without a new verdict."""


class VerdictRow(NamedTuple):
    fact_id: int
    claim_id: int | None
    at: int
    cause: str
    action: str
    reason: str
    belief: str | None
    weights: str
    made_under: str | None = None
    typed: bytes | None = None
    is_change: bool | None = None
    """Whether the verdict changed the belief's value or its contested flag. The default follows `action`."""


class BeliefRow(NamedTuple):
    fact_id: int
    claim_id: int
    document: str | None
    weight: float
    dispute: int
    credits: str
    observed_at: int
    typed: bytes | None = None
    explanation: str | None = None


class BeliefUpdate(NamedTuple):
    """A fact's new belief. `row` and `belief` are both None if it has no belief."""

    fact: FactState
    row: BeliefRow | None
    belief: Document | None

    def to_stored_belief(self) -> StoredBelief | None:
        if (row := self.row) is None:
            return None
        return StoredBelief(row.claim_id, row.document or "", row.weight, row.credits, row.typed)


@dataclass(slots=True)
class BeliefBatch:
    """Changes to the stored beliefs of some facts. Rows have the fields of `BeliefRow`."""

    new_rows: list[RawRow] = field(default_factory=list)
    updated_rows: list[RawRow] = field(default_factory=list)
    removed_ids: list[int] = field(default_factory=list)
    changed_ids: list[int] = field(default_factory=list)
    """The facts that gain or lose their belief, or whose value or contested flag changes."""
    stale_entry_ids: list[int] = field(default_factory=list)
    """The facts whose entry in the term index is outdated."""
    new_entries: list[tuple[int, Collection[str]]] = field(default_factory=list)
    note_ids: list[int] = field(default_factory=list)
    """The notes among `new_entries`."""


class ClaimOutcome(NamedTuple):
    """What a verdict says about the claim that caused it."""

    claim_id: int | None = None
    outweighed: bool = False
    planned: bool = False
    remark: str = ""


_INSERT_VERDICT = insert(verdicts).values(bind_parameters(*VerdictRow._fields, "base_id", "place", "packed"))
_UPDATE_BELIEF = (
    update(beliefs)
    .where(beliefs.c.fact_id == bindparam("fact"))
    .values(bind_parameters(*BeliefRow._fields[1:]))
)
_UPDATE_PARAMETERS = ("fact", *BeliefRow._fields[1:])
_UPDATE_CREDITS = (
    update(beliefs)
    .where(beliefs.c.fact_id == bindparam("fact"))
    .values(bind_parameters("claim_id", "credits"))
    .values(typed=func.coalesce(beliefs.c.typed, bindparam("new_typed")))
)
_SELECT_TYPED_BELIEFS = (
    select(*facts.c["id", "entity", "key"], *beliefs.c["typed", "explanation"])
    .join_from(beliefs, facts, facts.c.id == beliefs.c.fact_id)
    .where(
        InJsonArray(beliefs.c.fact_id, "facts"), beliefs.c.document.is_(None) | (beliefs.c.explanation == "")
    )
)
_DETACH_BELIEF = (
    update(beliefs)
    .where(beliefs.c.fact_id == bindparam("fact"))
    .values(typed=null(), **bind_parameters("document", "explanation"))
)
_DELETE_BELIEFS = delete(beliefs).where(InJsonArray(beliefs.c.fact_id, "facts"))
SELECT_VERDICTS = select(facts.c.entity, facts.c.key, *verdicts.c).join_from(
    verdicts, facts, facts.c.id == verdicts.c.fact_id
)
IS_UNMOVED = verdicts.c.made_under.is_(None)
"""Excludes the verdicts that a merge has moved here from another fact."""
_SELECT_LATEST_ID = select(func.max(verdicts.c.id)).where(verdicts.c.fact_id == beliefs.c.fact_id, IS_UNMOVED)
_SELECT_EXPLANATIONS = select(
    _SELECT_LATEST_ID.scalar_subquery().label("id"), *beliefs.c["document", "typed", "explanation"]
).where(InJsonArray(beliefs.c.fact_id, "facts"), beliefs.c.explanation.is_not(None))
_SELECT_FACT_VERDICTS = SELECT_VERDICTS.where(verdicts.c.fact_id == bindparam("fact"), IS_UNMOVED)
_SELECT_LATEST_VERDICT = _SELECT_FACT_VERDICTS.order_by(verdicts.c.id.desc()).limit(1)
_SELECT_CLAIM_VERDICT = _SELECT_LATEST_VERDICT.where(
    verdicts.c.claim_id == bindparam("claim"),
    verdicts.c.cause.in_([literal("write"), literal("remember"), literal("arbiter")]),
)
_SELECT_CLAIM_ID = select(verdicts.c.claim_id).where(verdicts.c.id == bindparam("verdict"))


def reevaluate_fact(loader: FactLoader, fact: FactState, cause: str) -> Verdict:
    """Reevaluate `fact` after its claims have changed, and record the verdict."""
    evidence = loader.build_evidence(fact, fact.parse_credits())
    evidence.arbitrated = None
    return record_verdict(loader.namespace, fact, evidence, decide_fact(loader, fact, evidence), cause)


def record_verdict(
    namespace: NamespaceSession,
    fact: FactState,
    evidence: Evidence,
    evaluation: FactEvaluation,
    cause: str,
    outcome: ClaimOutcome = ClaimOutcome(),  # noqa: B008
) -> Verdict:
    """Record one verdict, and update the sources' credit to match the standing claims."""
    credits = compute_majority_credits(evidence, fact.schema)
    change = build_belief_update(fact, evaluation, credits)
    update_credits(namespace.tx, fact.key, fact.parse_credits(), credits if change.row else {})
    save_beliefs(namespace, [change])
    return append_verdict(namespace, change, evidence, evaluation, cause, outcome)


def append_verdict(
    namespace: NamespaceSession,
    change: BeliefUpdate,
    evidence: Evidence,
    evaluation: FactEvaluation,
    cause: str,
    outcome: ClaimOutcome,
) -> Verdict:
    """Insert one verdict and return it. The caller must save the belief and the credits."""
    fact, (claim_id, outweighed, planned, remark) = change.fact, outcome
    row = build_verdict_row(namespace, change, evidence, evaluation, cause)
    action = "outweighed" if outweighed and row.action == "confirmed" else row.action
    if planned and row.action == "confirmed":
        action = "planned"
    row = row._replace(claim_id=claim_id, action=action, reason=_join_sentences(row.reason, remark))
    verdict_id = _insert_verdict(namespace.tx, row)
    if row.typed and change.row:
        reason = _join_sentences(_get_reason(evaluation), remark)
        row = row._replace(belief=change.row.document, weights=encode_json(evaluation.weights), reason=reason)
    return _build_verdict(verdict_id, fact.entity, fact.key, row, evaluation.belief, evaluation.weights)


def _join_sentences(first: str, second: str) -> str:
    return f"{first} {second}" if first and second else first or second


def _get_reason(evaluation: FactEvaluation) -> str:
    return evaluation.decision.reason if evaluation.decision else evaluation.absence_reason


def insert_verdicts(tx: Transaction, rows: Iterable[VerdictRow]) -> None:
    """Insert `rows` in order. Consecutive rows that need no compression are inserted in bulk."""
    for is_large, group in groupby(rows, lambda row: should_compress(row.belief, row.weights, row.typed)):
        if not is_large:
            tx.insert_many(
                verdicts, VerdictRow._fields, [(*row[:-1], _get_change_flag(row)) for row in group]
            )
            continue
        for row in group:
            _insert_verdict(tx, row)


def insert_typed_verdicts(
    namespace: NamespaceSession,
    cause: str,
    fact_ids: list[int],
    actions: list[str],
    typed: list[bytes],
    change_flags: list[int],
) -> None:
    """Insert one verdict for each of `fact_ids`. The other lists have the same length."""
    tx, now = namespace.tx, namespace.now
    if typed and should_compress(None, "", max(typed, key=len)):
        rows = zip(fact_ids, actions, typed, change_flags, strict=True)
        insert_verdicts(
            tx,
            [
                VerdictRow(id, None, now, cause, action, "", None, "", None, body, bool(flag))
                for id, action, body, flag in rows
            ],
        )
        return
    columns: dict[str, list[Any]] = {
        "fact_id": fact_ids,
        "action": actions,
        "typed": typed,
        "is_change": change_flags,
    }
    tx.insert_columns(verdicts, columns, {"at": now, "cause": cause, "reason": "", "weights": ""})


def _insert_verdict(tx: Transaction, row: VerdictRow) -> int:
    body = compress_verdict(tx, row.fact_id, row.made_under, VerdictBody(row.belief, row.weights, row.typed))
    return tx.insert_row(
        _INSERT_VERDICT, **row._asdict() | body._asdict() | {"is_change": _get_change_flag(row)}
    )


def _get_change_flag(row: VerdictRow) -> int:
    return int(row.action in ("created", "updated") if row.is_change is None else row.is_change)


def has_belief_changed(old: Document | None, new: Document | None, comparator: Comparator) -> bool:
    """Return whether a belief has appeared, disappeared, or changed its value or its contested flag."""
    if old is None or new is None:
        return old is not new
    if old["contested"] != new["contested"]:
        return True
    old_value, new_value = old["value"], new["value"]
    if isinstance(old_value, str) and old_value == new_value:
        return False
    return normalize_value(old_value, comparator) != normalize_value(new_value, comparator)


def build_belief_update(fact: FactState, evaluation: FactEvaluation, credits: Credits) -> BeliefUpdate:
    decision, belief = evaluation.decision, evaluation.belief
    if decision is None or belief is None:
        return BeliefUpdate(fact, None, None)
    weight = decision.totals[decision.winner.value]
    return BeliefUpdate(
        fact,
        BeliefRow(
            fact.id,
            decision.winner.id,
            encode_json(belief),
            weight,
            classify_dispute(belief),
            encode_credits(credits),
            parse_observed_at(belief),
            evaluation.typed,
        ),
        belief,
    )


def encode_credits(credits: Credits) -> str:
    return encode_json([(source, *credits[source]) for source in sorted(credits)])


def parse_observed_at(belief: Document) -> int:
    return to_micros(datetime.fromisoformat(belief["observed_at"]))


def classify_dispute(belief: Document) -> int:
    return CONTESTED if belief["contested"] else DISPUTED if has_dissent(belief) else AGREED


def has_dissent(belief: Document) -> bool:
    """Return whether a source claims a value or a member that is not believed, or denies one."""
    return bool(
        belief["alternatives"]
        or belief.get("denials")
        or not all(member["believed"] for member in belief.get("members", ()))
    )


def build_verdict_row(
    namespace: NamespaceSession,
    change: BeliefUpdate,
    evidence: Evidence,
    evaluation: FactEvaluation,
    cause: str,
) -> VerdictRow:
    action: Action = "confirmed"
    if evaluation.believed != evidence.held:
        action = "created" if evidence.held is None else "updated"
    fact = change.fact
    is_change = has_belief_changed(fact.parse_belief(), change.belief, fact.schema.comparator)
    body = (
        ("", None, "")
        if evaluation.typed
        else (
            _get_reason(evaluation),
            change.row.document if change.row else None,
            encode_json(evaluation.weights),
        )
    )
    return VerdictRow(fact.id, None, namespace.now, cause, action, *body, None, evaluation.typed, is_change)


def encode_explanation(row: VerdictRow) -> str:
    """Return the `explanation` that a belief stores if `row` is not appended as a verdict."""
    return "" if row.typed else f"[{encode_json(row.reason)},{row.weights}]"


def save_beliefs(namespace: NamespaceSession, changes: Iterable[BeliefUpdate]) -> None:
    """Compare `changes` with the stored beliefs, and pass the differences to `store_beliefs`."""
    batch = BeliefBatch()
    for fact, row, belief in changes:
        old_belief = fact.parse_belief()
        if row:
            (batch.updated_rows if fact.stored_belief else batch.new_rows).append(row)
        else:
            batch.removed_ids.append(fact.id)
        if has_belief_changed(old_belief, belief, fact.schema.comparator):
            batch.changed_ids.append(fact.id)
        texts = get_searchable_fields(belief) if belief else None
        if old_belief and get_searchable_fields(old_belief) == texts:
            continue
        if old_belief:
            batch.stale_entry_ids.append(fact.id)
        if texts:
            batch.new_entries.append((fact.id, collect_belief_terms(texts)))
            if is_note(fact.key):
                batch.note_ids.append(fact.id)
    store_beliefs(namespace, batch)


def store_beliefs(namespace: NamespaceSession, batch: BeliefBatch) -> None:
    """Apply `batch`. Every write and every job stores its beliefs through this function."""
    tx = namespace.tx
    tx.insert_many(beliefs, BeliefRow._fields, batch.new_rows)
    tx.execute_many(
        _UPDATE_BELIEF, [dict(zip(_UPDATE_PARAMETERS, row, strict=True)) for row in batch.updated_rows]
    )
    if batch.removed_ids:
        tx.execute(_DELETE_BELIEFS, facts=encode_json_array(batch.removed_ids))
    enqueue_notes(namespace, batch.note_ids)
    index.update_index(namespace, batch.stale_entry_ids, batch.new_entries)
    feed.note_changed_facts(namespace, batch.changed_ids)
    if namespace.dependencies is not None:
        saved_ids = [row[0] for row in (*batch.new_rows, *batch.updated_rows)]
        enqueue_changed_facts(namespace, [*saved_ids, *batch.removed_ids])


def save_credits(tx: Transaction, changes: Iterable[tuple[int, int, str, bytes | None]]) -> None:
    """Update beliefs that are otherwise unchanged, given as `(fact_id, claim_id, credits, typed)`.

    `typed` is stored only with a belief that has none, so that later jobs can compare it without rendering.
    """
    tx.execute_many(
        _UPDATE_CREDITS,
        [dict(zip(("fact", "claim_id", "credits", "new_typed"), change, strict=True)) for change in changes],
    )


def detach_beliefs(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Replace the typed beliefs of `fact_ids` by their JSON. Call it before editing their claims."""
    tx = namespace.tx
    rows, updates = tx.fetch_rows(_SELECT_TYPED_BELIEFS, facts=encode_json_array(fact_ids)), []
    renderer = VerdictRenderer(tx)
    renderer.load_claims(unpack_belief(row.typed) for row in rows)
    for row in rows:
        belief, weights, reason = renderer.render_verdict(row.entity, row.key, row.typed)
        explanation = encode_json([reason, weights]) if row.explanation == "" else row.explanation
        updates.append({"fact": row.id, "document": encode_json(belief), "explanation": explanation})
    tx.execute_many(_DETACH_BELIEF, updates)


def delete_beliefs(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Delete beliefs with their credits, index terms and vectors, so that the facts start afresh."""
    feed.note_restated_facts(namespace, fact_ids)
    revert_credits(namespace, fact_ids)
    index.remove_from_index(namespace, fact_ids)
    store_beliefs(namespace, BeliefBatch(removed_ids=list(fact_ids), changed_ids=list(fact_ids)))


def with_warning(verdict: Verdict, warning: str | None) -> Verdict:
    """Append `warning` to `verdict`. Warnings are returned only to the writer, and are not stored."""
    if warning is None:
        return verdict
    joined = verdict.warning + " " + warning if verdict.warning else warning
    return verdict.model_copy(update={"warning": joined})


def load_latest_verdict(namespace: NamespaceSession, fact_id: int) -> Verdict | None:
    return next(
        parse_verdict_rows(namespace.tx, namespace.tx.fetch_rows(_SELECT_LATEST_VERDICT, fact=fact_id)), None
    )


def load_current_verdict(namespace: NamespaceSession, fact_id: int) -> Verdict | None:
    """Return the latest verdict, as `iter_current_rows` updates it."""
    rows = namespace.tx.fetch_rows(_SELECT_LATEST_VERDICT, fact=fact_id)
    return next(parse_verdict_rows(namespace.tx, rows, is_current=True), None)


def render_rows(
    tx: Transaction, rows: Sequence[Row], known_claims: QuotedClaims | None = None
) -> Iterator[Row]:
    """Yield rows of `SELECT_VERDICTS` with `belief`, `weights` and `reason` as text."""
    renderer = VerdictRenderer(tx, known_claims)
    renderer.load_claims(unpack_belief(row.typed) for row in rows if row.typed)
    for row in decompress_verdicts(tx, rows):
        yield _render_row(renderer, row, row.typed, row.reason) if row.typed else row


def _render_row(renderer: VerdictRenderer, row: Row, typed: bytes, remark: str) -> Row:
    entity, key = from_json(row.made_under) if row.made_under else (row.entity, row.key)
    belief, weights, reason = renderer.render_verdict(entity, key, typed)
    return row._replace(
        belief=encode_json(belief), weights=encode_json(weights), reason=_join_sentences(reason, remark)
    )


def iter_current_rows(tx: Transaction, rows: Sequence[Row]) -> Iterator[Row]:
    """Render `rows`. A fact's latest verdict gets the belief, reason and weights of any later refresh."""
    fact_ids, renderer = encode_json_array({row.fact_id for row in rows}), VerdictRenderer(tx)
    refreshed = {row.id: row for row in tx.fetch_rows(_SELECT_EXPLANATIONS, facts=fact_ids)}
    for row in render_rows(tx, rows):
        if (current := refreshed.get(row.id)) is None:
            yield row
        elif not current.explanation:
            yield _render_row(renderer, row, current.typed, "")
        else:
            reason, weights = from_json(current.explanation)
            yield row._replace(belief=current.document, reason=reason, weights=encode_json(weights))


def find_verdict_claim_id(namespace: NamespaceSession, verdict_id: int) -> int | None:
    claim_id: int | None = namespace.tx.fetch_scalar(_SELECT_CLAIM_ID, verdict=verdict_id)
    return claim_id


def load_claim_verdict(namespace: NamespaceSession, fact_id: int, claim_id: int) -> Verdict:
    """Return a claim's verdict. An imported claim has none, so it gets its fact's latest verdict."""
    tx = namespace.tx
    rows = tx.fetch_rows(_SELECT_CLAIM_VERDICT, fact=fact_id, claim=claim_id) or tx.fetch_rows(
        _SELECT_LATEST_VERDICT, fact=fact_id
    )
    if not rows:
        raise DatabaseBusy("That request id is in an import that is still being decided. Try again shortly.")
    return next(parse_verdict_rows(tx, rows))


def parse_verdict_rows(
    tx: Transaction, rows: Sequence[Row], *, is_current: bool = False
) -> Iterator[Verdict]:
    """Lazily convert rows of `SELECT_VERDICTS` to verdicts. `is_current` applies `iter_current_rows`."""
    for row in (iter_current_rows if is_current else render_rows)(tx, rows):
        entity, key = from_json(row.made_under) if row.made_under else (row.entity, row.key)
        yield _build_verdict(
            row.id, entity, key, row, row.belief and from_json(row.belief), from_json(row.weights)
        )


def _build_verdict(
    id: int, entity: str, key: str, row: VerdictRow, belief: Document | None, weights: list[Document]
) -> Verdict:
    removals = [] if belief else [entry["removal"] for entry in weights if entry.get("removal")]
    is_removed_by_owner = bool(removals) and all(removal["by_owner"] for removal in removals)
    fields = {
        "id": id,
        "entity": entity,
        "key": key,
        "at": to_iso_string(row.at),
        "cause": row.cause,
        "action": row.action,
        "contested": belief["contested"] if belief else any(removal["contested"] for removal in removals),
        "decided_by": belief["decided_by"] if belief else "owner" if is_removed_by_owner else "score",
        "reason": row.reason,
    }
    is_current_format = belief is None or "probability" in belief
    belief_json = row.belief if is_current_format else encode_json(with_probabilities(belief or {}, weights))
    # Parse the row's JSON, so that the result shares no list or dict with the value cache.
    return Verdict.model_validate_json(
        f'{encode_json(fields)[:-1]},"belief":{belief_json or "null"},"weights":{row.weights}}}'
    )
