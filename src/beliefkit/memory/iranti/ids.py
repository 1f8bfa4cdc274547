"""Normalize Iranti's `type/id` entity names, in which one id can have several spellings."""

import re

_PUNCTUATION_PATTERN = re.compile(r"[\W_]+")
_PREFIX_PATTERN = re.compile(r"^(?:the_)+")
_PROJECT_PREFIX_PATTERN = re.compile(r"^(?:the_|project_)+")


def fold_id(entity_type: str, name: str) -> str:
    """Normalize an id, or return "" if it has no letter or digit. Idempotent, so clients can resend it."""
    slug = _PUNCTUATION_PATTERN.sub("_", name.lower()).strip("_")
    return (_PROJECT_PREFIX_PATTERN if entity_type == "project" else _PREFIX_PATTERN).sub("", slug)


def to_agent_entity(name: str) -> str:
    return f"agent/{fold_id('agent', name)}"
