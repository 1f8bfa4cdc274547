"""Let a search find an entity or a key by a name that was merged into it."""

from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.names import NAME_WORD_PATTERN
from beliefkit.memory.repository.names import find_all_similar_names
from beliefkit.memory.repository.namespace import NamespaceSession

_MAX_NAME_WORDS, _MAX_QUERY_WORDS = 6, 50


def add_canonical_names(namespace: NamespaceSession, query: str) -> str:
    """Append the canonical name of each alias in `query`, since only canonical names are indexed."""
    if not namespace.has_aliases:
        return query
    words = list(NAME_WORD_PATTERN.finditer(query))[:_MAX_QUERY_WORDS]
    phrases = [
        query[first.start() : last.end()]
        for index, first in enumerate(words)
        for last in words[index : index + _MAX_NAME_WORDS]
    ]
    roots = {
        root
        for kind in (ENTITY, KEY)
        for name in find_all_similar_names(namespace, kind, phrases)
        if (root := namespace.resolve_name(kind, name)) != name
    }
    return " ".join([query, *sorted(roots)])
