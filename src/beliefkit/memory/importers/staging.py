"""Add a file's claims atomically while other writers continue.

The claims are first stored as hidden facts. If they overlap no stored fact, they are also evaluated while
hidden. One commit then makes the import effective, and job steps publish the facts. Readers never see a
partial import.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from beliefkit.api.results import Reconciliation
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.exporters.claim_format import Setting
from beliefkit.memory.importers.claim_batch import ClaimBatch
from beliefkit.memory.importers.claim_loader import ClaimLoader, get_last_claim_id
from beliefkit.memory.importers.external_sort import ExternalSorter
from beliefkit.memory.importers.overlap import OverlapAnalyzer
from beliefkit.memory.importers.publication import finalize_import, withdraw_earlier_claims
from beliefkit.memory.importers.restore import apply_settings
from beliefkit.memory.importers.supersession import ImportState, resolve_supersession
from beliefkit.memory.jobs.decision_counts import DecisionCounts
from beliefkit.memory.jobs.reconciliation import LearnedFacts
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.repository import imports
from beliefkit.memory.repository.journal import log_rulings
from beliefkit.memory.repository.namespace import FactName
from beliefkit.memory.repository.staging import publish_sources
from beliefkit.memory.repository.step_queue import enqueue_step, enqueue_steps


@dataclass
class StagedImport:
    """A fully read and validated file, ready to be stored."""

    overlap: OverlapAnalyzer
    sorter: ExternalSorter
    import_record: imports.ImportRecord
    """Its number and counts are filled in by `add_claims`."""
    copies: bool
    settings: Sequence[Setting] = ()
    is_archive: bool = False
    is_rulings: bool = False
    placeholder_claim_ids: Sequence[int] = ()
    """Previously imported claims whose values this import declares to be missing-value markers."""
    withdrawal_facts: dict[FactName, int] = field(default_factory=dict)
    """The facts from which the import withdraws a claim, whether or not it also adds one."""


class ImportOutcome(NamedTuple):
    import_record: imports.ImportRecord
    state: ImportState
    reconciliation: Reconciliation
    warnings: list[str]
    has_learned: bool


def add_claims(job: Job, staged: StagedImport) -> ImportOutcome:
    namespace, import_record = job.namespace, staged.import_record
    chunks = staged.sorter.iter_chunks()
    job.begin("import", stage="hidden", copies=staged.copies)
    is_restore = staged.is_archive and not namespace.has_more_facts_than(0)
    state = ImportState(
        imports.get_next_import_number(namespace), import_record.at, get_last_claim_id(namespace), is_restore
    )
    is_disjoint = not (staged.overlap.has_overlap or staged.withdrawal_facts or staged.settings or is_restore)
    loader = ClaimLoader(namespace, state, is_replacement=import_record.replaced, is_disjoint=is_disjoint)
    _stage_claims(job, loader, staged, chunks)
    staged.sorter.close()
    state.gaps, state.replaced = (
        [*staged.placeholder_claim_ids],
        [*loader.source_ids.values()] * import_record.replaced,
    )
    job.state.notes = vars(state)
    affected_count = len(loader.hidden_fact_ids) + enqueue_steps(
        namespace,
        withdraw_earlier_claims,
        [(*names, fact_id) for names, fact_id in staged.withdrawal_facts.items()],
    )
    enqueue_step(namespace, finalize_import)
    if not (staged.is_rulings or staged.settings):
        job.state.crediting = job.choose_credit_mode(
            affected_count, may_defer=staged.copies == namespace.finds_copies
        )
    learned_facts, decision_counts = _decide_hidden(job, loader) if is_disjoint else (None, DecisionCounts())

    job.state.stage = "revealing"
    publish_sources(namespace)
    apply_settings(namespace, staged.settings)
    log_rulings(namespace, loader.ruling_ids, "imported")
    import_record = import_record._replace(
        number=state.number,
        sources=[*loader.source_ids],
        claims=loader.added_count,
        duplicates=loader.duplicate_count,
        settings=len(staged.settings),
    )
    imports.insert_import_record(namespace, import_record)
    outcome = job.finish(learned_facts, decision_counts)
    return ImportOutcome(
        imports.load_import_record(namespace, state.number),
        ImportState(**outcome.state.notes),
        outcome.reconciliation,
        list(loader.iter_warnings()),
        outcome.state.crediting == "learned",
    )


def _stage_claims(job: Job, loader: ClaimLoader, staged: StagedImport, chunks: Iterable[ClaimBatch]) -> None:
    # Do not yield the lock for rulings: the evidence they were checked against must not change.
    pause: Callable[[], None] = (lambda: None) if staged.is_rulings else job.commit_if_due
    for source in staged.overlap.sources:
        loader.add_source(source)
        pause()
    for chunk in chunks:
        new_facts = loader.load_chunk(chunk)
        for names in new_facts if staged.withdrawal_facts else ():
            staged.withdrawal_facts.pop(names, None)
        pause()
    if staged.import_record.replaced and not loader.added_count:
        raise build_empty_replace_error(staged.import_record.name)


def build_empty_replace_error(name: str) -> InvalidInput:
    return InvalidInput(
        Message(
            f"{name} contains no claims, so ",
            Parameter("replace", True),
            " would withdraw all of its source's claims. Check the file. To revert an import, use undo.",
        )
    )


def _decide_hidden(job: Job, loader: ClaimLoader) -> tuple[LearnedFacts | None, DecisionCounts]:
    """Evaluate the hidden facts. The last transaction stays open, for the caller to commit the import."""
    namespace, decision_counts = job.namespace, DecisionCounts()
    for batch in job.iter_batches(sorted(set(loader.unresolved_fact_ids))):
        resolve_supersession(namespace, batch, [])
    evaluator = job.create_evaluator(learned_facts := job.learn_parameters(loader.pop_standing_claims))
    last_evaluated_id = ImportState.from_namespace(namespace).last_old_claim
    for batch in job.iter_batches(loader.hidden_fact_ids):
        decision_counts = decision_counts.add_counts(
            evaluator.evaluate_staged_facts(batch, dict.fromkeys(batch, last_evaluated_id))
        )
    evaluator.credit_deltas.save_changes(namespace.tx)
    job.state.notes["decided"] = True
    return learned_facts, decision_counts
