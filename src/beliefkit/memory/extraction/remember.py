"""`remember`: extract claims with no transaction open, then write them all in one transaction."""

from beliefkit.api.results import Remembered
from beliefkit.common.errors import ModelError
from beliefkit.common.formatting import format_count
from beliefkit.memory.extraction import erasure_requests
from beliefkit.memory.extraction.conversation import SourceMessage
from beliefkit.memory.extraction.known_facts import KnownFacts
from beliefkit.memory.extraction.prompts import ExtractionClient, UnusableReply, resolve_model
from beliefkit.memory.extraction.request import ExtractionRequest
from beliefkit.memory.extraction.verifier import ExtractionContext, MessageVerifier
from beliefkit.memory.extraction.writer import (
    ExtractionWriter,
    MessageActions,
    keep_unprocessed_messages,
    replay_request,
)
from beliefkit.memory.model_cache import ModelCache
from beliefkit.memory.repository.namespace import SessionFactory
from beliefkit.memory.search.searcher import Searcher


def remember_messages(
    request: ExtractionRequest,
    model: object,
    timeout: float,
    open_namespace: SessionFactory,
    models: ModelCache,
    searcher: Searcher,
) -> Remembered:
    with open_namespace("read", scopes=()) as namespace:
        observed_at = namespace.now if request.observed_at is None else request.observed_at
        if previous_result := replay_request(namespace, request):
            return previous_result
    known_facts = KnownFacts(open_namespace, searcher, request.source)
    client = ExtractionClient(resolve_model(model, models.get_model), timeout)
    context = ExtractionContext(client, known_facts, request.about, observed_at, request.today)
    try:
        all_actions = [_process_message(message, request, context) for message in request.messages]
    except ModelError as error:
        error_class = ModelError if isinstance(error, UnusableReply) else type(error)
        outcome = _keep_after_failure(request, open_namespace, known_facts.speaker)
        raise error_class(error.problem).set_outcome(outcome) from error
    skipped = list(dict.fromkeys(sentence for actions in all_actions for sentence in actions.skipped))
    if not (request.id or any(actions.claims or actions.erasures or actions.keep for actions in all_actions)):
        return Remembered(verdicts=[], skipped=skipped)
    scopes = [
        (request.about or known_facts.speaker, None),
        *(claim[:2] for actions in all_actions for claim in actions.claims),
    ]
    has_erasures = any(actions.erasures for actions in all_actions)
    with open_namespace("alone" if has_erasures else "namespace", scopes=scopes) as namespace:
        # Check again, since a concurrent call may have processed the same request.
        if previous_result := replay_request(namespace, request):
            return previous_result
        writer = ExtractionWriter(namespace, request, known_facts.speaker)
        for actions in all_actions:
            writer.apply_actions(actions)
    verdicts = [
        models.apply_arbiter(open_namespace, write_result, namespace.config)
        for write_result in writer.write_results
    ]
    return writer.build_result(verdicts, skipped)


def _keep_after_failure(request: ExtractionRequest, open_namespace: SessionFactory, speaker: str) -> str:
    """Keep the messages of a call whose model failed, and return a sentence that states the outcome."""
    # Without the model, it is unknown which of the messages an erasure request refers to.
    if not request.keep or any(map(erasure_requests.has_erasure_wording, request.texts)):
        return "Nothing was changed."
    with open_namespace("namespace", scopes=[(request.about or speaker, None)]) as namespace:
        keep_unprocessed_messages(namespace, request, speaker)
    return f"Kept {format_count(len(request.messages), 'message')} and recorded no claim."


def _process_message(
    message: SourceMessage, request: ExtractionRequest, context: ExtractionContext
) -> MessageActions:
    verifier = MessageVerifier(message, context)
    try:
        verifier.request_proposals()
    except UnusableReply as error:
        if not request.keep:
            raise
        verifier.skipped.append(f"No claim was drawn from a message. {error}")
    erasures = erasure_requests.find_erasure_requests(verifier, allowed=request.is_user)
    claims = [claim for claim in verifier.verify_claims() if claim[:2] not in erasures]
    for claim in claims:
        context.known_facts.record_pending_claim(
            claim.entity, claim.key, claim.kind, claim.value, claim.valid_from
        )
    keep = request.keep and not erasure_requests.is_erasure_request(verifier)
    if request.keep and not (keep or erasures):
        verifier.skipped.append("Did not keep a message that asks to forget something. Nothing was erased.")
    return MessageActions(message, claims, erasures, keep, verifier.skipped)
