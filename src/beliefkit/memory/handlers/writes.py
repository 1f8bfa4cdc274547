"""Handlers that record, withdraw or erase claims."""

import logging
from dataclasses import replace

from beliefkit.api.requests.base import get_arguments
from beliefkit.api.requests.writes import (
    DenyRequest,
    ForgetRequest,
    NoteRequest,
    RememberRequest,
    ResetRequest,
    RetractRequest,
    WriteManyRequest,
    WriteRequest,
)
from beliefkit.api.results import Erasure, Remembered, Verdict
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core import validation
from beliefkit.memory.core.batches import add_premise_names
from beliefkit.memory.core.enums import DENIAL
from beliefkit.memory.core.notes import build_note_key, is_note
from beliefkit.memory.handlers.arguments import check_fact_name
from beliefkit.memory.handlers.registry import StoreContext, register_handler
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.reads.pins import PIN_FIELD, load_claim_metadata
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.writes.retract import reset_facts, retract_claims, retract_ruling
from beliefkit.memory.writes.write import WriteResult, list_claim_scopes, write_claim
from beliefkit.memory.writes.write_many import check_claims, choose_lock_mode, write_claims

logger = logging.getLogger(__name__)


@register_handler
def handle_write(context: StoreContext, request: WriteRequest) -> Verdict:
    kind = validation.check_claim_kind(force=request.force, overwrite=request.overwrite, also=request.also)
    arguments = get_arguments(
        request, exclude=("force", "overwrite", "also", "evidence_version", "depends_on")
    )
    claim = validation.check_claim(context.transactions.get_time(), kind=kind, **arguments)
    return _record_claim(context, add_premise_names(claim, request.depends_on), request.evidence_version)


@register_handler
def handle_write_many(context: StoreContext, request: WriteManyRequest) -> list[Verdict]:
    batch = check_claims(context.transactions.get_time(), request.claims)
    facts = [scope for pending in batch for scope in list_claim_scopes(pending.claim)]
    with context.transactions(choose_lock_mode(batch), create=bool(batch), scopes=facts) as namespace:
        results = write_claims(namespace, batch)
    return _finalize_verdicts(context, namespace, results)


@register_handler
def handle_deny(context: StoreContext, request: DenyRequest) -> Verdict:
    claim = validation.check_claim(context.transactions.get_time(), kind=DENIAL, **get_arguments(request))
    return _record_claim(context, claim)


@register_handler
def handle_note(context: StoreContext, request: NoteRequest) -> Verdict:
    validation.check_value(validation.check_text("note", request.text), "note")
    entity = request.source if request.about is None else request.about
    arguments = get_arguments(request, exclude=("text", "about", "pin"))
    if request.pin is not None:
        arguments["metadata"] = _build_pin_metadata(context, request, entity)
    return handle_write(
        context, WriteRequest(entity, build_note_key(request.text), request.text, **arguments)
    )


@register_handler
def handle_remember(context: StoreContext, request: RememberRequest) -> Remembered:
    from beliefkit.memory.extraction.remember import remember_messages
    from beliefkit.memory.extraction.request import ExtractionRequest

    arguments = get_arguments(request, exclude=("model", "timeout"))
    extraction = ExtractionRequest.from_arguments(context.transactions.get_time(), **arguments)
    timeout = validation.check_timeout(request.timeout)
    result = remember_messages(
        extraction, request.model, timeout, context.transactions, context.models, context.get_searcher()
    )
    if not result.forgotten:
        return result
    pending = context.transactions.purge_deleted_data()
    forgotten = [receipt.model_copy(update={"pending": pending}) for receipt in result.forgotten]
    return result.model_copy(update={"forgotten": forgotten})


@register_handler
def handle_retract(context: StoreContext, request: RetractRequest) -> Verdict:
    fact = check_fact_name(request.entity, request.key)
    source = validation.check_optional_name("source", request.source)
    value = None if request.value is None else validation.check_value(request.value)
    with context.transactions("fact", create=False, scopes=[fact]) as namespace:
        if request.ruling:
            return retract_ruling(namespace, *fact, source, value, request.evidence_version)
        return retract_claims(namespace, *fact, source, value, request.evidence_version)


@register_handler
def handle_reset(context: StoreContext, request: ResetRequest) -> list[Verdict]:
    scope = (
        validation.check_name("entity", request.entity),
        validation.check_optional_name("key", request.key),
    )
    with context.transactions("namespace", create=False, scopes=[scope]) as namespace:
        return reset_facts(namespace, *scope)


@register_handler
def handle_forget(context: StoreContext, request: ForgetRequest) -> Erasure:
    from beliefkit.memory.erasure.forget import run_erasure
    from beliefkit.memory.erasure.plan import ErasureScope

    scope = ErasureScope(**get_arguments(request, exclude=("dry_run",))).validate_arguments()
    if request.dry_run:
        with replace(context.transactions, refreshes=False)("read") as namespace:
            return run_erasure(Job(namespace), scope, dry_run=True)
    with context.transactions.open_job(create=False) as job:
        erasure = run_erasure(job, scope)
    if not context.database.exists():
        return erasure
    return erasure.model_copy(update={"pending": context.transactions.purge_deleted_data()})


def _build_pin_metadata(context: StoreContext, request: NoteRequest, entity: str) -> dict[str, object]:
    """Return the request's metadata, or else the note's current metadata, with `request.pin` added."""
    if not isinstance(request.pin, bool):
        raise InvalidInput(
            Message(Parameter("pin"), f" must be true or false, not {quote_value(request.pin)}.")
        )
    metadata = request.metadata
    if validation.check_metadata(metadata) is None:
        fact = check_fact_name(entity, build_note_key(request.text))
        with context.transactions("read", scopes=()) as namespace:
            metadata = load_claim_metadata(namespace, *fact, validation.check_name("source", request.source))
    return {**(metadata or {}), PIN_FIELD: request.pin}


def _record_claim(
    context: StoreContext, claim: validation.NewClaim, evidence_version: str | None = None
) -> Verdict:
    if claim.confidence == 1:
        logger.warning("Confidence 1 is nearly none, since the scale is 0 to 100. For certainty, give 100.")
    with context.transactions(
        "namespace" if claim.premises else "fact", scopes=list_claim_scopes(claim)
    ) as namespace:
        if is_note(claim.key):
            from beliefkit.memory.notes.writing import write_note

            return write_note(namespace, claim, evidence_version)
        result = write_claim(namespace, claim, "write", evidence_version)
    return _finalize_verdicts(context, namespace, [result])[0]


def _finalize_verdicts(
    context: StoreContext, namespace: NamespaceSession, results: list[WriteResult]
) -> list[Verdict]:
    """Return the verdicts of committed writes, as the arbiter and the constraints leave them."""
    verdicts = [
        context.models.apply_arbiter(context.transactions, result, namespace.config) for result in results
    ]
    if not namespace.cascade_id:
        return verdicts
    from beliefkit.memory.dependencies.reports import update_verdicts

    with context.transactions("read", scopes=()) as snapshot:
        return update_verdicts(snapshot, verdicts)
