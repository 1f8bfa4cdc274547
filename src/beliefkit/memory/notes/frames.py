"""Learn from a namespace's notes whether a sentence frame takes one value per subject."""

from collections import Counter

from beliefkit.memory.notes.loader import hash_parts
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.note_index import list_positions

_SAMPLE_SIZE = 256
_MIN_SUBJECTS = 5
_MIN_SINGLE_SHARE, _MAX_MANY_SHARE = 0.25, 0.1
"""Shares of the subjects with exactly one note in the frame, and with three or more."""


def hash_ruled_pattern(pattern_hash: int) -> int:
    """Return the term that marks a frame in which a person has ruled that two values both hold."""
    return hash_parts("ruled", pattern_hash)


def is_single_valued(namespace: NamespaceSession, pattern_hash: int) -> bool:
    """Return whether enough subjects use the frame, and hardly any has accumulated values in it."""
    if list_positions(namespace, hash_ruled_pattern(pattern_hash), 1):
        return False
    # A position is the hash of a subject, so the first rows are a random sample of whole subjects.
    counts = Counter(list_positions(namespace, pattern_hash, _SAMPLE_SIZE)).values()
    return (
        len(counts) >= _MIN_SUBJECTS
        and sum(count == 1 for count in counts) >= _MIN_SINGLE_SHARE * len(counts)
        and sum(count >= 3 for count in counts) <= _MAX_MANY_SHARE * len(counts)
    )
