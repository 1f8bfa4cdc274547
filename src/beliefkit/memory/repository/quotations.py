"""Identify the claims that a stored verdict quotes. A verdict holds their text, not their ids."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json

from beliefkit.memory.core.comparators import Comparator, ListComparator
from beliefkit.memory.core.enums import RULING
from beliefkit.memory.core.values import Document, encode_json, parse_stored_value
from beliefkit.memory.db.queries import Row


class Quotation(NamedTuple):
    """A source's statement about one value, or about one member of a list."""

    source: str
    token: str
    is_ruling: bool = False


def list_claim_quotations(claim: Row, comparator: Comparator) -> list[Quotation]:
    """Return the quotations that appear in a verdict that counts `claim`."""
    value = parse_stored_value(claim.value).value
    return [
        Quotation(claim.source, token, claim.kind == RULING) for token in _tokenize_value(value, comparator)
    ]


def collect_verdict_quotations(
    belief: Document | None, weights: Sequence[Document], comparator: Comparator
) -> set[Quotation]:
    return {
        Quotation(source, token, is_ruling)
        for source, value, is_ruling in _iter_statements(belief, weights)
        for token in _tokenize_value(value, comparator)
    }


class QuotableText:
    """The sources, values, summaries and metadata of a fact's claims."""

    def __init__(self, claims: Collection[Row], comparator: Comparator) -> None:
        self._statements = {
            quotation[:2] for claim in claims for quotation in list_claim_quotations(claim, comparator)
        }
        self._summaries = {None, *(claim.summary for claim in claims)}
        self._metadata = {"{}", *(encode_json(from_json(c.metadata)) for c in claims if c.metadata)}

    def covers_verdict(self, belief: Document | None, quotations: Iterable[Quotation]) -> bool:
        """Return whether all the text that a verdict quotes is in the claims."""
        if not all(quotation[:2] in self._statements for quotation in quotations):
            return False
        return belief is None or (
            encode_json(belief["metadata"]) in self._metadata
            and all(entry["summary"] in self._summaries for entry in (belief, *belief.get("denials", ())))
        )


def _iter_statements(belief: Document | None, weights: Sequence[Document]) -> Iterator[tuple[str, Any, bool]]:
    for entry in weights:
        for vote in entry["votes"]:
            yield vote["source"], entry["value"] if vote.get("value") is None else vote["value"], False
        for source in (entry.get("removal") or {}).get("sources", ()):
            yield source, entry["value"], False
    if belief:
        yield from ((denial["source"], denial["value"], False) for denial in belief.get("denials", ()))
        if belief["decided_by"] == "person":
            yield belief["source"], belief["value"], True


def _tokenize_value(value: Any, comparator: Comparator) -> list[str]:
    if isinstance(comparator, ListComparator) and (members := comparator.split_members(value)):
        return list(map(comparator.member_comparator.to_token, members))
    return [comparator.to_token(value)]
