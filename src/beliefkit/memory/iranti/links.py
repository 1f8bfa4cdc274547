"""Named, directed links between entities. Unlike claims, they have no votes and no history."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import Integer, bindparam, delete, insert, select

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core import validation
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.queries import InJsonArray, Row, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import links
from beliefkit.memory.repository.namespace import NamespaceSession


class Link(NamedTuple):
    from_entity: str
    relation: str
    to_entity: str
    created_by: str
    properties: dict[str, Any]


class TraversedLink(NamedTuple):
    """A link, with the direction in which a traversal followed it."""

    link: Link
    outbound: bool


_IN_NAMESPACE = links.c.namespace_id == bindparam("namespace")
_SELECT_LINKS = select(*links.c[Link._fields]).where(_IN_NAMESPACE).order_by(*links.c[Link._fields[:3]])
_ENDPOINTS = ((True, links.c.from_entity), (False, links.c.to_entity))
_SELECT_ADJACENT_LINKS = {
    outbound: _SELECT_LINKS.where(InJsonArray(end, "entities")).limit(bindparam("most", type_=Integer))
    for outbound, end in _ENDPOINTS
}
_INSERT_LINK = insert(links).values(bind_parameters("namespace_id", "digest", *Link._fields))
_DELETE_ALL_LINKS = delete(links).where(_IN_NAMESPACE)
_DELETE_LINK = _DELETE_ALL_LINKS.where(links.c.digest == bindparam("digest"))
_DELETE_ADJACENT_LINKS = [_DELETE_ALL_LINKS.where(end == bindparam("entity")) for _, end in _ENDPOINTS]
_NO_LIMIT = 2**31 - 2


def add_link(namespace: NamespaceSession, link: Link) -> None:
    """Add `link`, replacing any link with the same endpoints and relation."""
    names = {field: validation.check_name(field, getattr(link, field)) for field in Link._fields[:4]}
    properties = validation.check_metadata(link.properties) or "{}"
    digest = sha256(encode_json(list(names.values())[:3]).encode()).hexdigest()
    namespace.tx.acquire_lock("link", namespace.id, digest)
    namespace.tx.execute(_DELETE_LINK, namespace=namespace.id, digest=digest)
    namespace.tx.execute(
        _INSERT_LINK, namespace_id=namespace.id, digest=digest, properties=properties, **names
    )


def list_links(namespace: NamespaceSession) -> Iterator[Link]:
    return map(_to_link, namespace.tx.fetch_rows(_SELECT_LINKS, namespace=namespace.id))


def walk_links(namespace: NamespaceSession, entity: str, depth: int) -> list[TraversedLink]:
    """Return each link within `depth` hops of `entity`, in either direction, once and nearest first."""
    validation.check_count("depth", depth, limits.LINK_DEPTH)
    # Depth 1 has no limit, or an entity with very many links could not be read at all.
    max_links = _NO_LIMIT if depth == 1 else limits.LINKS_WALKED
    edges: dict[tuple[str, str, str], TraversedLink] = {}
    frontier = {validation.check_name("entity", entity)}
    visited: set[str] = set()
    for _ in range(depth):
        visited |= frontier
        for outbound, statement in _SELECT_ADJACENT_LINKS.items():
            for row in namespace.tx.fetch_rows(
                statement, namespace=namespace.id, entities=encode_json_array(frontier), most=max_links + 1
            ):
                edges.setdefault(
                    (row.from_entity, row.relation, row.to_entity), TraversedLink(_to_link(row), outbound)
                )
            if len(edges) > max_links:
                raise InvalidInput(
                    f"Over {max_links:,} links lie within {depth} steps of {quote_value(entity)}. Ask for "
                    "less depth."
                )
        frontier = {end for origin, _, target in edges for end in (origin, target)} - visited
    return list(edges.values())


def erase_links(namespace: NamespaceSession, entity: str | None) -> None:
    """Delete the links that have `entity` as an endpoint, or all links if it is None."""
    for statement in [_DELETE_ALL_LINKS] if entity is None else _DELETE_ADJACENT_LINKS:
        namespace.tx.execute(statement, namespace=namespace.id, entity=entity)


def _to_link(row: Row) -> Link:
    return Link(**row._asdict() | {"properties": from_json(row.properties)})
