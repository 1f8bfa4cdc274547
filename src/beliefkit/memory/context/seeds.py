"""Find the entities and the other names that a query refers to."""

import re
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import bindparam, exists, select

from beliefkit.api.results import Belief
from beliefkit.memory.context.links import list_value_texts
from beliefkit.memory.context.mentions import NameTerms, extract_name_terms, parse_mentions
from beliefkit.memory.context.passages import iter_sentences
from beliefkit.memory.core.enums import STANDING
from beliefkit.memory.core.names import NAME_WORD_PATTERN, fold_case, normalize_name
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.tokenizer import STOP_WORDS, extract_query_terms
from beliefkit.memory.db.tables import claims, facts, sources
from beliefkit.memory.repository.names import resolve_entity_mentions
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.owners import list_self_owned_entities

_MAX_NAME_WORDS = 12
_MAX_QUERY_WORDS = 300
"""Only the last words of a long query are searched for names, since the question is usually there."""
_MAX_PARSED_LENGTH = 300
"""The names in a longer note do not start paths."""
_MAX_SOURCES = 50
_FIRST_PERSON = re.compile(r"\bI\b|^i\b| i |\b(?i:me|my|mine|myself)\b")

_SELECT_SOURCES = (
    select(sources.c.id, sources.c.name)
    .where(sources.c.namespace_id == bindparam("namespace"))
    .limit(_MAX_SOURCES + 1)
)
_SELECT_OWN_FACT = (
    select(facts.c.id)
    .where(facts.c.namespace_id == bindparam("namespace"), facts.c.entity == bindparam("entity"))
    .where(
        exists().where(
            claims.c.fact_id == facts.c.id,
            claims.c.role == STANDING,
            claims.c.source_id == bindparam("source"),
        )
    )
    .limit(1)
)


def find_named_entities(
    namespace: NamespaceSession, query: str, matched_entities: Iterable[str]
) -> dict[str, tuple[int, int]]:
    """Map each entity that `query` names to the start and end offsets of its name.

    A name inside a longer name is ignored. An entity in `matched_entities`, such as `person/ada`, can also be
    named by its last path segment.
    """
    words = list(NAME_WORD_PATTERN.finditer(query))[-_MAX_QUERY_WORDS:]
    spans = {
        (first, last): query[words[first].start() : words[last].end()]
        for first in range(len(words))
        for last in range(first, min(first + _MAX_NAME_WORDS, len(words)))
    }
    entities = resolve_entity_mentions(namespace, set(spans.values()))
    by_last_part = {normalize_name(name.rpartition("/")[2]): name for name in matched_entities if "/" in name}
    entity_by_span = {
        span: entity
        for span, text in spans.items()
        if (entity := entities.get(text) or by_last_part.get(normalize_name(text)))
        and _is_distinctive_name(text, entity)
    }
    return {
        entity: (words[first].start(), words[last].end())
        for (first, last), entity in entity_by_span.items()
        if not any(
            start <= first and last <= end and end - start > last - first for start, end in entity_by_span
        )
    }


def find_mentioned_names(
    query: str, hits: Sequence[Belief], entity_spans: Collection[tuple[int, int]]
) -> dict[NameTerms, tuple[int, int]]:
    """Map each name that both `query` and one of `hits` contain to its offsets in `query`.

    A name inside a longer one, or inside one of `entity_spans`, is ignored.
    """
    texts = {text for hit in hits for text in list_value_texts(hit) if text[:1].isupper()}
    for hit in hits:
        if is_note(hit.key) and len(str(hit.value)) <= _MAX_PARSED_LENGTH:
            texts.update(*(parse_mentions(sentence).texts for _, sentence in iter_sentences(str(hit.value))))
    folded_query = query.lower() if len(query.lower()) == len(query) else query
    spans = {
        match.span()
        for text in texts
        if text.lower() in folded_query
        and (match := re.search(rf"(?<!\w){re.escape(text.lower())}(?!\w)", folded_query))
    }
    return {
        name: (start, end)
        for start, end in sorted(spans.difference(entity_spans))
        if (name := extract_name_terms(query[start:end]))
        and not any(a <= start and end <= b and (a, b) != (start, end) for a, b in (*spans, *entity_spans))
    }


def resolve_subjects(namespace: NamespaceSession, query: str, about: Sequence[str] | None) -> list[str]:
    """Return the entities that `about` names or, if it is None, the user if there is exactly one.

    The user is the source that owns the facts about itself. Without one, the "I" of `query` is the source
    that makes claims about itself.
    """
    if about is None:
        about = list_self_owned_entities(namespace, 2)
        if not about and _FIRST_PERSON.search(query):
            about = _list_self_describing_entities(namespace)
        about = about if len(about) == 1 else []
    return list(dict.fromkeys(resolve_entity_mentions(namespace, about).values()))


def is_own_entity(entity: str, source: str) -> bool:
    """Return whether `entity` is `source` itself, as `person/sam` is for `Sam`."""
    return f"/{fold_case(entity)}".endswith(f"/{fold_case(source)}")


def _list_self_describing_entities(namespace: NamespaceSession) -> list[str]:
    """Return the entities on which a source of the same name has a claim, or [] if there are many sources."""
    source_rows = namespace.tx.fetch_rows(_SELECT_SOURCES, namespace=namespace.id)
    if len(source_rows) > _MAX_SOURCES:
        return []
    entities = resolve_entity_mentions(namespace, [source.name for source in source_rows])
    return [
        entity
        for source in source_rows
        if (entity := entities.get(source.name))
        and namespace.tx.fetch_scalar(
            _SELECT_OWN_FACT, namespace=namespace.id, entity=entity, source=source.id
        )
    ]


def _is_distinctive_name(text: str, entity: str) -> bool:
    """Return whether `text` counts as a name. Stop words, as in `The Who`, must match exactly."""
    is_common = STOP_WORDS.issuperset(extract_query_terms(text))
    return not is_common or (text == entity and text != fold_case(text) and " " in text)
