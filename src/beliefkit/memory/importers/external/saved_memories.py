"""The claim collector and parsing helpers shared by the readers of all products."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter, get_message
from beliefkit.memory.core import validation
from beliefkit.memory.core.enums import ADDITION
from beliefkit.memory.core.notes import build_note_key
from beliefkit.memory.core.validation import NewClaim
from beliefkit.memory.importers.options import ImportOptions


class MemoryOwner(NamedTuple):
    """The user, agent or run that a memory belongs to."""

    kind: str
    """`user`, `agent` or `run`."""
    id: str


@dataclass
class ClaimCollector:
    """Collects a file's claims by owner. The key is None for claims without an owner."""

    options: ImportOptions
    now: int
    claims: dict[MemoryOwner | None, list[NewClaim]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    blank_count: int = 0
    _relation_facts: set[tuple[MemoryOwner | None, str, str, str]] = field(default_factory=set)

    def add_note(
        self, owner: MemoryOwner | None, entity: object, text: object, source: object, **write_arguments: Any
    ) -> None:
        """Add `text` as a note on `entity`, or count it if it is blank."""
        if (sentence := validation.check_text("sentence", text)).strip():
            self._add_claim(
                owner,
                self._build_claim(entity, build_note_key(sentence), sentence, source, **write_arguments),
            )
        else:
            self.blank_count += 1

    def add_relation(
        self, owner: MemoryOwner | None, entity: object, relation: object, target: object, source: object
    ) -> None:
        """Add a relation. Further relations of the same type are additions, since they do not conflict."""
        claim = self._build_claim(
            entity, relation, validation.check_name("name that it leads to", target), source
        )
        fact = owner, claim.entity, claim.key, claim.source
        self._add_claim(owner, claim._replace(kind=ADDITION) if fact in self._relation_facts else claim)
        self._relation_facts.add(fact)

    def _build_claim(
        self, entity: object, key: object, value: str, source: object, **write_arguments: Any
    ) -> NewClaim:
        claim = validation.check_claim(
            self.now, entity, key, value, source, confidence=self.options.confidence, **write_arguments
        )
        return claim._replace(observed_at=self.options.observed_at) if claim.observed_at is None else claim

    def _add_claim(self, owner: MemoryOwner | None, claim: NewClaim) -> None:
        self.claims.setdefault(owner, []).append(claim)


@contextmanager
def add_error_location(location: str) -> Iterator[None]:
    """Prefix the message of any `InvalidInput` with `location`."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(Message(f"{location}: ", get_message(error))) from error


def require_fields(row: object, noun: str, *field_names: str) -> Mapping[str, Any]:
    if not isinstance(row, Mapping):
        raise InvalidInput(
            Message(f"{quote_value(row)} is not {noun}. Check the file, and ", Parameter("format"), ".")
        )
    if missing_fields := [name for name in field_names if row.get(name) is None]:
        raise InvalidInput(
            Message(
                f"The record has no {quote_value(missing_fields[0])}, so it is not {noun}. Check the file, "
                "and ",
                Parameter("format"),
                ".",
            )
        )
    return row


def get_list_field(row: Mapping[str, Any], name: str) -> list[Any]:
    items = row.get(name) or []
    if not isinstance(items, list):
        raise InvalidInput(f"Its {quote_value(name)} must be an array, not {quote_value(items)}.")
    return items
