"""Estimate the size of a text in model tokens."""

import re

_TOKEN_PATTERN = re.compile(r"[A-Za-z]{1,7}|[0-9]{1,2}|[^ ]")


def count_tokens(text: str) -> int:
    """Estimate the token count, erring high for common tokenizers, since the caller's is unknown."""
    extra_bytes = len(text.encode()) - len(text)
    return max(len(_TOKEN_PATTERN.findall(text)) + extra_bytes // 2, -(-len(text) // 4))
