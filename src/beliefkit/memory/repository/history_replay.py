"""Decide past verdicts again after claims have left a fact, by an erasure or an unmerge.

The invariant is that a verdict quotes only claims that its fact still has. A verdict that violates it keeps
its id, time and cause, and is decided again from the remaining claims with the reliabilities that it
recorded. It is deleted if nothing that it recorded remains.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import bindparam, delete, select, update

from beliefkit.memory.core.enums import DENIAL, RULING
from beliefkit.memory.core.typed_verdicts import unpack_belief
from beliefkit.memory.core.values import Document, encode_json, normalize_value
from beliefkit.memory.db.queries import InJsonArray, Row, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import claims, sources, verdicts
from beliefkit.memory.policies.base import Evidence, Vote
from beliefkit.memory.repository.beliefs import FactEvaluation, evaluate_facts
from beliefkit.memory.repository.claims import STATED_COLUMNS
from beliefkit.memory.repository.compression import VerdictBody, compress_verdict
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.past_claims import PastClaims
from beliefkit.memory.repository.quotations import QuotableText, Quotation, collect_verdict_quotations
from beliefkit.memory.repository.rendering import QuotedClaims
from beliefkit.memory.repository.verdicts import (
    DECISION_FIELDS,
    SELECT_VERDICTS,
    BeliefRow,
    BeliefUpdate,
    classify_dispute,
    delete_beliefs,
    has_belief_changed,
    render_rows,
    save_beliefs,
)

_BATCH_SIZE = 64
_SELECT_CLAIMS = (
    select(*STATED_COLUMNS, *claims.c["role", "recorded_at", "made_under"], sources.c.name.label("source"))
    .join_from(claims, sources, sources.c.id == claims.c.source_id)
    .where(InJsonArray(claims.c.fact_id, "facts"))
)
_SELECT_VERDICTS = SELECT_VERDICTS.where(InJsonArray(verdicts.c.fact_id, "facts")).order_by(verdicts.c.id)
_DELETE_VERDICT = delete(verdicts).where(verdicts.c.id == bindparam("row"))
_UPDATE_VERDICT = (
    update(verdicts)
    .where(verdicts.c.id == bindparam("row"))
    .values(bind_parameters("action", "reason", "is_change", *VerdictBody._fields))
)

BeliefRedactor = Callable[[int, Document], Document]
"""Maps a fact id and a past belief of that fact to the belief without its erased annotations."""


class _Case(NamedTuple):
    fact: FactState
    evidence: Evidence
    time: int | None
    """The verdict's time, or None if no claim ends, so that the case can be decided in any batch."""


_Replay = Generator[_Case, FactEvaluation, None]


def replay_histories(
    namespace: NamespaceSession,
    fact_ids: Sequence[int],
    erased_claims: Mapping[int, Sequence[Row]] | None = None,
    redact_belief: BeliefRedactor = lambda _, belief: belief,
    former_claims: QuotedClaims | None = None,
) -> list[int]:
    """Rewrite the verdicts of `fact_ids` that quote claims which those facts no longer have.

    `erased_claims` holds each fact's deleted claims, and `former_claims` all claims as they were before the
    erasure. Return the ids of the facts whose history has changed. Their beliefs are reset to their last
    verdicts, and the caller must queue them for evaluation.
    """
    changed_ids: list[int] = []
    for batch in split_batches(fact_ids, _BATCH_SIZE):
        loader = FactLoader(namespace)
        claim_rows: dict[int, list[Row]] = defaultdict(list)
        verdict_rows: dict[int, list[Row]] = defaultdict(list)
        for statement, rows_by_fact in ((_SELECT_CLAIMS, claim_rows), (_SELECT_VERDICTS, verdict_rows)):
            for row in namespace.tx.fetch_rows(statement, facts=encode_json_array(batch)):
                rows_by_fact[row.fact_id].append(row)
        histories = [
            _FactHistory(
                loader,
                fact,
                claim_rows[fact.id],
                (erased_claims or {}).get(fact.id, ()),
                redact_belief,
                former_claims,
            )
            for fact in loader.load_facts(batch)
        ]
        _run_replays(
            loader, [history.replay_verdicts(verdict_rows[history.fact.id]) for history in histories]
        )
        changed = [history for history in histories if history.is_changed]
        if changed:
            delete_beliefs(namespace, [history.fact.id for history in changed])
            save_beliefs(namespace, [history.build_belief_update() for history in changed])
            changed_ids += [history.fact.id for history in changed]
    return changed_ids


def _run_replays(loader: FactLoader, replays: Sequence[_Replay]) -> None:
    """Advance all replays in step, since deciding facts in a batch is much faster than one at a time."""
    pending = [(replay, case) for replay in replays if (case := next(replay, None))]
    while pending:
        current, pending = pending, []
        for time, group in groupby(current, lambda pair: pair[1].time):
            group_replays, cases = zip(*group, strict=True)
            loader.time = loader.namespace.now if time is None else time
            evaluations = evaluate_facts(loader, [(case.fact, case.evidence) for case in cases])
            for replay, evaluation in zip(group_replays, evaluations, strict=True):
                with suppress(StopIteration):
                    pending.append((replay, replay.send(evaluation)))


class _FactHistory:
    def __init__(
        self,
        loader: FactLoader,
        fact: FactState,
        claim_rows: Sequence[Row],
        erased_claims: Sequence[Row],
        redact_belief: BeliefRedactor,
        former_claims: QuotedClaims | None,
    ) -> None:
        self._former_claims, self._claim_ids = former_claims, {claim.id for claim in claim_rows}
        self.fact, self._loader, self._claim_rows = fact, loader, claim_rows
        self._redact_belief, self._comparator = redact_belief, fact.schema.comparator
        self._quotable = QuotableText(claim_rows, self._comparator)
        self._erased_ids = {claim.id for claim in erased_claims}
        self._denial_ids = {claim.id for claim in claim_rows if claim.kind == DENIAL}
        self._imported_rows: dict[int, list[Row]] = defaultdict(list)
        """The imported assertions, by `recorded_at`."""
        for claim in claim_rows:
            if claim.batch is not None and claim.kind not in (DENIAL, RULING):
                self._imported_rows[claim.recorded_at].append(claim)
        self._first_erased_times = {
            claim.source: claim.recorded_at
            for claim in sorted(erased_claims, key=attrgetter("recorded_at"), reverse=True)
        }
        self._credits = fact.parse_credits()
        self._belief: Document | None = None
        """The belief of the last verdict that the replay has kept."""
        self.is_changed = bool(erased_claims)

    def replay_verdicts(self, rows: Sequence[Row]) -> _Replay:
        """Replay the verdicts that were made under each name separately, and the fact's own last."""
        chains: dict[str | None, list[Row]] = defaultdict(list)
        for row in rows:
            chains[row.made_under].append(row)
        own_rows, namespace = chains.pop(None, []), self._loader.namespace
        for made_under, chain in chains.items():
            names = from_json(made_under or "")
            if namespace.resolve_fact(*names) == (self.fact.entity, self.fact.key):
                yield from self._replay_chain(chain, made_under, *names)
            else:
                namespace.tx.execute_many(_DELETE_VERDICT, [{"row": row.id} for row in chain])
        yield from self._replay_chain(own_rows, None, self.fact.entity, self.fact.key)

    def build_belief_update(self) -> BeliefUpdate:
        """Return a provisional belief, from which the fact's next verdict follows."""
        fact, belief = replace(self.fact, stored_belief=None), self._belief
        if belief is None:
            return BeliefUpdate(fact, None, None)
        # The evaluation replaces the placeholders, since a negative weight never equals the new one.
        row = BeliefRow(
            fact.id, self._claim_rows[0].id, encode_json(belief), -1, classify_dispute(belief), "[]", 0
        )
        return BeliefUpdate(fact, row, belief)

    def _replay_chain(self, rows: Sequence[Row], made_under: str | None, entity: str, key: str) -> _Replay:
        tx = self._loader.namespace.tx
        past_claims = PastClaims(self._claim_rows, rows, self.fact.schema, made_under)
        self._belief, last_statements = None, set[Quotation]()
        is_rewritten = has_new_predecessor = False
        remarks = {row.id: row.reason for row in rows}
        for row in render_rows(tx, rows, self._former_claims):
            past_claims.advance_to(row)
            stored_belief, weights = row.belief and from_json(row.belief), from_json(row.weights)
            belief = stored_belief and self._redact_belief(self.fact.id, stored_belief)
            quotations = collect_verdict_quotations(belief, weights, self._comparator)
            reason, is_affected = row.reason, self._is_affected(row, belief, quotations)
            is_deleted = row.claim_id in self._erased_ids or (is_affected and row.cause == "arbiter")
            typed = row.typed if belief == stored_belief and self._has_claims_of(row.typed) else None
            action = self._select_action(row, belief, None) if has_new_predecessor else row.action
            if is_affected and not is_deleted:
                case = self._build_case(past_claims, quotations, row.at, entity, key)
                self._restore_reliabilities(case.evidence, weights)
                evaluation = yield case
                belief, weights, typed = evaluation.belief, evaluation.weights, evaluation.typed
                reason = evaluation.decision.reason if evaluation.decision else evaluation.absence_reason
                action = self._select_action(row, belief, evaluation)
                quotations = collect_verdict_quotations(belief, weights, self._comparator)
                is_deleted = (
                    row.claim_id is None
                    and quotations == last_statements
                    and _get_decision(belief) == _get_decision(self._belief)
                )
            # `is_change` depends on the preceding verdict.
            is_modified = has_new_predecessor
            has_new_predecessor = is_affected or is_deleted
            is_modified |= (
                has_new_predecessor or belief != stored_belief or (action, typed) != (row.action, row.typed)
            )
            is_rewritten |= is_modified
            # A redacted belief is replaced too, together with its terms in the index.
            self.is_changed |= (has_new_predecessor or belief != stored_belief) and made_under is None
            if is_deleted:
                tx.execute(_DELETE_VERDICT, row=row.id)
                continue
            # A compressed verdict is rewritten too, since its base verdict may have changed.
            if is_modified or (is_rewritten and row.packed):
                if typed:
                    reason, body = "" if is_affected else remarks[row.id], VerdictBody(None, "", typed)
                else:
                    body = VerdictBody(encode_json(belief) if belief else None, encode_json(weights))
                tx.execute(
                    _UPDATE_VERDICT,
                    row=row.id,
                    action=action,
                    reason=reason,
                    is_change=int(has_belief_changed(self._belief, belief, self._comparator)),
                    **compress_verdict(tx, row.fact_id, made_under, body, row.id)._asdict(),
                )
            self._belief, last_statements = belief, quotations

    def _has_claims_of(self, typed: bytes | None) -> bool:
        return typed is None or self._claim_ids.issuperset(unpack_belief(typed).list_claim_ids())

    def _is_affected(self, row: Row, belief: Document | None, quotations: set[Quotation]) -> bool:
        """Return whether a verdict may have counted an erased claim, or quotes text that no claim has."""
        return any(
            self._first_erased_times.get(quotation.source, row.at + 1) <= row.at for quotation in quotations
        ) or not self._quotable.covers_verdict(belief, quotations)

    def _build_case(
        self, past_claims: PastClaims, quotations: set[Quotation], time: int, entity: str, key: str
    ) -> _Case:
        loader, standing = self._loader, past_claims.select_standing(quotations)
        # Times cannot order imports of one instant. One whose source the verdict omits came after it.
        quoted_sources = {quotation.source for quotation in quotations}
        later_ids = {row.id for row in self._imported_rows.get(time, ()) if row.source not in quoted_sources}
        standing = [claim for claim in standing if claim.id not in later_ids]
        fact = replace(self.fact, entity=entity, key=key, stored_belief=None, claims=standing)
        loader.time = time
        loader.load_sources([fact])
        evidence = loader.build_evidence(fact, self._credits)
        evidence.held = self._get_token(self._belief)
        evidence.sequence = partial(self._build_sequence_votes, fact, past_claims)
        has_end = any(claim.valid_until is not None for claim in standing)
        return _Case(fact, evidence, time if has_end else None)

    def _restore_reliabilities(self, evidence: Evidence, weights: Sequence[Document]) -> None:
        """Give each vote the reliability that its source had in `weights`, since records change later."""
        recorded = {vote["source"]: vote["reliability"] for entry in weights for vote in entry["votes"]}
        for vote in (*evidence.votes, *evidence.denials):
            if reliability := recorded.get(self._loader.sources[vote.source].name):
                vote.reliability = vote.key_reliability = reliability

    def _build_sequence_votes(self, fact: FactState, past_claims: PastClaims) -> list[Vote]:
        return self._loader.build_sequence_votes(fact, past_claims.list_sequence(fact.claims), self._credits)

    def _select_action(self, row: Row, belief: Document | None, evaluation: FactEvaluation | None) -> str:
        """Return the action of the verdict `row`, given its new belief and the verdict now before it."""
        previous_token = self._get_token(self._belief)
        if (evaluation.believed if evaluation else self._get_token(belief)) != previous_token:
            return "created" if previous_token is None else "updated"
        if row.action == "planned" or (row.action == "outweighed" and evaluation is None):
            return str(row.action)
        if evaluation is None or row.claim_id is None or row.claim_id in self._denial_ids:
            return "confirmed"
        is_believed = self.fact.schema.many or row.claim_id in evaluation.supporting_ids
        return "confirmed" if is_believed or row.action != "outweighed" else "outweighed"

    def _get_token(self, belief: Document | None) -> str | None:
        return None if belief is None else normalize_value(belief["value"], self._comparator)


def _get_decision(belief: Document | None) -> Document | None:
    return belief and {name: belief[name] for name in DECISION_FIELDS}
