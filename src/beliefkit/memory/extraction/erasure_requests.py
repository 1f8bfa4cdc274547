"""Detect and execute a user's erasure requests. Erasure is irreversible, so each is verified."""

import re
from collections.abc import Callable

from beliefkit.api.results import Belief, Forgotten
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core import validation
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.values import format_value
from beliefkit.memory.erasure.forget import run_erasure
from beliefkit.memory.erasure.mentions import Mentions
from beliefkit.memory.erasure.plan import ErasureScope
from beliefkit.memory.extraction import keys
from beliefkit.memory.extraction.known_facts import FactName
from beliefkit.memory.extraction.prompts import Proposal
from beliefkit.memory.extraction.segmentation import contains_phrase, is_english, split_passages, split_words
from beliefkit.memory.extraction.verifier import MessageVerifier
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.reads.explanation import explain_belief
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.owners import find_fact_owners, load_owners_by_scope

_REQUEST_PREFIX = r"(?i)(?:^|[,:] |\b(?:please|and|just|now|also|(?:can|could|would|will) you|you to) )"
_REQUEST_PATTERN = re.compile(
    rf"{_REQUEST_PREFIX}(?:forget|erase|delete|remove|"
    r"(?:stop|do not|don['’]t) (?:remember|keep|stor)\w*)\b(.*)"
)
_EXPLICIT_REQUEST_PATTERN = re.compile(
    rf"{_REQUEST_PREFIX}forget (?:about )?my ([\w '’-]{{1,60}}?)(?: \d[\d -]*)?(?:,? please)?[.!?]*$"
)
_PERSONAL_REQUEST_PATTERN = re.compile(
    rf"{_REQUEST_PREFIX}(?:forget (?:about )?(?:my|that|what|where|all|everything|I)"
    r"|(?:erase|delete|remove) (?:my|what I|(?:all|everything) (?:about|you|I)"
    r"|.{1,100} from (?:your )?memory)"
    r"|(?:stop|do not|don['’]t) (?:remember|stor)\w*)\b"
)
"""Matches a request about the memory, unlike "remove the onions", even if the model does not report it."""


def has_erasure_wording(text: str) -> bool:
    """Return whether `text` may request an erasure, judging by its words alone."""
    return any(_REQUEST_PATTERN.search(passage.text) for passage in split_passages(text))


def is_erasure_request(verifier: MessageVerifier) -> bool:
    """Return whether the message requests an erasure. It may repeat the value, so it is never stored."""
    return any(
        _is_plausible_request(verifier, proposal)
        for proposal in verifier.proposals
        if proposal.action == "forget"
    ) or any(_PERSONAL_REQUEST_PATTERN.search(passage.text) for passage in verifier.passages)


def _is_plausible_request(verifier: MessageVerifier, proposal: Proposal) -> bool:
    """Check a "forget" proposal against the text. Small models report many false requests."""
    text, known_facts = verifier.message.text, verifier.context.known_facts
    if not is_english(text) or has_erasure_wording(text):
        return True
    return keys.is_key_mentioned(proposal.key, text) and any(
        keys.is_key_mentioned(key, proposal.key) and known_facts.get_current_values(entity, key).values
        for entity, key in verifier.facts
    )


def find_erasure_requests(verifier: MessageVerifier, *, allowed: bool) -> list[FactName]:
    """Return the facts to erase. An explicit "Forget my PIN" is detected even if the model misses it."""
    speaker = verifier.context.known_facts.speaker
    explicit_proposals = [
        Proposal("I", request[1], None, "forget", passage.text, None, None)
        for passage in verifier.passages
        if not passage.is_compound and (request := _EXPLICIT_REQUEST_PATTERN.search(passage.text))
    ]
    requested_facts = []
    for proposal in (
        *(candidate for candidate in verifier.proposals if candidate.action == "forget"),
        *explicit_proposals,
    ):
        try:
            if not allowed:
                raise InvalidInput("Only a user can ask for that: pass user instead of source.")
            requested_facts.append(_verify_erasure_request(verifier, proposal, speaker))
        except InvalidInput as error:
            verifier.skipped.append(
                f"Did not forget the {quote_value(proposal.key)} of {quote_value(proposal.entity)}. {error}"
            )
    return list(dict.fromkeys(requested_facts))


def _verify_erasure_request(verifier: MessageVerifier, proposal: Proposal, speaker: str) -> FactName:
    verifier.check_quote(proposal)
    entity, key = verifier.names.resolve_fact(
        proposal.entity, proposal.key, verifier.passages[0], is_only_entity=False
    )
    entity, key = validation.check_name("entity", entity), validation.check_name("key", key)
    values = [
        split_words(format_value(value))
        for value in verifier.context.known_facts.get_current_values(entity, key).values
    ]
    request_targets = [
        request[1] for passage in verifier.passages if (request := _REQUEST_PATTERN.search(passage.text))
    ]
    for target in request_targets:
        is_same_owner = (
            keys.is_speaker_subject(key, split_words(target))
            or not re.search(r"['’]s\b", target)
            or entity != speaker
        )
        if is_same_owner and (
            keys.is_key_mentioned(key, target)
            or any(contains_phrase(split_words(target), value) for value in values)
        ):
            return entity, key
    owner = "my" if entity == speaker else f"{entity}'s"
    if (request_targets or not is_english(verifier.message.text)) and verifier.confirm_claim(
        f"I ask you to forget {owner} {key}."
    ):
        return entity, key
    raise InvalidInput("The text does not ask for that.")


def erase_requested_fact(
    namespace: NamespaceSession, entity: str, key: str, user: str, speaker: str, about: str | None
) -> Forgotten:
    """Erase a fact that `user` owns, or else the user's claims on it, and the notes that state it.

    The caller must hold the namespace lock.
    """
    entity, key = namespace.resolve_fact(entity, key)
    owners = find_fact_owners(load_owners_by_scope(namespace, [entity]), entity, key)
    explanation = explain_belief(namespace, entity, key)
    is_owner = (
        entity == speaker
        and owners[:1] == [namespace.find_source_id(user)]
        and not (explanation and explanation.ruling)
    )
    claimed_values = (
        [
            *(candidate.value for candidate in explanation.values),
            *(claim.value for claim in explanation.earlier_claims),
        ]
        if explanation
        else []
    )
    values = list(map(format_value, claimed_values))
    states_fact = _build_note_matcher(speaker, entity, key, values)
    scopes = [
        ErasureScope.from_fact(note.entity, note.key, user)
        for note_entity in dict.fromkeys([speaker, entity, about or speaker])
        for _, document in load_beliefs(namespace, namespace.list_fact_ids(note_entity))
        if is_note((note := Belief.model_validate_json(document)).key) and states_fact(note)
    ]
    scopes.append(ErasureScope.from_fact(entity, key, None if is_owner else user))
    receipts = [run_erasure(Job(namespace), scope) for scope in scopes]
    return Forgotten(
        entity=entity,
        key=key,
        facts=sum(receipt.facts for receipt in receipts),
        claims=sum(receipt.claims for receipt in receipts),
        cleared=sum(receipt.cleared for receipt in receipts),
        remains=receipts[-1].remains,
    )


def _build_note_matcher(speaker: str, entity: str, key: str, values: list[str]) -> Callable[[Belief], bool]:
    """Return a test for whether a note states the fact, even if no claim was extracted from it."""
    mentions_key = Mentions([f"my {key}"] if entity == speaker else [f"{entity}'s {key}"])
    mentions_value, label_pattern = Mentions(values), re.compile(rf"(?i)\b{re.escape(key)}(?: is|:)? \d")

    def states_fact(note: Belief) -> bool:
        text = format_value(note.value)
        return bool(
            mentions_key(text)
            or (entity == speaker and label_pattern.search(text))
            or (mentions_value(text) and keys.is_key_mentioned(key, text))
        )

    return states_fact
