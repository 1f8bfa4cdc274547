"""Index of distinct entity and key names, used to find similar names without scanning all facts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import bindparam, delete, select, text

from beliefkit.common.errors import quote_names, quote_value
from beliefkit.memory.core.enums import ENTITY, KEY, NAME_KINDS
from beliefkit.memory.core.names import normalize_name
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import facts, names
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches

_MAX_SUGGESTIONS = 3
_MAX_CANDIDATES = 20_000
"""Maximum number of names compared with a misspelled one. It bounds the cost of a failed read."""
_MIN_SIMILARITY = 75
_SELECT_ENTITY_KEYS = select(facts.c.key).where(
    facts.c.namespace_id == bindparam("namespace"), facts.c.entity == bindparam("entity")
)
_IN_NAMESPACE = names.c.namespace_id == bindparam("namespace")
_SELECT_NAMES = select(names.c.name).where(_IN_NAMESPACE, names.c.kind == bindparam("kind"))
_SELECT_SIMILAR = _SELECT_NAMES.where(names.c.loose == bindparam("loose")).order_by(names.c.name)
_SELECT_NAME = _SELECT_NAMES.where(names.c.loose == bindparam("loose"), names.c.name == bindparam("name"))
_SELECT_SIMILAR_LIMITED, _SELECT_NAMES_LIMITED = (
    statement.limit(bindparam("most")) for statement in (_SELECT_SIMILAR, _SELECT_NAMES)
)
_MAX_MENTION_LENGTH = 300
_SELECT_SIMILAR_ENTITIES = select(names.c.loose, names.c.name).where(
    _IN_NAMESPACE, names.c.kind == ENTITY, InJsonArray(names.c.loose, "keys")
)
_SELECT_ALL_SIMILAR = _SELECT_NAMES.where(InJsonArray(names.c.loose, "keys"))
_INSERT_NAME = text(
    "INSERT INTO bk_names (namespace_id, kind, loose, name) VALUES (:namespace, :kind, :loose, :name) "
    "ON CONFLICT DO NOTHING"
)
_DELETE_NAME = delete(names).where(
    _IN_NAMESPACE,
    names.c.kind == bindparam("kind"),
    names.c.loose == bindparam("loose"),
    names.c.name == bindparam("name"),
)


def find_similar_names(namespace: NamespaceSession, kind: int, name: str) -> list[str]:
    """Return a few stored names that differ from `name` only in case, accents, punctuation or suffix."""
    matches = namespace.tx.fetch_column(
        _SELECT_SIMILAR_LIMITED,
        namespace=namespace.id,
        kind=kind,
        loose=normalize_name(name),
        most=_MAX_SUGGESTIONS + 1,
    )
    return [other for other in matches if other != name][:_MAX_SUGGESTIONS]


def find_all_similar_names(namespace: NamespaceSession, kind: int, query_names: Sequence[str]) -> set[str]:
    """Return the stored names that equal or resemble any of `query_names`."""
    encoded_batches = (
        encode_json_array(set(map(normalize_name, batch))) for batch in split_batches(query_names)
    )
    return set().union(
        *(
            namespace.tx.fetch_column(_SELECT_ALL_SIMILAR, namespace=namespace.id, kind=kind, keys=batch)
            for batch in encoded_batches
        )
    )


def list_names(namespace: NamespaceSession, kind: int) -> list[str]:
    return sorted(namespace.tx.fetch_column(_SELECT_NAMES, namespace=namespace.id, kind=kind))


def resolve_entity_mentions(namespace: NamespaceSession, mentions: Collection[str]) -> dict[str, str]:
    """Map each mention to the entity that it names, by exact spelling or as the only similar name."""
    normalized_mentions = {
        text: normalize_name(text) for text in mentions if text and len(text) <= _MAX_MENTION_LENGTH
    }
    matches: dict[str, list[str]] = defaultdict(list)
    for row in namespace.tx.fetch_rows(
        _SELECT_SIMILAR_ENTITIES,
        namespace=namespace.id,
        keys=encode_json_array(set(normalized_mentions.values())),
    ):
        matches[row.loose].append(row.name)
    entity_by_mention = {}
    for mention, key in normalized_mentions.items():
        entities = {
            namespace.resolve_name(ENTITY, name)
            for name in ([mention] if mention in matches[key] else matches[key])
        }
        if len(entities) == 1:
            entity_by_mention[mention] = entities.pop()
    return entity_by_mention


def has_name(namespace: NamespaceSession, kind: int, name: str) -> bool:
    return bool(
        namespace.tx.fetch_scalar(
            _SELECT_NAME, namespace=namespace.id, kind=kind, loose=normalize_name(name), name=name
        )
    )


def suggest_names(
    namespace: NamespaceSession, kind: int, name: str, candidates: Sequence[str] | None = None
) -> str:
    """Return " Did you mean ...?", with its leading space, or "" if no name is similar to `name`."""
    from rapidfuzz import fuzz, process

    suggestions = find_similar_names(namespace, kind, name) if candidates is None else []
    if candidates is None:
        candidates = namespace.tx.fetch_column(
            _SELECT_NAMES_LIMITED, namespace=namespace.id, kind=kind, most=_MAX_CANDIDATES
        )
    fuzzy_matches = process.extract(
        name,
        candidates,
        scorer=fuzz.WRatio,
        processor=normalize_name,
        score_cutoff=_MIN_SIMILARITY,
        limit=_MAX_SUGGESTIONS + 1,
    )
    suggestions = [
        suggestion
        for suggestion in dict.fromkeys([*suggestions, *(other for other, *_ in fuzzy_matches)])
        if suggestion != name
    ]
    return (
        f" Did you mean {' or '.join(map(quote_value, suggestions[:_MAX_SUGGESTIONS]))}?"
        if suggestions
        else ""
    )


def suggest_fact_names(namespace: NamespaceSession, entity: str, key: str | None) -> str:
    """Suggest names after a failed read: similar entities, or else the entity's similar keys."""
    keys = namespace.tx.fetch_column(
        _SELECT_ENTITY_KEYS, namespace=namespace.id, entity=namespace.resolve_name(ENTITY, entity)
    )
    if not keys:
        return suggest_names(namespace, ENTITY, entity)
    return (
        ""
        if key is None or key in keys
        else suggest_names(namespace, KEY, key, [k for k in keys if not is_note(k)])
    )


def insert_fact_names(namespace: NamespaceSession, facts: Collection[tuple[str, str]]) -> None:
    for kind in (ENTITY, KEY):
        insert_names(namespace, kind, {fact[kind] for fact in facts})


def register_names(namespace: NamespaceSession, entity: str, key: str) -> str | None:
    """Register a new fact's names. Return a warning if a new name resembles an existing one."""
    warnings = []
    for kind, name in ((ENTITY, entity), (KEY, key)):
        if kind == KEY and is_note(name):
            continue
        row = {"namespace": namespace.id, "kind": kind, "loose": normalize_name(name), "name": name}
        similar_names = namespace.tx.fetch_column(_SELECT_SIMILAR_LIMITED, **row, most=_MAX_SUGGESTIONS)
        if name in similar_names or (
            len(similar_names) == _MAX_SUGGESTIONS and has_name(namespace, kind, name)
        ):
            continue
        namespace.tx.acquire_lock("name", namespace.id, kind, name)
        if similar_names:
            warnings.append(
                f"The {NAME_KINDS[kind]} {quote_value(name)} is new, and looks like "
                f"{quote_names(similar_names)}. They are kept apart: if they are the same, merge them."
            )
        namespace.tx.execute(_INSERT_NAME, **row)
    return " ".join(warnings) or None


def delete_unused_names(namespace: NamespaceSession, kind: int, unused_names: Iterable[str]) -> None:
    """Delete those of `unused_names` that are not aliases. No fact may use any of them."""
    deletable = (name for name in unused_names if namespace.resolve_name(kind, name) == name)
    namespace.tx.execute_many(
        _DELETE_NAME,
        [
            {"namespace": namespace.id, "kind": kind, "loose": normalize_name(name), "name": name}
            for name in deletable
        ],
    )


def insert_names(namespace: NamespaceSession, kind: int, new_names: Iterable[str]) -> None:
    # Insert in sorted order, so that two writers cannot deadlock.
    new_names = sorted(name for name in new_names if kind == ENTITY or not is_note(name))
    rows = [
        {"namespace": namespace.id, "kind": kind, "loose": normalize_name(name), "name": name}
        for name in new_names
    ]
    namespace.tx.execute_many(_INSERT_NAME, rows)
