"""Extract claims from imported sentences with a model, as `remember` does, outside any transaction."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from hashlib import sha256

from pydantic_core import from_json

from beliefkit.common import limits
from beliefkit.common.errors import ModelError, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.enums import DENIAL
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.core.validation import NewClaim
from beliefkit.memory.extraction.conversation import SourceMessage
from beliefkit.memory.extraction.known_facts import KnownFacts
from beliefkit.memory.extraction.prompts import ExtractionClient, UnusableReply
from beliefkit.memory.extraction.recalled_blocks import remove_recalled_blocks
from beliefkit.memory.extraction.verifier import ExtractedClaim, ExtractionContext, MessageVerifier
from beliefkit.memory.repository.namespace import SessionFactory
from beliefkit.memory.search.searcher import Searcher
from beliefkit.models.protocol import Model

_TIMEOUT_SECONDS = 120


class NoteExtractor:
    def __init__(self, model: Model, get_opener: Callable[[str], SessionFactory], now: int) -> None:
        self._client, self._get_opener, self._now = ExtractionClient(model, _TIMEOUT_SECONDS), get_opener, now
        self._retained_notes: list[str] = []

    def derive_digest(self, notes_digest: str) -> str:
        """Return a distinct digest, so that a file imported as notes can be imported again with a model."""
        return sha256(f"{notes_digest} drawn".encode()).hexdigest()

    def extract_claims(self, namespace: str, claims: Sequence[NewClaim]) -> list[NewClaim]:
        """Replace each note with its extracted claims. Keep the note if extraction was empty or partial.

        Notes are processed oldest first, so that later sentences reuse the keys of earlier ones.
        """
        get_known_facts = cache(partial(KnownFacts, self._get_opener(namespace), Searcher(None, None)))
        result = [claim for claim in claims if not is_note(claim.key)]
        relation_facts = {link[:2] for link in result}
        for note in sorted(
            (claim for claim in claims if is_note(claim.key)),
            key=lambda claim: claim.observed_at or self._now,
        ):
            extracted, is_complete = self._extract_note(note, known_facts := get_known_facts(note.source))
            # Extracted claims must not replace the file's explicit relations, and a denial cannot expire.
            usable_claims = [
                claim
                for claim in extracted
                if claim[:2] not in relation_facts and not (claim.kind == DENIAL and note.valid_until)
            ]
            for claim in usable_claims:
                known_facts.record_pending_claim(
                    claim.entity, claim.key, claim.kind, claim.value, claim.valid_from
                )
                valid_until = min(filter(None, (note.valid_until, claim.valid_until)), default=None)
                result.append(note._replace(**claim._replace(valid_until=valid_until)._asdict()))
            if not (usable_claims and is_complete and usable_claims == extracted):
                result.append(note)
                self._retained_notes.append(from_json(note.value))
        return result

    def iter_warnings(self) -> Iterator[str]:
        if self._retained_notes:
            yield (
                f"{format_count(len(self._retained_notes), 'sentence')} did not become claims in full, and "
                f"so stayed as notes, such as {quote_value(self._retained_notes[0])}."
            )

    def _extract_note(self, note: NewClaim, known_facts: KnownFacts) -> tuple[list[ExtractedClaim], bool]:
        """Return the note's claims, and whether no proposed claim or recalled block was skipped."""
        text, observed_at = from_json(note.value), note.observed_at or self._now
        if len(text) > limits.REMEMBER_LENGTH or (note.valid_until and note.valid_until <= self._now):
            return [], False
        if not (stated_text := remove_recalled_blocks(text)):
            return [], False
        day = parse_time(to_iso_string(observed_at)).date()
        verifier = MessageVerifier(
            SourceMessage(stated_text),
            ExtractionContext(self._client, known_facts, note.entity, observed_at, day),
        )
        try:
            verifier.request_proposals()
            return verifier.verify_claims(), not verifier.skipped and stated_text == text
        except UnusableReply:
            return [], False
        except ModelError as error:
            raise type(error)(error.problem).set_outcome("Nothing was imported.") from error
