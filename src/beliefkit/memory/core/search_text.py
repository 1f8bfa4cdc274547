"""The searchable text of a belief: its entity, key, value and summary."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.tokenizer import extract_index_terms
from beliefkit.memory.core.values import Document, encode_json

MAX_EMBEDDING_LENGTH = 2_000
"""Maximum number of characters sent to an embedding model. Remote models reject overlong input."""

_WORD_BOUNDARY_PATTERN = re.compile(r"[/_]|(?<=[a-z])(?=[A-Z][a-z])")


def get_searchable_fields(belief: Document) -> tuple[str, str, str, str]:
    return _select_texts(belief["entity"], belief["key"], belief["value"], belief["summary"])


def _select_texts(entity: str, key: str, value: Any, summary: str | None) -> tuple[str, str, str, str]:
    return entity, "" if is_note(key) else key, flatten_value(value), summary or ""


def collect_belief_terms(texts: Iterable[str]) -> set[str]:
    """Return the index terms of a belief, given the result of `get_searchable_fields`."""
    return set().union(*map(extract_index_terms, filter(None, texts)))


def collect_fact_terms(entity: str, key: str, value: Any, summary: str | None) -> set[str]:
    """Return the index terms of a belief that is not rendered."""
    return collect_belief_terms(_select_texts(entity, key, value, summary))


def build_embedding_text(belief: Document) -> str:
    """Return the text that represents `belief` to an embedding model."""
    entity, key, value, summary = get_searchable_fields(belief)
    name = _WORD_BOUNDARY_PATTERN.sub(" ", f"{entity} {key}")
    # Truncate a long value to leave space for the summary.
    statement = f"{name}: {value}"[: max(MAX_EMBEDDING_LENGTH // 2, MAX_EMBEDDING_LENGTH - len(summary))]
    return (f"{statement}. {summary}" if summary else statement)[:MAX_EMBEDDING_LENGTH]


def hash_embedding_text(text: str) -> int:
    """Return a 64-bit hash that identifies the text from which a stored vector was computed."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def flatten_value(value: Any) -> str:
    """Render a JSON value as searchable plain text."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ", ".join(map(flatten_value, value))
    if isinstance(value, dict):
        return ", ".join(f"{name}: {flatten_value(item)}" for name, item in value.items())
    return "" if value is None else encode_json(value)
