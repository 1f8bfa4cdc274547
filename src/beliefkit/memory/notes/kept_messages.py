"""Compare a message that `remember` kept as a note with the current beliefs on its extracted claims."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError

from beliefkit.api.results import Belief, Hit
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.search_text import flatten_value
from beliefkit.memory.core.timestamps import to_micros
from beliefkit.memory.core.values import normalize_value
from beliefkit.memory.notes.text.tokens import split_tokens
from beliefkit.memory.reads.beliefs import read_beliefs
from beliefkit.memory.reads.plans import list_entity_plans
from beliefkit.memory.repository.namespace import NamespaceSession

LINKS_FIELD = "extracted"
"""The field of a kept message's metadata that lists its `ClaimLink`s."""
_STEM_LENGTH = 5


class ClaimLink(BaseModel):
    """A claim that was extracted from the clause `quote` of a kept message."""

    entity: str
    key: str
    value: Any
    quote: str
    denied: bool = False
    valid_from: AwareDatetime | None = None
    valid_until: AwareDatetime | None = None

    def has_ended(self, now: int) -> bool:
        return self.valid_until is not None and to_micros(self.valid_until) <= now


_LINKS_ADAPTER = TypeAdapter(list[ClaimLink])


class MessageStatus(NamedTuple):
    outdated_spans: Sequence[tuple[int, int]] = ()
    """The offsets of the clauses that state a value which is no longer believed."""
    facts: Sequence[Belief] = ()
    """The current beliefs that stand for the outdated clauses or, if `is_covered`, for the whole message."""
    is_covered: bool = False
    """Whether the message has no current information beyond `facts`."""


def parse_claim_links(metadata: Mapping[str, Any]) -> list[ClaimLink]:
    """Return the links in a note's `metadata`. Any client can write it, so a malformed field has none."""
    try:
        return _LINKS_ADAPTER.validate_python(metadata.get(LINKS_FIELD, []))
    except ValidationError:
        return []


def load_message_status(namespace: NamespaceSession, note: Belief) -> MessageStatus:
    text = str(note.value)
    clauses: dict[tuple[int, int], list[tuple[ClaimLink, Belief | None]]] = {}
    for link in parse_claim_links(note.metadata) if is_note(note.key) else ():
        # The note may have another spelling of the message, since its key ignores case and whitespace.
        match = re.search(r"\s+".join(map(re.escape, link.quote.split())), text, re.IGNORECASE)
        # A message about a trip that has ended is history, and no replaced value.
        if match and not link.has_ended(namespace.now):
            belief = next(iter(read_beliefs(namespace, link.entity, link.key)), None)
            clauses.setdefault(match.span(), []).append((link, belief))
    if not clauses:
        return MessageStatus()
    outdated = [
        span for span, pairs in clauses.items() if any(_is_outdated(namespace, note, *pair) for pair in pairs)
    ]
    covered = [span for span, pairs in clauses.items() if _is_clause_covered(text[slice(*span)], pairs)]
    is_covered = not _list_content_stems(remove_spans(text, [*outdated, *covered]))
    facts = {
        (belief.entity, belief.key): belief
        for span in (clauses if is_covered else outdated)
        for _, belief in clauses[span]
        if belief
    }
    return MessageStatus(outdated, list(facts.values()), is_covered)


def redirect_outdated_messages(namespace: NamespaceSession, hits: Iterable[Hit]) -> list[Hit]:
    """Put the current facts at the rank of each outdated message. It follows them if it says more."""
    results: dict[tuple[str, str], Hit] = {}
    for hit in hits:
        status = load_message_status(namespace, hit)
        facts = status.facts if status.outdated_spans else ()
        for fact in facts:
            results.setdefault((fact.entity, fact.key), hit.model_copy(update=dict(fact)))
        if not (facts and status.is_covered):
            results.setdefault((hit.entity, hit.key), hit)
    return list(results.values())


def remove_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Return `text` with an ellipsis in place of each of `spans`, padded to preserve all offsets."""
    for start, end in spans:
        text = text[:start] + "…".ljust(end - start) + text[end:]
    return text


def _is_believed(value: Any, belief: Belief | None) -> bool:
    if belief is None:
        return False
    members = belief.value if isinstance(belief.value, list) else []
    return normalize_value(value) in map(normalize_value, [belief.value, *members])


def _is_outdated(namespace: NamespaceSession, note: Belief, link: ClaimLink, belief: Belief | None) -> bool:
    if link.valid_from and to_micros(link.valid_from) > namespace.now:
        entity, key = namespace.resolve_fact(link.entity, link.key)
        planned_values = (plan.value for plan in list_entity_plans(namespace, [entity]) if plan.key == key)
        return normalize_value(link.value) not in map(normalize_value, planned_values)
    # A message that was sent again, and not extracted from, is its source's latest word.
    is_resent = (
        belief is not None
        and belief.source == note.source
        and note.observed_at is not None
        and belief.observed_at is not None
        and note.observed_at > belief.observed_at
        and not (belief.members or belief.valid_from or belief.valid_until)
    )
    return _is_believed(link.value, belief) == link.denied and not is_resent


def _is_clause_covered(clause: str, pairs: Sequence[tuple[ClaimLink, Belief | None]]) -> bool:
    """Return whether the believed claims have every content word of `clause`.

    A key that the clause does not name may stand for one word, as `city` does for "live".
    """
    if any(link.denied or not _is_believed(link.value, belief) for link, belief in pairs):
        return False
    stems = _list_content_stems(clause)
    unnamed_key_count = sum(stems.isdisjoint(_list_content_stems(link.key)) for link, _ in pairs)
    for link, _ in pairs:
        stems -= _list_content_stems(f"{link.entity} {link.key} {flatten_value(link.value)}")
    return len(stems) <= unnamed_key_count and all(map(str.isalpha, stems))


def _list_content_stems(text: str) -> set[str]:
    tokens = split_tokens(text.replace("_", " ").replace("…", " "))
    return {
        token.lemma[:_STEM_LENGTH] if token.lemma.isalpha() else token.lemma
        for token in tokens
        if token.is_content
    }
