"""Warnings about unknown keys and sources, with suggestions of similar names."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import bindparam, func, select, union

from beliefkit.api.results import Schema
from beliefkit.common.errors import quote_names, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.memory.core.enums import KEY, STANDING
from beliefkit.memory.core.names import normalize_name
from beliefkit.memory.core.schema import get_comparator
from beliefkit.memory.core.values import format_value, parse_stored_value
from beliefkit.memory.db.tables import claims, facts, keys, owners, source_keys, sources
from beliefkit.memory.repository.names import has_name, suggest_names
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.owners import WILDCARD

_SELECT_CLAIMING_SOURCES = select(sources.c.id, sources.c.name).where(
    sources.c.id.in_(
        select(claims.c.source_id)
        .join(facts, facts.c.id == claims.c.fact_id)
        .where(facts.c.namespace_id == bindparam("namespace"))
    )
)

_SELECT_CONFIGURED_KEYS = union(
    select(keys.c.key).where(keys.c.namespace_id == bindparam("namespace"), keys.c.rules.is_not(None)),
    select(owners.c.key).where(owners.c.namespace_id == bindparam("namespace"), owners.c.key != WILDCARD),
    select(source_keys.c.key)
    .join(sources, sources.c.id == source_keys.c.source_id)
    .where(sources.c.namespace_id == bindparam("namespace"), source_keys.c.trust.is_not(None)),
)


def describe_unknown_key(namespace: NamespaceSession, key: str) -> str | None:
    """Return a warning if no fact has `key`, else None."""
    if has_name(namespace, KEY, key):
        return None
    return f"No fact has the key {quote_value(key)} yet.{suggest_names(namespace, KEY, key)}"


def describe_unknown_source(namespace: NamespaceSession, source: str) -> str | None:
    """Return a warning if `source` has made no claim, else None."""
    names_by_id: dict[int | None, str] = dict(
        namespace.tx.fetch_rows(_SELECT_CLAIMING_SOURCES, namespace=namespace.id)
    )
    if namespace.find_source_id(source) in names_by_id:
        return None
    hint = suggest_names(namespace, KEY, source, list(names_by_id.values()))
    return f"The source {quote_value(source)} has made no claim yet.{hint}"


def describe_unmatched_settings(
    namespace: NamespaceSession, known_keys: Collection[str], new_keys: Collection[str]
) -> str | None:
    """Return a warning if a new key resembles, but does not equal, a configured key that has no facts."""
    configured = set(namespace.tx.fetch_column(_SELECT_CONFIGURED_KEYS, namespace=namespace.id))
    configured.update(declaration.key for declaration in namespace.copy_declarations if declaration.key)
    unused = {normalize_name(key): key for key in sorted(configured.difference(known_keys, new_keys))}
    mismatches = (
        sorted((unused[normalize_name(key)], key) for key in new_keys if normalize_name(key) in unused)
        if unused
        else []
    )
    if not mismatches:
        return None
    pairs = "; ".join(f"{quote_value(setting)} and {quote_value(key)}" for setting, key in mismatches)
    return (
        f"A setting does not apply, since its key is spelled differently here: {pairs}. Set it for the "
        "second spelling."
    )


_SELECT_VALUE_COUNTS = (
    select(claims.c.value, func.count().label("times"))
    .join(facts, facts.c.id == claims.c.fact_id)
    .where(facts.c.namespace_id == bindparam("namespace"), facts.c.key == bindparam("key"))
    .where(claims.c.role == STANDING, claims.c.id > bindparam("after"))
    .group_by(claims.c.value)
)


def describe_unparsable_claims(namespace: NamespaceSession, schema: Schema, after_id: int = 0) -> str | None:
    """Return a warning about the standing claims with `id > after_id` that `schema` cannot parse."""
    if get_comparator(schema).type_name is None:
        return None
    rows = namespace.tx.fetch_rows(
        _SELECT_VALUE_COUNTS, namespace=namespace.id, key=schema.key, after=after_id
    )
    return describe_unparsable_values(
        ((parse_stored_value(row.value).value, row.times) for row in rows), schema
    )


def describe_unparsable_values(value_counts: Iterable[tuple[Any, int]], schema: Schema) -> str | None:
    """Return a warning about the `(value, claim count)` pairs that `schema` cannot parse, or None."""
    comparator, counts = get_comparator(schema), Counter[str]()
    for value, count in value_counts:
        if not comparator.can_parse(value):
            counts[format_value(value)] += count
    if not counts:
        return None
    most_common = sorted(counts, key=lambda text: (-counts[text], text))
    article = "an" if str(comparator.type_name)[0] in "aeiou" else "a"
    return (
        f"{format_count(counts.total(), 'value')} of {quote_value(schema.key)} could not be read as "
        f"{article} {comparator.type_name}, and will compare as text: {quote_names(most_common)}."
    )
