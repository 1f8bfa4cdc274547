"""The derived tables by which notes find their rivals. They contain ids and hashes, and no text.

`bk_note_queue` holds the detection level that each note awaits. `bk_note_terms` maps a hash to the notes that
have it, in the order of `position`. `bk_note_links` holds the pairs of statements that were found related.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, exists, select, text, union_all, update

from beliefkit.memory.core.notes import NOTE_PREFIX
from beliefkit.memory.db.queries import InJsonArray, Transaction, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import facts, namespaces, note_links, note_queue, note_terms
from beliefkit.memory.repository.cascades import enqueue_changed_facts
from beliefkit.memory.repository.namespace import NamespaceSession

RULE_LEVEL, EMBEDDING_LEVEL, CHAT_LEVEL = 1, 2, 3


class NoteLink(NamedTuple):
    """A statement of the note `fact_id` and one of `rival_id`, which is the lower id. Each is a digest."""

    fact_id: int
    rival_id: int
    statement: int
    rival_statement: int
    relation: int
    level: int
    """The detection level that set `relation`."""
    pattern: int | None
    """The hash of the frame, if the relation depends on whether the frame takes one value."""


_LINK_KEY = NoteLink._fields[:4]
_ENQUEUE_SQL = (
    "INSERT INTO bk_note_queue (fact_id, namespace_id, level) "
    f"SELECT id, abs(namespace_id), {RULE_LEVEL} FROM bk_facts WHERE id {{}} "
    f"AND key >= '{NOTE_PREFIX}' AND key <= '{NOTE_PREFIX}g' "
    f"ON CONFLICT (fact_id) DO UPDATE SET level = {RULE_LEVEL}"
)
_ENQUEUE = {
    "sqlite": text(_ENQUEUE_SQL.format("IN (SELECT value FROM json_each(:facts))")),
    "postgresql": text(
        _ENQUEUE_SQL.format(
            "= ANY(ARRAY(SELECT CAST(json_array_elements_text(CAST(:facts AS json)) AS bigint)))"
        )
    ),
}
_SELECT_QUEUED = (
    select(note_queue.c.fact_id)
    .where(note_queue.c.namespace_id == bindparam("namespace"), note_queue.c.level == bindparam("level"))
    .order_by(note_queue.c.fact_id.desc())
    .limit(bindparam("most"))
)
_SELECT_QUEUED_BY_ENTITY = _SELECT_QUEUED.where(
    exists().where(facts.c.id == note_queue.c.fact_id, InJsonArray(facts.c.entity, "entities"))
)
_IS_QUEUED = exists().where(note_queue.c.namespace_id == namespaces.c.id)
_SELECT_PENDING_NAMESPACES = select(namespaces.c.name).where(
    _IS_QUEUED.where(note_queue.c.level == RULE_LEVEL)
    | (
        namespaces.c.config.contains('"text-models"')
        & _IS_QUEUED.where(note_queue.c.level == EMBEDDING_LEVEL)
    )
    | (
        namespaces.c.config.contains('"arbiter"')
        & exists().where(
            note_links.c.namespace_id == namespaces.c.id,
            InJsonArray(note_links.c.relation, "relations"),
            note_links.c.level < CHAT_LEVEL,
        )
    )
)
_SELECT_ENTITIES = select(facts.c.entity).where(InJsonArray(facts.c.id, "facts")).distinct()
_UPDATE_QUEUE_LEVEL = (
    update(note_queue)
    .where(InJsonArray(note_queue.c.fact_id, "facts"), note_queue.c.level == bindparam("finished"))
    .values(bind_parameters("level"))
)
_POSTINGS_SQL = (
    "SELECT (SELECT {} FROM (SELECT fact_id FROM bk_note_terms WHERE hash = {} "
    "ORDER BY position DESC, fact_id DESC LIMIT :most) AS latest) FROM {} AS term"
)
_SELECT_POSTINGS = {
    "sqlite": text(_POSTINGS_SQL.format("group_concat(fact_id)", "term.value", "json_each(:hashes)")),
    "postgresql": text(
        _POSTINGS_SQL.format(
            "string_agg(CAST(fact_id AS text), ',')",
            "CAST(term.value AS bigint)",
            "json_array_elements_text(CAST(:hashes AS json))",
        )
    ),
}
_SELECT_POSITIONS = (
    select(note_terms.c.position)
    .where(note_terms.c.hash == bindparam("term"))
    .order_by(note_terms.c.position)
    .limit(bindparam("most"))
)
_DELETE_TERMS = delete(note_terms).where(InJsonArray(note_terms.c.fact_id, "facts"))
_DELETE_NOTES = (
    delete(note_queue).where(InJsonArray(note_queue.c.fact_id, "facts")),
    *(
        delete(note_links).where(InJsonArray(column, "facts"))
        for column in note_links.c["fact_id", "rival_id"]
    ),
)
_SELECT_LINKS = select(*note_links.c[NoteLink._fields])
_SELECT_FACT_LINKS = union_all(
    *(_SELECT_LINKS.where(InJsonArray(column, "facts")) for column in note_links.c["fact_id", "rival_id"])
)
_SELECT_NAMESPACE_LINKS = _SELECT_LINKS.where(note_links.c.namespace_id == bindparam("namespace"))
_SELECT_LINKS_BY_RELATION = _SELECT_NAMESPACE_LINKS.where(
    note_links.c.relation == bindparam("of"),
    note_links.c.level < CHAT_LEVEL,
).limit(bindparam("most"))
_UPDATE_LINK = (
    update(note_links)
    .where(*(note_links.c[name] == bindparam(f"old_{name}") for name in _LINK_KEY))
    .values(bind_parameters("relation", "level"))
)
# A later level's relation stands, and within a level the stronger relation does.
_UPSERT_LINK = text(
    f"INSERT INTO bk_note_links (namespace_id, {', '.join(NoteLink._fields)}) "
    f"VALUES (:namespace, :{', :'.join(NoteLink._fields)}) ON CONFLICT ({', '.join(_LINK_KEY)}) "
    "DO UPDATE SET relation = excluded.relation, level = excluded.level, pattern = excluded.pattern "
    "WHERE (excluded.level, excluded.relation) > (bk_note_links.level, bk_note_links.relation)"
)


def enqueue_notes(namespace: NamespaceSession, fact_ids: Collection[int]) -> None:
    """Queue those of `fact_ids` that are notes for the first detection level."""
    if fact_ids:
        namespace.tx.execute(_ENQUEUE[namespace.tx.dialect], facts=encode_json_array(fact_ids))


def list_queued_notes(namespace: NamespaceSession, level: int, limit: int) -> list[int]:
    """Return the newest notes that await `level`, so that a backlog does not delay a new note."""
    return namespace.tx.fetch_column(_SELECT_QUEUED, namespace=namespace.id, level=level, most=limit)


def finish_level(namespace: NamespaceSession, fact_ids: Collection[int], level: int) -> None:
    namespace.tx.execute(
        _UPDATE_QUEUE_LEVEL, facts=encode_json_array(fact_ids), finished=level, level=level + 1
    )


def list_pending_namespaces(tx: Transaction, doubtful_relations: Collection[int]) -> list[str]:
    """Return the namespaces with notes that await a level which their settings enable."""
    return tx.fetch_column(_SELECT_PENDING_NAMESPACES, relations=encode_json_array(doubtful_relations))


def lock_entity_notes(namespace: NamespaceSession, entities: Iterable[str]) -> None:
    """Serialize the indexing of each entity's notes, so that two concurrent notes cannot miss each other."""
    for entity in sorted(entities):
        namespace.tx.acquire_lock("notes", namespace.id, entity)


def list_note_entities(namespace: NamespaceSession, fact_ids: Collection[int]) -> list[str]:
    return namespace.tx.fetch_column(_SELECT_ENTITIES, facts=encode_json_array(fact_ids))


def list_unlinked_notes(namespace: NamespaceSession, entities: Collection[str], limit: int) -> list[int]:
    """Return the latest notes about `entities` that await the first level."""
    return namespace.tx.fetch_column(
        _SELECT_QUEUED_BY_ENTITY,
        namespace=namespace.id,
        level=RULE_LEVEL,
        entities=encode_json_array(entities),
        most=limit,
    )


def save_terms(namespace: NamespaceSession, fact_id: int, terms: Collection[tuple[int, int]]) -> None:
    """Replace a note's `(hash, position)` entries."""
    namespace.tx.execute(_DELETE_TERMS, facts=encode_json_array([fact_id]))
    rows = [(*term, fact_id) for term in sorted(terms)]
    namespace.tx.insert_many(note_terms, ("hash", "position", "fact_id"), rows)


def load_postings(namespace: NamespaceSession, hashes: Sequence[int], limit: int) -> list[list[int]]:
    """Return, for each of `hashes`, the ids of the `limit` notes with the highest positions, in order."""
    postings = namespace.tx.fetch_column(
        _SELECT_POSTINGS[namespace.tx.dialect], hashes=encode_json_array(hashes), most=limit
    )
    return [list(map(int, ids.split(","))) if ids else [] for ids in postings]


def list_positions(namespace: NamespaceSession, term_hash: int, limit: int) -> list[int]:
    return namespace.tx.fetch_column(_SELECT_POSITIONS, term=term_hash, most=limit)


def save_links(namespace: NamespaceSession, links: Collection[NoteLink]) -> None:
    namespace.tx.execute_many(_UPSERT_LINK, [link._asdict() | {"namespace": namespace.id} for link in links])
    enqueue_changed_facts(namespace, {link.fact_id for link in links})


def update_links(namespace: NamespaceSession, links: Collection[NoteLink]) -> None:
    """Set the relation and the level of those of `links` that still exist."""
    rows = [link._asdict() | {f"old_{name}": getattr(link, name) for name in _LINK_KEY} for link in links]
    namespace.tx.execute_many(_UPDATE_LINK, rows)
    enqueue_changed_facts(namespace, {link.fact_id for link in links})


def load_links(namespace: NamespaceSession, fact_ids: Collection[int]) -> set[NoteLink]:
    return set(namespace.tx.fetch_rows_as(NoteLink, _SELECT_FACT_LINKS, facts=encode_json_array(fact_ids)))


def load_namespace_links(namespace: NamespaceSession) -> list[NoteLink]:
    return namespace.tx.fetch_rows_as(NoteLink, _SELECT_NAMESPACE_LINKS, namespace=namespace.id)


def load_unjudged_links(namespace: NamespaceSession, relation: int, limit: int) -> list[NoteLink]:
    """Return links with `relation` that no chat model has judged."""
    return namespace.tx.fetch_rows_as(
        NoteLink, _SELECT_LINKS_BY_RELATION, namespace=namespace.id, of=relation, most=limit
    )


def withdraw_notes(namespace: NamespaceSession, fact_ids: Collection[int]) -> None:
    """Stop offering `fact_ids` as candidates, and queue their rivals, which they may have connected."""
    if fact_ids:
        enqueue_notes(namespace, {id for link in load_links(namespace, fact_ids) for id in link[:2]})
        namespace.tx.execute(_DELETE_TERMS, facts=encode_json_array(fact_ids))


def delete_notes(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    withdraw_notes(namespace, fact_ids)
    for statement in _DELETE_NOTES:
        namespace.tx.execute(statement, facts=encode_json_array(fact_ids))
