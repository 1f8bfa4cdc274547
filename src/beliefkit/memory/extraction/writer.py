"""Write the claims extracted from a call's messages, and summarize the changes."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

from pydantic_core import from_json

from beliefkit.api.results import Belief, ChangedBelief, Forgotten, Remembered, Verdict
from beliefkit.memory.core import validation
from beliefkit.memory.core.enums import DENIAL
from beliefkit.memory.core.names import REQUEST_PART_SEPARATOR
from beliefkit.memory.core.notes import build_note_key, is_note
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.extraction.conversation import SourceMessage
from beliefkit.memory.extraction.erasure_requests import erase_requested_fact
from beliefkit.memory.extraction.known_facts import CurrentValues, FactName
from beliefkit.memory.extraction.request import ExtractionRequest
from beliefkit.memory.extraction.verifier import ExtractedClaim
from beliefkit.memory.jobs.evaluation import replay_facts
from beliefkit.memory.notes.kept_messages import LINKS_FIELD, ClaimLink
from beliefkit.memory.reads.beliefs import read_beliefs
from beliefkit.memory.repository.idempotency import (
    find_request_parts,
    is_request_processed,
    mark_request_processed,
)
from beliefkit.memory.repository.journal import log_action
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.owners import WILDCARD, load_owners_by_scope, save_owner
from beliefkit.memory.repository.verdicts import load_claim_verdict
from beliefkit.memory.writes.write import WriteResult, write_claim

_UNPROCESSED_PART_PREFIX = "u"
"""Marks the request id of a message that was kept after the model failed."""
_MAX_LINK_LENGTH = 1_000
"""Characters in a link's clause and value. It keeps a message's metadata within the size limit."""


class MessageActions(NamedTuple):
    """The writes and erasures that one message requires."""

    message: SourceMessage
    claims: Sequence[ExtractedClaim]
    erasures: Sequence[FactName]
    keep: bool
    skipped: Sequence[str]


def replay_request(namespace: NamespaceSession, request: ExtractionRequest) -> Remembered | None:
    """If `request` was already processed, return the verdicts on its remaining claims. Otherwise None."""
    if request.id is None:
        return None
    parts = [
        part
        for part in find_request_parts(namespace, request.source, request.id)
        if REQUEST_PART_SEPARATOR + _UNPROCESSED_PART_PREFIX not in part.request_id
    ]
    if not (is_request_processed(namespace, request.source, request.id, request.texts) or parts):
        return None
    verdicts = [load_claim_verdict(namespace, part.fact_id, part.claim_id) for part in parts]
    return Remembered(
        verdicts=[verdict for verdict in verdicts if not is_note(verdict.key)], skipped=[], repeated=True
    )


class ExtractionWriter:
    """Applies message actions to a namespace. The caller must hold the namespace lock."""

    def __init__(self, namespace: NamespaceSession, request: ExtractionRequest, speaker: str) -> None:
        self._namespace, self._request, self._speaker = namespace, request, speaker
        self._part_numbers = count(1)
        self._beliefs: dict[FactName, tuple[Belief | None, Belief | None]] = {}
        self._forgotten: list[Forgotten] = []
        self._note_count = 0
        self.write_results: list[WriteResult] = []
        if request.id:
            mark_request_processed(namespace, request.source, request.id, request.texts)
        if request.is_user and (speaker, WILDCARD) not in load_owners_by_scope(namespace, [speaker]):
            save_owner(namespace, request.source, speaker, None)
            log_action(namespace, "owner", "set", source=request.source, entity=speaker)
            replay_facts(namespace, sorted(namespace.list_fact_ids(speaker)), "owner")

    def apply_actions(self, actions: MessageActions) -> None:
        namespace, message = self._namespace, actions.message
        for claim in actions.claims:
            fact = namespace.resolve_fact(claim.entity, claim.key)
            original_belief = (
                self._beliefs[fact][0]
                if fact in self._beliefs
                else next(iter(read_beliefs(namespace, *fact)), None)
            )
            self.write_results.append(write_result := self._write_claim(message, **claim._asdict()))
            self._beliefs[fact] = original_belief, write_result.verdict.belief
        if actions.keep:
            note_fields = _build_note_fields(self._request.about or self._speaker, message)
            self._write_claim(message, links=_build_claim_links(actions.claims), **note_fields)
            self._note_count += 1
        for erasure in actions.erasures:
            self._forgotten.append(
                erase_requested_fact(
                    namespace, *erasure, self._request.source, self._speaker, self._request.about
                )
            )
            # Discard the verdicts on this fact from earlier messages of the call, since they were erased.
            fact = namespace.resolve_fact(*erasure)
            self._beliefs.pop(fact, None)
            self.write_results = [
                result for result in self.write_results if (result.verdict.entity, result.verdict.key) != fact
            ]

    def build_result(self, verdicts: list[Verdict], skipped: list[str]) -> Remembered:
        changes: dict[str, Any] = {"added": [], "replaced": [], "withdrawn": []}
        final_beliefs = {(verdict.entity, verdict.key): verdict.belief for verdict in verdicts}
        for (entity, key), (before, written_belief) in self._beliefs.items():
            after = final_beliefs.get((entity, key), written_belief)
            old_values, new_values = CurrentValues.from_belief(before), CurrentValues.from_belief(after)
            gained, lost = (
                not all(map(old_values.has_value, new_values.values)),
                not all(map(new_values.has_value, old_values.values)),
            )
            if gained or lost:
                changes["replaced" if gained and lost else "added" if gained else "withdrawn"].append(
                    ChangedBelief(
                        entity=entity, key=key, before=before and before.value, after=after and after.value
                    )
                )
        return Remembered(
            verdicts=verdicts, skipped=skipped, forgotten=self._forgotten, kept=self._note_count, **changes
        )

    def _write_claim(self, message: SourceMessage, **claim_fields: Any) -> WriteResult:
        part = str(next(self._part_numbers))
        return _write_message_claim(self._namespace, self._request, message, part, **claim_fields)


def keep_unprocessed_messages(namespace: NamespaceSession, request: ExtractionRequest, speaker: str) -> None:
    """Store the messages of a failed call as notes, and leave `request.id` available for a retry."""
    for index, message in enumerate(request.messages):
        note_fields = _build_note_fields(request.about or speaker, message)
        _write_message_claim(namespace, request, message, f"{_UNPROCESSED_PART_PREFIX}{index}", **note_fields)


def _build_note_fields(entity: str, message: SourceMessage) -> dict[str, Any]:
    return {
        "entity": entity,
        "key": build_note_key(message.text),
        "value": validation.check_value(message.text),
    }


def _build_claim_links(claims: Sequence[ExtractedClaim]) -> list[dict[str, Any]]:
    links = (
        ClaimLink.model_validate(
            {
                "entity": claim.entity,
                "key": claim.key,
                "value": from_json(claim.value),
                "quote": claim.summary,
                "denied": claim.kind == DENIAL,
                "valid_from": claim.valid_from and to_iso_string(claim.valid_from),
                "valid_until": claim.valid_until and to_iso_string(claim.valid_until),
            }
        )
        for claim in claims
        if claim.summary and len(claim.summary) + len(claim.value) <= _MAX_LINK_LENGTH
    )
    return [link.model_dump(mode="json", exclude_defaults=True) for link in links]


def _write_message_claim(
    namespace: NamespaceSession,
    request: ExtractionRequest,
    message: SourceMessage,
    part: str,
    links: Sequence[dict[str, Any]] = (),
    **claim_fields: Any,
) -> WriteResult:
    metadata = dict(request.metadata)
    if message.message_id is not None:
        metadata["message"] = message.message_id
    if links:
        metadata[LINKS_FIELD] = links
    claim = validation.NewClaim(
        **claim_fields,
        source=request.source,
        confidence=request.confidence,
        observed_at=request.observed_at,
        agent=request.agent,
        metadata=validation.check_metadata(metadata),
        request_id=request.id and f"{request.id}{REQUEST_PART_SEPARATOR}{part}",
    )
    return write_claim(namespace, claim, "remember")
