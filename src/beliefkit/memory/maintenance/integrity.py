"""Check that derived data is consistent with the claims and verdicts, and rebuild it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from sqlalchemy import func, select

from beliefkit.api.results import Belief
from beliefkit.common.formatting import format_count
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.reliability import CheckCounts
from beliefkit.memory.core.search_text import collect_belief_terms, get_searchable_fields
from beliefkit.memory.db import term_index
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import verdicts
from beliefkit.memory.dependencies.consistency import iter_dependency_problems
from beliefkit.memory.jobs.evaluation import reopen_facts
from beliefkit.memory.jobs.runner import Job, has_pending_work
from beliefkit.memory.repository.cascades import enqueue_saved_facts
from beliefkit.memory.repository.claims import StoredClaim, load_active_claims, select_standing_claims
from beliefkit.memory.repository.expiry import find_outdated_fact_ids
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.names import has_name, insert_fact_names
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.sources import (
    CreditDeltas,
    RecordTotals,
    increment_records,
    load_record_totals,
)
from beliefkit.memory.repository.step_queue import enqueue_steps, load_fact_names, register_step
from beliefkit.memory.repository.verdicts import (
    DECISION_FIELDS,
    IS_UNMOVED,
    SELECT_VERDICTS,
    delete_beliefs,
    parse_verdict_rows,
)

_SELECT_LATEST_VERDICT_IDS = select(func.max(verdicts.c.id)).where(
    InJsonArray(verdicts.c.fact_id, "facts"), IS_UNMOVED
)
_SELECT_LATEST_VERDICTS = SELECT_VERDICTS.where(
    verdicts.c.id.in_(_SELECT_LATEST_VERDICT_IDS.group_by(verdicts.c.fact_id).correlate(None))
)
_Name = TypeVar("_Name")
_TOLERANCE = 1e-3
_PROBLEM_MESSAGES = {
    "standing": "the wrong claims stand",
    "belief": "the belief is not that of the last verdict",
    "words": "the search index does not match the belief",
    "names": "a name is missing from the list of names",
    "violations": "the violations of constraints are not those of the beliefs",
    "premises": "the belief does not reflect the premises",
}


class IntegrityReport(NamedTuple):
    problems: list[str]
    inconsistent_ids: list[int]
    drift: RecordTotals
    """The sum of the facts' credits minus the stored source records. Concurrent writes preserve it."""


def check_integrity(namespace: NamespaceSession) -> IntegrityReport:
    """Check all facts, except those that a running job has not yet processed."""
    ids_by_problem: dict[str, list[int]] = defaultdict(list)
    credits = CreditDeltas()
    for batch in split_batches(sorted(namespace.list_fact_ids())):
        loaded_facts = FactLoader(namespace).load_facts(batch)
        for fact in loaded_facts:
            credits.add_change(fact.key, {}, fact.parse_credits())
        if not (
            namespace.job and has_pending_work(namespace, [(fact.entity, fact.key) for fact in loaded_facts])
        ):
            for problem, fact_id in _iter_problems(namespace, loaded_facts):
                ids_by_problem[problem].append(fact_id)
    problems = [
        f"On {format_count(len(ids), 'fact')}, {_PROBLEM_MESSAGES[problem]}."
        for problem, ids in ids_by_problem.items()
    ]
    expected, stored = credits.sum_changes(), load_record_totals(namespace)
    drift = RecordTotals(
        {id: (a, b) for id, (a, b) in _iter_differences(expected.overall, stored.overall)},
        {pair: CheckCounts(*counts) for pair, counts in _iter_differences(expected.by_key, stored.by_key)},
    )
    if drifted_count := len({*drift.overall, *(source for source, _ in drift.by_key)}):
        problems.append(
            f"For {format_count(drifted_count, 'source')}, the record is not the sum of its facts' credits."
        )
    return IntegrityReport(problems, sorted({id for ids in ids_by_problem.values() for id in ids}), drift)


def rebuild_derived_data(job: Job) -> list[str]:
    """Repair the problems that `check_integrity` finds, and return their descriptions."""
    namespace = job.namespace
    problems, inconsistent_ids, drift = check_integrity(namespace)
    if problems:
        job.begin("check")
        increment_records(namespace.tx, drift)
        enqueue_steps(namespace, rebuild_facts, load_fact_names(namespace, inconsistent_ids))
        job.finish()
    return problems


@register_step("derive_again")
def rebuild_facts(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    delete_beliefs(namespace, fact_ids)
    if namespace.dependencies is not None:
        enqueue_saved_facts(namespace, fact_ids)
    insert_fact_names(namespace, [(entity, key) for entity, key, _ in load_fact_names(namespace, fact_ids)])
    reopen_facts(namespace, fact_ids)


def _iter_differences(
    expected: Mapping[_Name, Sequence[float]], stored: Mapping[_Name, Sequence[float]]
) -> Iterator[tuple[_Name, list[float]]]:
    for name in expected.keys() | stored.keys():
        differences = [
            a - b for a, b in zip_longest(expected.get(name, ()), stored.get(name, ()), fillvalue=0)
        ]
        if any(abs(difference) > _TOLERANCE for difference in differences):
            yield name, differences


def _iter_problems(
    namespace: NamespaceSession, loaded_facts: Sequence[FactState]
) -> Iterator[tuple[str, int]]:
    tx, ids = namespace.tx, [fact.id for fact in loaded_facts]
    claims_by_fact, entries = load_active_claims(tx, ids), term_index.load_entries(tx, ids)
    rows = tx.fetch_rows(_SELECT_LATEST_VERDICTS, facts=encode_json_array(ids))
    latest_verdicts = dict(zip([row.fact_id for row in rows], parse_verdict_rows(tx, rows), strict=True))
    names = {(ENTITY, fact.entity) for fact in loaded_facts} | {
        (KEY, fact.key) for fact in loaded_facts if not is_note(fact.key)
    }
    unregistered_names = {name for name in names if not has_name(namespace, *name)}
    outdated_ids = find_outdated_fact_ids(namespace, ids)
    yield from iter_dependency_problems(namespace, ids)
    for fact in loaded_facts:
        if fact.id not in outdated_ids and _collect_ids(fact.claims) != _collect_ids(
            select_standing_claims(claims_by_fact[fact.id], fact.schema, namespace.now)
        ):
            yield "standing", fact.id
        if unregistered_names & {(ENTITY, fact.entity), (KEY, fact.key)}:
            yield "names", fact.id
        try:
            current_belief = fact.stored_belief and Belief.model_validate_json(fact.stored_belief.belief)
        except ValueError:
            yield "belief", fact.id
            continue
        if fact.id not in latest_verdicts or _get_decision_fields(current_belief) != _get_decision_fields(
            latest_verdicts[fact.id].belief
        ):
            yield "belief", fact.id
        document = fact.parse_belief()
        expected = (
            [
                term_index.build_entry(
                    namespace.id, fact.id, collect_belief_terms(get_searchable_fields(document))
                )
            ]
            if document
            else []
        )
        if _parse_term_entries(entries[fact.id]) != _parse_term_entries(expected):
            yield "words", fact.id


def _collect_ids(claims: Sequence[StoredClaim]) -> set[int]:
    return {claim.id for claim in claims}


def _get_decision_fields(belief: Belief | None) -> object:
    return belief and belief.model_dump(include=DECISION_FIELDS)


def _parse_term_entries(entries: Sequence[tuple[int, str]]) -> list[tuple[int, set[str]]]:
    return [(rowid, set(terms.split())) for rowid, terms in entries]
