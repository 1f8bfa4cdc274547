"""Undo an import: retract its claims, and reinstate the claims that it withdrew."""

from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import bindparam, exists, select, update

from beliefkit.api.results import Undone
from beliefkit.common.errors import InvalidInput, NotFound
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.enums import PAST, RETRACTED, RULING
from beliefkit.memory.core.job_state import CreditMode
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import claims, facts
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.reads.changes import find_changed_beliefs, load_believed_values
from beliefkit.memory.repository.cascades import enqueue_changed_facts
from beliefkit.memory.repository.claims import (
    load_active_claims,
    save_standing_claims,
    select_standing_claims,
)
from beliefkit.memory.repository.facts import MAX_CLAIM_ID, FactLoader
from beliefkit.memory.repository.imports import (
    ImportRecord,
    get_next_import_number,
    load_import_record,
    load_import_records,
    mark_undone,
    withdraw_claims,
)
from beliefkit.memory.repository.journal import log_rulings
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.step_queue import enqueue_facts, enqueue_steps, register_step

_IS_AFFECTED_BY_IMPORT = (claims.c.edition == bindparam("number")) | (
    claims.c.withdrawn_by == bindparam("number")
)
_HAS_AFFECTED_CLAIM = exists().where(claims.c.fact_id == facts.c.id, _IS_AFFECTED_BY_IMPORT)
_SELECT_AFFECTED_FACTS = select(
    *facts.c["entity", "key", "id"], _HAS_AFFECTED_CLAIM.where(claims.c.kind == RULING).label("has_ruling")
).where(facts.c.namespace_id == bindparam("namespace"), _HAS_AFFECTED_CLAIM)
_SELECT_AFFECTED_CLAIMS = select(*claims.c["id", "source_id", "edition"]).where(
    InJsonArray(claims.c.fact_id, "facts"), _IS_AFFECTED_BY_IMPORT
)
_UPDATE_CLAIMS = update(claims).where(InJsonArray(claims.c.id, "claims"))
# Clear the request id, or every later import would treat the same row as a duplicate.
_RETRACT_CLAIMS = _UPDATE_CLAIMS.values(role=RETRACTED, withdrawn_by=None, request_id=None)
_REINSTATE_CLAIMS = _UPDATE_CLAIMS.values(role=PAST, withdrawn_by=None)


def undo_import(job: Job, import_number: int | None) -> Undone:
    """Undo an import. By default, resume an interrupted undo, or else undo the latest active import."""
    namespace = job.namespace
    import_records = load_import_records(namespace)
    if namespace.job and import_number not in (None, namespace.job.notes["number"]):
        job.acquire_ownership()
        job.finish()
        return undo_import(job, import_number)
    compared_ids = None
    if namespace.job:
        previous_values = load_believed_values(namespace)
        job.acquire_ownership()
    else:
        import_record = _select_import(namespace, import_records, import_number)
        affected_facts = namespace.tx.fetch_rows(
            _SELECT_AFFECTED_FACTS, namespace=namespace.id, number=import_record.number
        )
        # Withdrawing a ruling must take effect at once, as making it did.
        may_defer = not any(fact.has_ruling for fact in affected_facts)
        credit_mode = job.choose_credit_mode(len(affected_facts), may_defer=may_defer)
        # Without relearning, no other fact is evaluated.
        if credit_mode == "counted":
            compared_ids = [fact.id for fact in affected_facts]
        previous_values = load_believed_values(namespace, compared_ids)
        _begin_undo(job, import_record, import_records, [fact[:3] for fact in affected_facts], credit_mode)
    outcome = job.finish()
    job.release_lock()
    import_record = load_import_record(namespace, outcome.state.notes["number"])
    return Undone(
        name=import_record.name,
        **outcome.state.notes,
        changes=find_changed_beliefs(namespace, previous_values, compared_ids),
        warnings=list(_iter_warnings(import_record, _list_later_imports(import_records, import_record))),
        reconciliation=outcome.reconciliation,
    )


def _list_later_imports(
    import_records: Sequence[ImportRecord], import_record: ImportRecord
) -> list[ImportRecord]:
    return [
        record
        for record in import_records
        if record.number > import_record.number and record.undone_at is None
    ]


def _begin_undo(
    job: Job,
    import_record: ImportRecord,
    import_records: Sequence[ImportRecord],
    affected_facts: Sequence[tuple[str, str, int]],
    credit_mode: CreditMode,
) -> None:
    namespace = job.namespace
    # If a later import replaced a source, its withdrawn claims stay withdrawn, attributed to that import.
    successors = {
        str(namespace.find_source_id(name)): record.number
        for record in reversed(_list_later_imports(import_records, import_record))
        if record.replaced
        for name in record.sources
    }
    progress = job.begin("undo", credit_mode, "revealing")
    progress.notes = {"number": import_record.number, "claims": 0, "restored": 0}
    enqueue_steps(namespace, undo_claims, affected_facts, number=import_record.number, heirs=successors)
    mark_undone(namespace, import_record)


@register_step("take_back")
def undo_claims(
    namespace: NamespaceSession, fact_ids: Sequence[int], number: int, heirs: Mapping[str, int]
) -> None:
    assert namespace.job is not None
    tx = namespace.tx
    affected_claims = tx.fetch_rows(_SELECT_AFFECTED_CLAIMS, facts=encode_json_array(fact_ids), number=number)
    imported_ids = [row.id for row in affected_claims if row.edition == number]
    successor_by_claim = {
        row.id: heirs.get(str(row.source_id)) for row in affected_claims if row.edition != number
    }
    restored_ids = {id for id, successor in successor_by_claim.items() if successor is None}
    for successor in set(heirs.values()):
        withdraw_claims(
            namespace, [id for id in successor_by_claim if successor_by_claim[id] == successor], successor
        )
    tx.execute(_RETRACT_CLAIMS, claims=encode_json_array(imported_ids))
    tx.execute(_REINSTATE_CLAIMS, claims=encode_json_array(restored_ids))
    claims_by_fact, loaded_facts = (
        load_active_claims(tx, fact_ids),
        FactLoader(namespace).load_facts(fact_ids),
    )
    standing = [
        claim
        for fact in loaded_facts
        for claim in select_standing_claims(claims_by_fact[fact.id], fact.schema, namespace.now)
    ]
    save_standing_claims(tx, [claim for fact in loaded_facts for claim in fact.claims], standing)
    log_rulings(namespace, imported_ids, "undone")
    enqueue_changed_facts(namespace, fact_ids)
    enqueue_facts(namespace, fact_ids, MAX_CLAIM_ID)
    namespace.job.notes["claims"] += len(imported_ids)
    namespace.job.notes["restored"] += sum(claim.id in restored_ids for claim in standing)


def _select_import(
    namespace: NamespaceSession, import_records: Sequence[ImportRecord], import_number: int | None
) -> ImportRecord:
    if import_number is None:
        if not (active_imports := [record for record in import_records if record.undone_at is None]):
            raise NotFound("There is no import to undo.")
        latest_import = active_imports[-1]
        later_numbers = range(latest_import.number + 1, get_next_import_number(namespace))
        if erased_numbers := set(later_numbers) - {record.number for record in import_records}:
            raise NotFound(
                f"The latest import, {max(erased_numbers)}, was erased, so nothing was undone. To undo an "
                f"earlier import, specify its number, such as {latest_import.number}."
            )
        return latest_import
    import_record = next((record for record in import_records if record.number == import_number), None)
    if import_record is None:
        raise NotFound(f"There is no import {import_number}. See their numbers with imports.")
    if import_record.undone_at is not None:
        raise InvalidInput(f"Import {import_number} is already undone. To restore it, import its file again.")
    return import_record


def _iter_warnings(import_record: ImportRecord, later_imports: Sequence[ImportRecord]) -> Iterator[str]:
    if import_record.settings:
        yield f"The {format_count(import_record.settings, 'setting')} that it imported remained in effect."
    sources = set(map(fold_case, import_record.sources))
    for later_import in later_imports:
        if later_import.duplicates and sources.intersection(map(fold_case, later_import.sources)):
            yield (
                Message(
                    f"Import {later_import.number} skipped {format_count(later_import.duplicates, 'row')} "
                    "already on record, which this undo may have retracted. To restore them, import "
                    f"{later_import.name} with ",
                    Parameter("again", True),
                    ".",
                )
            )
