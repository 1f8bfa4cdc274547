"""Give one line to the wordings of one liking, such as "Sam likes green" and "Sam's favourite is green".

A favourite implies a liking but does not repeat it, so the links between repeated notes do not cover these.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from beliefkit.api.results import Belief
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.tokenizer import extract_index_terms

_MAX_NOTE_LENGTH = 120
_OWNER = r"(?P<subject>my|[\w ]+?(?=['’]s))(?:['’]s)? (?:favou?rite|preferred) (?P<category>[\w ]+?)"
_PATTERNS = [
    re.compile(f"{pattern}[.!]?", re.IGNORECASE)
    for pattern in (
        rf"{_OWNER} (?:is|are) (?P<object>[\w -]+)",
        rf"(?P<object>[\w -]+?) (?:is|are) {_OWNER}",
        r"(?P<subject>[\w ]+?)(?: really)?(?: (?:like|love|enjoy|prefer|adore)s?"
        r"|(?: is| am|['’]m) (?:a (?:big |huge )?fan|fond) of) (?P<object>[\w -]+?)(?: a lot| very much)?",
    )
]


class _Liking(NamedTuple):
    context: tuple[str, str, str]
    """The note's entity and source, and the sentence's subject."""
    object_terms: tuple[str, ...]
    category_terms: tuple[str, ...]
    """For a favourite, the terms of its category, such as "colour"."""


def merge_wordings(
    groups: Sequence[Sequence[Belief]], is_replaced: Callable[[Belief], bool]
) -> list[Sequence[Belief]]:
    """Return `groups`, in which each note of a liking is replaced by the first note that implies it."""
    notes = {(belief.entity, belief.key): belief for group in groups for belief in group}
    likings = {
        name: liking
        for name, note in notes.items()
        if (liking := _parse_liking(note)) and not is_replaced(note)
    }
    first_notes: dict[_Liking, Belief] = {}
    for name, liking in sorted(likings.items(), key=lambda pair: not pair[1].category_terms):
        context, object_terms, category_terms = liking
        note = first_notes.setdefault(liking, notes[name])
        for terms in (object_terms, category_terms + object_terms, object_terms + category_terms):
            first_notes.setdefault(_Liking(context, terms, ()), note)
    replacements = {name: first_notes[liking] for name, liking in likings.items()}
    return [[replacements.get((belief.entity, belief.key), belief) for belief in group] for group in groups]


def _parse_liking(note: Belief) -> _Liking | None:
    if not is_note(note.key) or len(text := str(note.value).strip()) > _MAX_NOTE_LENGTH:
        return None
    if not (match := next(filter(None, (pattern.fullmatch(text) for pattern in _PATTERNS)), None)):
        return None
    subject = match["subject"].lower()
    return _Liking(
        (note.entity, note.source, "i" if subject == "my" else subject),
        _list_terms(match["object"]),
        _list_terms(match.groupdict().get("category", "")),
    )


def _list_terms(text: str) -> tuple[str, ...]:
    return tuple(term for term in extract_index_terms(text.lower()) if term != "the")
