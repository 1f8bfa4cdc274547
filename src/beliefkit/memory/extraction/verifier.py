"""Verify a model's proposed facts against one message, and convert the supported ones to claims."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

from pydantic_core import from_json

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core import validation
from beliefkit.memory.core.enums import ADDITION, CLAIM, DENIAL
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.values import encode_json, format_value
from beliefkit.memory.extraction import keys
from beliefkit.memory.extraction.conversation import SourceMessage
from beliefkit.memory.extraction.known_facts import CurrentValues, FactName, KnownFacts
from beliefkit.memory.extraction.name_resolution import NameResolver
from beliefkit.memory.extraction.prompts import ExtractionClient, Proposal
from beliefkit.memory.extraction.segmentation import Words, contains_phrase, split_passages, split_words
from beliefkit.memory.extraction.times import (
    UnreadableDate,
    extract_valid_from,
    extract_valid_until,
    should_include_date,
)
from beliefkit.memory.extraction.values import ValueMention, find_value

_HYPOTHETICAL_PATTERN = re.compile(
    r"\b(?:if|might|maybe|would|wish|hope|want to|thinking|will|ll|going to|plans? to)\b"
)
_CORRECTION_PATTERN = re.compile(r"(?i)\b(?:actually|sorry|correction|meant|mistake|scratch that)\b")
_QUOTATION_PATTERN = re.compile(r"""(?<!\w)(?:["“„«][^"“”«»]{1,500}["“”»]|['‘].{1,500}?['’])(?!\w)""")
_FIRST_PERSON = {"i", "my", "we", "our"}
_ADDITIVE_WORDS = {"also", "too"}
_MAX_SHORT_ANSWER_WORDS = 4
_MAX_KEY_CANDIDATES = 60
_MAX_CONFIRMATIONS = 10
"""Maximum confirmation calls per message. Further uncertain claims are skipped."""


class ExtractedClaim(NamedTuple):
    entity: str
    key: str
    value: str
    """The value as JSON."""
    kind: int
    valid_from: int | None
    valid_until: int | None
    summary: str | None


class ExtractionContext(NamedTuple):
    """State shared by all messages of one call."""

    client: ExtractionClient
    known_facts: KnownFacts
    about: str | None
    observed_at: int
    today: date


class MessageVerifier:
    """Extracts proposals from one message and verifies them against its text."""

    def __init__(self, message: SourceMessage, context: ExtractionContext) -> None:
        self.message, self.context = message, context
        self.passages = list(split_passages(message.text))
        self.skipped: list[str] = []
        """One sentence per skipped item, with the reason."""
        conversation_text = "\n".join([*(turn.text for turn in message.previous_turns), message.text])
        self.facts: list[FactName] = context.known_facts.find_relevant_facts(conversation_text, context.about)
        self.names = NameResolver(conversation_text, context.known_facts.speaker, context.about, self.facts)
        self.proposals: list[Proposal] = []
        self._message_words = {*split_words(message.text), *split_words(message.question)}
        self._today = (
            str(context.today) if should_include_date(f"{message.question} {message.text}") else None
        )
        self._has_hallucinated = False
        """Whether the model invented text for this message. If so, it is not asked for confirmations."""
        self._confirmations: dict[str, bool | None] = {}
        self._key_choices: dict[FactName, str | None] = {}

    def request_proposals(self) -> None:
        """Ask the model to propose facts. Raises `ModelError`."""
        client, about = self.context.client, self.context.about
        for item in client.extract_facts(
            self.message, today=self._today, about=about, known_keys=self.names.list_prompt_keys()
        ):
            if proposal := Proposal.from_item(item):
                self.proposals.append(proposal)
            else:
                self.skipped.append(f"Skipped {quote_value(item)}. It needs an entity, a key and a value.")

        self._has_hallucinated = any(
            self._is_hallucinated(proposal) for proposal in self.proposals if proposal.quote
        )

    def _is_hallucinated(self, proposal: Proposal) -> bool:
        is_padding = proposal.value == "" and proposal.action != "forget"
        return is_padding or not self._has_quote(proposal) or self.proposals.count(proposal) > 1

    def verify_claims(self) -> list[ExtractedClaim]:
        """Return the verified claims, in the order in which to record them."""
        unique_claims: dict[tuple[str, ...], ExtractedClaim] = {}
        for member_proposal in (
            member for proposal in self.proposals for member in _split_list_proposal(proposal)
        ):
            try:
                claim = self._verify_proposal(member_proposal)
                for candidate in (claim, *self._build_correction_denials(member_proposal, claim)):
                    unique_claims.setdefault(candidate[:3], candidate)
            except InvalidInput as error:
                self.skipped.append(f"Skipped {_format_proposal(member_proposal)}. {error}")
        claim_counts = Counter(
            (claim.entity, claim.key, claim.valid_from)
            for claim in unique_claims.values()
            if claim.kind != DENIAL
        )
        claims = [
            claim._replace(kind=ADDITION)
            if claim.kind == CLAIM
            and claim_counts[*claim[:2], claim.valid_from] > 1
            and self._can_add(claim.key)
            else claim
            for claim in unique_claims.values()
        ]
        # A source's last claim on a fact stands, so sort denials first and the latest change last.
        return sorted(
            claims,
            key=lambda claim: (claim.kind != DENIAL, claim.valid_from is not None, claim.valid_from or 0),
        )

    def check_quote(self, proposal: Proposal) -> None:
        if not self._has_quote(proposal):
            raise InvalidInput("Its quotation is not in the text.")

    def _has_quote(self, proposal: Proposal) -> bool:
        quote = split_words(proposal.quote)
        # Allow some mismatches, since a model may correct a word or two while quoting.
        return sum(word in self._message_words for word in quote) >= 0.75 * len(quote)

    def confirm_claim(self, claim: str) -> bool | None:
        if (
            not self._has_hallucinated
            and claim not in self._confirmations
            and len(self._confirmations) < _MAX_CONFIRMATIONS
        ):
            self._confirmations[claim] = self.context.client.confirm_claim(
                self.message, claim, today=self._today
            )
        return self._confirmations.get(claim, False)

    def _verify_proposal(self, proposal: Proposal) -> ExtractedClaim:
        known_facts, today = self.context.known_facts, self.context.today
        validation.check_value(proposal.value)
        self.check_quote(proposal)
        mention = find_value(proposal, self.message, self.passages, today)
        is_only_entity = len({split_words(other.entity) for other in self.proposals}) == 1
        entity, key = self.names.resolve_fact(
            proposal.entity,
            _strip_value_from_key(proposal.key, mention.value),
            mention.passage,
            is_only_entity=is_only_entity,
        )
        entity, key = validation.check_name("entity", entity), validation.check_name("key", key)
        if is_note(key):
            raise InvalidInput("That key is a note's.")
        key = self._find_synonymous_key(entity, key, mention) or key
        current = known_facts.get_current_values(entity, key)
        if (
            isinstance(mention.value, bool)
            and any(isinstance(current_value, str) for current_value in current.values)
            and keys.find_common_key(key)
        ):
            raise InvalidInput("A yes or no cannot stand for the values that the key has.")
        mention = mention._replace(value=_resolve_denied_value(mention, current))
        kind = self._select_claim_kind(proposal, key, mention, current)
        summary = validation.check_summary(mention.quotation[: limits.SUMMARY_LENGTH])
        valid_from = None if mention.denied else self._resolve_valid_from(proposal, mention)
        is_plan = valid_from is not None and valid_from > self.context.observed_at
        if is_plan and not proposal.quote:
            raise InvalidInput("It begins in the future, and the model quoted no text that states it.")
        self._confirm_if_uncertain(proposal, entity, key, mention, current, is_plan=is_plan)
        valid_until = (
            None if mention.denied else extract_valid_until(proposal.until, mention.passage.sentence, today)
        )
        if valid_from is not None and valid_until is not None and valid_until <= valid_from:
            raise InvalidInput("It ends before it begins.")
        return ExtractedClaim(
            entity, key, validation.check_value(mention.value), kind, valid_from, valid_until, summary
        )

    def _find_synonymous_key(self, entity: str, key: str, mention: ValueMention) -> str | None:
        """Return the known key of `entity` that the new `key` means, or None if there is any doubt.

        The model must choose that key, agree that both facts give one property, and confirm the claim.
        """
        if (entity, key) in self.facts or self._has_hallucinated or isinstance(mention.value, bool):
            return None
        # The keys of one reply differ on purpose.
        proposed_keys = {split_words(proposal.key) for proposal in self.proposals}
        candidates = [
            known_key
            for owner, known_key in self.facts
            if owner == entity and split_words(known_key) not in proposed_keys
            if keys.may_be_synonyms(key, known_key)
        ][:_MAX_KEY_CANDIDATES]
        client, known_facts = self.context.client, self.context.known_facts
        if not candidates or known_facts.get_current_values(entity, key).values:
            return None
        if (entity, key) not in self._key_choices and len(self._key_choices) < _MAX_CONFIRMATIONS:
            self._key_choices[entity, key] = client.choose_known_key(
                mention.passage.sentence, key, candidates
            )
        if not (known_key := self._key_choices.get((entity, key))):
            return None
        current = known_facts.get_current_values(entity, known_key)
        verb = "is not" if mention.denied else "is"
        if (
            current.values
            and not _is_type_mismatch(mention.value, current)
            and client.confirm_same_property({known_key: current.values[-1]}, {key: mention.value})
            and self.confirm_claim(self._format_statement(entity, known_key, verb, mention.value))
        ):
            return known_key
        self._key_choices[entity, key] = None
        return None

    def _build_correction_denials(self, proposal: Proposal, claim: ExtractedClaim) -> list[ExtractedClaim]:
        """Deny the current values if `claim` is an earlier-dated change that is meant as a correction.

        Without these denials, such a claim would only add history.
        """
        current = self.context.known_facts.get_current_values(claim.entity, claim.key)
        if claim.kind != CLAIM or claim.valid_from is None or current.valid_from is None:
            return []
        if claim.valid_from >= current.valid_from or current.has_value(from_json(claim.value)):
            return []
        question = self._format_statement(claim.entity, claim.key, "is now", proposal.value)
        if not (_CORRECTION_PATTERN.search(self.message.text) or self.confirm_claim(question)):
            return []
        return [
            ExtractedClaim(*claim[:2], encode_json(value), DENIAL, None, None, claim.summary)
            for value in current.values
        ]

    def _format_statement(self, entity: str, key: str, verb: str, value: Any) -> str:
        owner = "My" if entity == self.context.known_facts.speaker else f"{entity}'s"
        return f"{owner} {key.replace('_', ' ')} {verb} {format_value(value)}."

    def _resolve_valid_from(self, proposal: Proposal, mention: ValueMention) -> int | None:
        try:
            return extract_valid_from(
                proposal.since,
                mention.passage,
                format_value(proposal.value),
                self.context.observed_at,
                has_quote=bool(proposal.quote),
            )
        except UnreadableDate as error:
            self.skipped.append(
                f"Kept {_format_proposal(proposal)} without its date, {error}, which is unreadable or "
                "ambiguous."
            )
            return None

    def _select_claim_kind(
        self, proposal: Proposal, key: str, mention: ValueMention, current: CurrentValues
    ) -> int:
        """Return the claim kind. If the model and the stored fact disagree, prefer the one that loses no
        data.
        """
        if self.context.known_facts.is_atomic_key(key) and (mention.denied or proposal.action == "add"):
            raise InvalidInput(
                "The key's schema takes a whole list or one quantity, and no addition or denial."
            )
        if mention.denied:
            return DENIAL
        if self.context.known_facts.is_atomic_key(key) or isinstance(mention.value, bool | list):
            return CLAIM
        common_key = keys.find_common_key(key)
        if current.values and (current.is_multivalued or (common_key and common_key.is_multivalued)):
            return ADDITION
        if not self._can_add(key):
            return (
                ADDITION if proposal.action == "add" and _ADDITIVE_WORDS & {*mention.passage.words} else CLAIM
            )
        return (
            ADDITION
            if proposal.action == "add" or (current.values and "also" in mention.passage.words)
            else CLAIM
        )

    def _can_add(self, key: str) -> bool:
        common_key = keys.find_common_key(key)
        return not self.context.known_facts.is_atomic_key(key) and (
            common_key is None or common_key.is_multivalued
        )

    def _confirm_if_uncertain(
        self,
        proposal: Proposal,
        entity: str,
        key: str,
        mention: ValueMention,
        current: CurrentValues,
        *,
        is_plan: bool = False,
    ) -> None:
        """Ask the model to confirm an uncertain claim, and raise `InvalidInput` if it is rejected.

        A claim that changes a belief, or whose value the speaker did not state, requires a yes. Any other
        claim is rejected only on a no.
        """
        changes_belief = (
            current.has_value(mention.value)
            if mention.denied
            else bool(current.values) and not current.has_value(mention.value)
        )
        is_hypothetical = not is_plan and bool(
            _HYPOTHETICAL_PATTERN.search(mention.passage.get_prefix(mention.value_words))
        )
        uncertainty = (
            mention.uncertainty
            or ("It is a plan or a wish, and does not hold yet." if is_hypothetical else None)
            or self._find_attribution_problem(entity, key, mention, current, changes_belief=changes_belief)
        )
        if uncertainty is None:
            return
        verb = "will be" if is_plan else "is not" if mention.denied else "is"
        answer = self.confirm_claim(self._format_statement(entity, key, verb, mention.value))
        if answer is False or (
            answer is None and (changes_belief or mention.uncertainty or (is_hypothetical and proposal.since))
        ):
            raise InvalidInput(uncertainty)

    def _find_attribution_problem(
        self, entity: str, key: str, mention: ValueMention, current: CurrentValues, *, changes_belief: bool
    ) -> str | None:
        """Return a reason why the value may belong to another entity or key, or None."""
        passage, speaker = mention.passage, self.context.known_facts.speaker
        prefix = passage.get_prefix(mention.value_words)
        if entity == speaker and not keys.is_speaker_subject(key, tuple(prefix.split())):
            return "The text seems to say that of someone else."
        if entity == speaker and _is_only_quoted(mention.value_words, self.message.text):
            return "The text only quotes someone who says that."
        if entity != speaker and changes_belief and keys.is_about_speaker(entity, tuple(prefix.split())):
            return "The text seems to say that of the speaker."
        # A key that the model created reflects the text. A key from the prompt may merely have been copied.
        may_be_copied = (
            self._has_hallucinated
            or keys.find_common_key(key)
            or any(key == known_key for _, known_key in self.facts)
        )
        if not may_be_copied or (current.has_value(mention.value) and not mention.denied):
            return None
        is_answer = len(split_words(self.message.text)) <= _MAX_SHORT_ANSWER_WORDS and keys.is_key_mentioned(
            key, self.message.question
        )
        is_correction = any(
            text_passage.is_phrase_negated(split_words(format_value(value)))
            for value in current.values
            for text_passage in self.passages
        ) and (not mention.denied or prefix.endswith(("not", "left", "quit", "gave up")))
        is_supported = is_answer or is_correction or keys.is_key_supported(key, passage.sentence, prefix)
        if is_supported and not (changes_belief and _is_type_mismatch(mention.value, current)):
            return None
        return "The text does not say that it is that key's value."


def _split_list_proposal(proposal: Proposal) -> Iterator[Proposal]:
    """Split an added or denied list into one proposal per member. Yields nothing for "forget"."""
    if proposal.action in ("add", "deny") and isinstance(proposal.value, list):
        yield from (proposal._replace(value=member) for member in proposal.value[: limits.REMEMBER_CLAIMS])
    elif proposal.action != "forget":
        yield proposal


def _is_only_quoted(value_words: Words, text: str) -> bool:
    """Return whether the value occurs only in a first-person quotation, whose "I" may be someone else."""
    unquoted_text = _QUOTATION_PATTERN.sub(
        lambda span: span[0] if _FIRST_PERSON.isdisjoint(split_words(span[0])) else " ", text
    )
    return contains_phrase(split_words(text), value_words) and not contains_phrase(
        split_words(unquoted_text), value_words
    )


def _resolve_denied_value(mention: ValueMention, current: CurrentValues) -> Any:
    """Expand a denied value to the current value that ends with it: "Panda" denies "Fiat Panda"."""
    value_words = split_words(format_value(mention.value))
    matches = [
        value
        for value in current.values
        if isinstance(value, str) and split_words(value)[-len(value_words) :] == value_words
    ]
    return matches[0] if mention.denied and len(matches) == 1 else mention.value


def _is_type_mismatch(value: Any, current: CurrentValues) -> bool:
    """Return whether `value` lacks digits that all current values have, like "Paris" for a birthday."""
    has_digits = [bool(re.search(r"\d", format_value(candidate))) for candidate in (value, *current.values)]
    return not has_digits[0] and all(has_digits[1:])


def _strip_value_from_key(key: str, value: Any) -> str:
    """Remove a trailing `value` from `key`. A key such as "lives in Porto" could have no other value."""
    if not isinstance(value, str):
        return key
    return re.sub(rf"(?i)(?: is| are)?[ _]{re.escape(value)}$", "", key)


def _format_proposal(proposal: Proposal) -> str:
    return (
        f"{quote_value(proposal.value)} as the {quote_value(proposal.key)} of {quote_value(proposal.entity)}"
    )
