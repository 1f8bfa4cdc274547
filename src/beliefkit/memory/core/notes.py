"""Notes: sentences stored without an explicit key. Each is a fact keyed by a hash of its text."""

import re
from hashlib import blake2b

from beliefkit.common.errors import InvalidInput
from beliefkit.memory.core.names import fold_case

NOTE_PREFIX = "note:"
_NOTE_KEY_PATTERN = re.compile(f"{NOTE_PREFIX}[0-9a-f]{{16}}")


def build_note_key(text: str) -> str:
    """Derive a note's key from `text`, ignoring case and whitespace."""
    if not (normalized_text := " ".join(fold_case(text).split())):
        raise InvalidInput("The note is blank. Specify its text.")
    return NOTE_PREFIX + blake2b(normalized_text.encode(), digest_size=8).hexdigest()


def is_note(key: str) -> bool:
    return key.startswith(NOTE_PREFIX) and _NOTE_KEY_PATTERN.fullmatch(key) is not None
