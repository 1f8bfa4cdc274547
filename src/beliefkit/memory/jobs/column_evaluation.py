"""Decide and store the ordinary facts of a job that has learned, as columns and without rendering them."""

from collections.abc import Mapping, Sequence
from math import isclose
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json
from sqlalchemy import case, func, select

from beliefkit.common.arrays import sort_rows
from beliefkit.memory.core.enums import STANDING
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.refresh_state import REFRESH_CAUSE
from beliefkit.memory.core.search_text import collect_fact_terms
from beliefkit.memory.core.typed_verdicts import MAX_VOTE_WEIGHT, unpack_belief
from beliefkit.memory.core.values import parse_stored_value
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import beliefs, claims, facts
from beliefkit.memory.jobs.claim_columns import compute_offsets
from beliefkit.memory.jobs.column_packing import pack_decisions
from beliefkit.memory.jobs.column_tables import TableBuilder, VoteBatch
from beliefkit.memory.jobs.decision_counts import MAX_WEIGHT_DRIFT, DecisionCounts
from beliefkit.memory.jobs.reconciliation import LearnedFacts
from beliefkit.memory.policies.decide import decide_facts
from beliefkit.memory.policies.decision_table import DecisionTable
from beliefkit.memory.policies.vote_table import BoolArray, IntArray
from beliefkit.memory.policies.weights import WEIGHT_SCALE
from beliefkit.memory.repository.dependency_state import filter_violating_ids
from beliefkit.memory.repository.facts import FactLoader, decode_credits
from beliefkit.memory.repository.owners import OwnerIndex, load_owners_by_scope
from beliefkit.memory.repository.rendering import load_quoted_claims
from beliefkit.memory.repository.sources import CreditDeltas
from beliefkit.memory.repository.step_queue import KEEP_BELIEF
from beliefkit.memory.repository.verdicts import (
    AGREED,
    CONTESTED,
    DISPUTED,
    BeliefBatch,
    insert_typed_verdicts,
    save_credits,
    store_beliefs,
)

_SELECT_CHECKSUM = select(
    func.max(claims.c.id).label("last_id"),
    func.sum(case((claims.c.role == STANDING, claims.c.id))).label("checksum"),
).where(InJsonArray(claims.c.fact_id, "facts"))
_SELECT_FACT_CHECKSUMS = _SELECT_CHECKSUM.add_columns(claims.c.fact_id).group_by(claims.c.fact_id)
_SELECT_NAMES = select(facts.c.id, facts.c.entity, facts.c.key).where(InJsonArray(facts.c.id, "facts"))


class _StoredBelief(NamedTuple):
    fact_id: int
    claim_id: int
    weight: float
    dispute: int
    credits: str
    typed: bytes | None


_SELECT_BELIEFS = select(*beliefs.c[_StoredBelief._fields]).where(InJsonArray(beliefs.c.fact_id, "facts"))


class _NewBeliefs(NamedTuple):
    """One list for each field of `BeliefRow`, and then what is needed to compare and to index them."""

    fact_id: list[int]
    claim_id: list[int]
    document: list[None]
    weight: list[float]
    dispute: list[int]
    credits: list[str]
    observed_at: list[int]
    typed: list[bytes]
    explanation: list[str | None]
    belief_length: list[int]
    spelling: list[int]
    last_claim_id: list[int]
    summary_id: list[int]


class ColumnEvaluator:
    """Stores the verdicts that `FactEvaluator` would, for the facts whose verdicts are typed."""

    def __init__(self, loader: FactLoader, learned: LearnedFacts, cause: str, deltas: CreditDeltas) -> None:
        self._namespace, self._table, self._learned = loader.namespace, learned.table, learned
        self._builder, self._cause, self._deltas = TableBuilder(loader, learned), cause, deltas

    def evaluate_facts(
        self, fact_ids: Sequence[int], last_evaluated_ids: Mapping[int, int]
    ) -> tuple[DecisionCounts, Sequence[int]]:
        """Evaluate the ordinary facts among `fact_ids`. Return their counts, and the ids of the others."""
        spans = self._table.facts
        if not len(indexes := spans.find_ordinary_indexes(fact_ids)):
            return DecisionCounts(), fact_ids
        ids = spans.ids[indexes].tolist()
        rows = self._namespace.tx.fetch_rows_as(_StoredBelief, _SELECT_BELIEFS, facts=encode_json_array(ids))
        excluded_ids = [
            *(row.fact_id for row in rows if not row.typed),
            *(id for id, last_id in last_evaluated_ids.items() if last_id == KEEP_BELIEF),
            *self._find_modified_ids(indexes, ids),
            *self._find_owned_ids(ids),
            *(filter_violating_ids(self._namespace, ids) if self._namespace.dependencies else ()),
        ]
        batch = self._builder.load_batch(indexes)
        batch = batch.select_facts(self._builder.find_typed_facts(batch) & ~np.isin(ids, excluded_ids))
        if not len(batch.facts):
            return DecisionCounts(), fact_ids
        decisions = decide_facts(self._builder.build_table(batch))
        weights, timeline = decisions.count.weights, decisions.count.timeline
        if max(weights.max(), timeline.base_weights.max() if timeline else 0) > MAX_VOTE_WEIGHT:
            return DecisionCounts(), fact_ids
        new = self._build_beliefs(batch, decisions)
        changed_count = self._store_changes(
            batch, new, {row.fact_id: row for row in rows}, last_evaluated_ids
        )
        self._learned.mark_evaluated(batch.facts)
        done_ids = set(new.fact_id)
        counts = DecisionCounts(len(done_ids), changed_count, int(decisions.contested.sum()))
        return counts, [id for id in fact_ids if id not in done_ids]

    def _find_modified_ids(self, indexes: IntArray, ids: Sequence[int]) -> list[int]:
        """Return the facts that have gained a claim or lost a standing one since the job loaded them."""
        tx, ids_json, last_id = self._namespace.tx, encode_json_array(ids), self._table.last_claim_id
        checksums = self._table.facts.checksums[indexes].tolist()
        (total,) = tx.fetch_rows(_SELECT_CHECKSUM, facts=ids_json)
        if total.checksum == sum(checksums) and total.last_id <= last_id:
            return []
        rows = tx.fetch_rows(_SELECT_FACT_CHECKSUMS, facts=ids_json)
        current = {row.fact_id: row.checksum for row in rows if row.last_id <= last_id}
        return [id for id, checksum in zip(ids, checksums, strict=True) if current.get(id) != checksum]

    def _find_owned_ids(self, ids: Sequence[int]) -> list[int]:
        if not self._namespace.has_owners:
            return []
        rows = self._namespace.tx.fetch_rows(_SELECT_NAMES, facts=encode_json_array(ids))
        owners = OwnerIndex(load_owners_by_scope(self._namespace, {row.entity for row in rows}))
        return [row.id for row in rows if owners.find_owners(row.entity, row.key)[0]]

    def _build_beliefs(self, batch: VoteBatch, decisions: DecisionTable) -> _NewBeliefs:
        table, columns, leader = decisions.table, self._table.claims, decisions.ranking.leader
        claim_ids = columns.id[batch.rows].astype(np.int64)
        typed, belief_lengths, summary_ids = pack_decisions(
            decisions, claim_ids, batch.get_integers("scaled_reliability"), columns.category[batch.rows]
        )
        winning_votes = decisions.ranking.strongest_vote[leader]
        supporting_dates = np.where(table.slot == leader[table.fact], table.date, table.date.min())
        return _NewBeliefs(
            self._table.facts.ids[batch.facts].tolist(),
            claim_ids[winning_votes].tolist(),
            [None] * table.fact_count,
            (decisions.count.totals[leader] / WEIGHT_SCALE).tolist(),
            np.select([decisions.contested, table.slot_count > 1], [CONTESTED, DISPUTED], AGREED).tolist(),
            _encode_credits(batch, table.fact, table.source),
            table.max_by_fact(supporting_dates).tolist(),
            typed,
            [None] * table.fact_count,
            belief_lengths,
            columns.spelling[batch.rows[winning_votes]].tolist(),
            table.max_by_fact(claim_ids).tolist(),
            summary_ids,
        )

    def _store_changes(
        self,
        batch: VoteBatch,
        new: _NewBeliefs,
        stored: Mapping[int, _StoredBelief],
        last_ids: Mapping[int, int],
    ) -> int:
        """Store what differs from `stored`, and return the number of beliefs that changed their value."""
        created, updated, credit_updates = [], [], []
        is_recredited = np.zeros(len(new.fact_id), np.bool_)
        for index, old in enumerate(map(stored.get, new.fact_id)):
            if old is None:
                created.append(index)
                continue
            length, last_id = new.belief_length[index], last_ids.get(old.fact_id)
            is_unchanged = (
                (old.typed or b"")[:length] == new.typed[index][:length]
                and isclose(old.weight, new.weight[index], rel_tol=MAX_WEIGHT_DRIFT)
                and (last_id is None or new.last_claim_id[index] <= last_id)
            )
            if not is_unchanged:
                updated.append(index)
            if old.credits != new.credits[index]:
                is_recredited[index] = True
                self._deltas.add_change(
                    self._builder.key_names[batch.key[index]], decode_credits(old.credits), {}
                )
                if is_unchanged:
                    credit_updates.append((old.fact_id, new.claim_id[index], new.credits[index], None))
        is_recredited[created] = True
        self._add_credits(batch, is_recredited)
        save_credits(self._namespace.tx, credit_updates)
        return self._store_beliefs(batch, new, created, [(n, stored[new.fact_id[n]]) for n in updated])

    def _add_credits(self, batch: VoteBatch, mask: BoolArray) -> None:
        counts = np.bincount(batch.voter[np.repeat(mask, batch.vote_count)]).tolist()
        for (source_id, key, credit, _, _), count in zip(batch.voters, counts, strict=False):
            if count and credit.checked:
                self._deltas.add_credits(source_id, key, credit, count)

    def _store_beliefs(
        self,
        batch: VoteBatch,
        new: _NewBeliefs,
        created: list[int],
        updated: Sequence[tuple[int, _StoredBelief]],
    ) -> int:
        if not (created or updated):
            return 0
        tx, spellings = self._namespace.tx, self._table.spellings
        changes = BeliefBatch(changed_ids=[new.fact_id[index] for index in created])
        verdict_indexes, reindexed = [*created], [*created]
        actions, change_flags = ["created"] * len(created), [1] * len(created)
        old_fields = {index: unpack_belief(old.typed or b"") for index, old in updated}
        quoted_ids = {new.summary_id[index] for index in (*created, *old_fields)}
        for index, fields in old_fields.items():
            display_id = fields.display_ids[0]
            quoted_ids.update(
                (fields.summary_id or 0, 0 if display_id == new.claim_id[index] else display_id)
            )
        quoted = load_quoted_claims(tx, quoted_ids - {0})

        def get_summary(claim_id: int | None) -> str | None:
            return quoted[claim_id].summary if claim_id else None

        for index, old in updated:
            value, old_id = spellings[new.spelling[index]], old_fields[index].display_ids[0]
            old_value, is_new_value = value if old_id == new.claim_id[index] else quoted[old_id].value, False
            if old_value != value:
                comparator = self._builder.schemas[batch.key[index]].comparator
                is_new_value = (
                    len({parse_stored_value(text, comparator).token for text in (value, old_value)}) > 1
                )
            if old_value != value or get_summary(old_fields[index].summary_id) != get_summary(
                new.summary_id[index]
            ):
                changes.stale_entry_ids.append(old.fact_id)
                reindexed.append(index)
            if is_change := is_new_value or (old.dispute == CONTESTED) != (new.dispute[index] == CONTESTED):
                changes.changed_ids.append(old.fact_id)
            elif self._cause == REFRESH_CAUSE and old.claim_id == new.claim_id[index] and old_value == value:
                new.explanation[index] = ""
                continue
            verdict_indexes.append(index)
            actions.append("updated" if is_new_value else "confirmed")
            change_flags.append(int(is_change))
        rows = list(zip(*new[:9], strict=True))
        changes.new_rows, changes.updated_rows = [rows[n] for n in created], [rows[n] for n, _ in updated]
        index_by_id = {new.fact_id[index]: index for index in reindexed}
        for fact_id, entity, key in tx.fetch_rows(_SELECT_NAMES, facts=encode_json_array(index_by_id)):
            index = index_by_id[fact_id]
            value, summary = from_json(spellings[new.spelling[index]]), get_summary(new.summary_id[index])
            changes.new_entries.append((fact_id, collect_fact_terms(entity, key, value, summary)))
            if is_note(key):
                changes.note_ids.append(fact_id)
        fact_ids, typed = [new.fact_id[n] for n in verdict_indexes], [new.typed[n] for n in verdict_indexes]
        insert_typed_verdicts(self._namespace, self._cause, fact_ids, actions, typed, change_flags)
        store_beliefs(self._namespace, changes)
        return actions.count("updated")


def _encode_credits(batch: VoteBatch, fact: IntArray, source: IntArray) -> list[str]:
    """Return what `encode_credits` returns for each fact. All of a fact's votes are checked, or none."""
    texts = [voter.credit_json for voter in batch.voters]
    entries = list(map(texts.__getitem__, batch.voter[sort_rows(fact, source)].tolist()))
    starts = compute_offsets(batch.vote_count)
    return [
        f"[{','.join(entries[start:stop])}]" if entries[start] else "[]"
        for start, stop in zip(starts.tolist(), (starts + batch.vote_count).tolist(), strict=True)
    ]
