"""Aliases created by merges. Each has a direct `target` and the `root` at the end of its chain."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import bindparam, delete, select, update

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core.enums import ENTITY, KEY, NAME_KINDS
from beliefkit.memory.core.validation import NewClaim
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.queries import InJsonArray, Row, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import aliases
from beliefkit.memory.repository.cascades import enqueue_renamed_facts
from beliefkit.memory.repository.namespace import NamespaceSession

_IN_NAMESPACE = aliases.c.namespace_id == bindparam("namespace")
_KIND_FILTER = _IN_NAMESPACE & (aliases.c.kind == bindparam("of"))
_SELECT_ALIASES = select(aliases.c.kind, aliases.c.name, aliases.c.target, aliases.c.root).order_by(
    aliases.c.id
)
_SELECT_NAMESPACE_ALIASES = _SELECT_ALIASES.where(_IN_NAMESPACE)
_SELECT_ALIASES_BY_ROOT = _SELECT_ALIASES.where(_KIND_FILTER, InJsonArray(aliases.c.root, "roots"))
_UPDATE_ROOT = (
    update(aliases).where(_KIND_FILTER, InJsonArray(aliases.c.name, "names")).values(bind_parameters("root"))
)
_DELETE_ALIASES = delete(aliases).where(_KIND_FILTER, InJsonArray(aliases.c.name, "names"))


def list_aliases(namespace: NamespaceSession) -> list[Row]:
    """Return all aliases in merge order."""
    return (
        namespace.tx.fetch_rows(_SELECT_NAMESPACE_ALIASES, namespace=namespace.id)
        if namespace.has_aliases
        else []
    )


def find_aliases(namespace: NamespaceSession, kind: int, roots: Collection[str]) -> list[Row]:
    if not namespace.has_aliases:
        return []
    return namespace.tx.fetch_rows(
        _SELECT_ALIASES_BY_ROOT, namespace=namespace.id, of=kind, roots=encode_json_array(roots)
    )


def resolve_claim_names(namespace: NamespaceSession, claim: NewClaim) -> NewClaim:
    """Resolve the claim's names, keeping the originals in `made_under` so that a merge can be undone."""
    original = claim.entity, claim.key
    if not namespace.has_aliases or (resolved := namespace.resolve_fact(*original)) == original:
        return claim
    return claim._replace(
        entity=resolved[ENTITY], key=resolved[KEY], made_under=claim.made_under or encode_json(original)
    )


def add_alias(namespace: NamespaceSession, kind: int, target: str, alias: str) -> bool:
    """Make `alias` another name for `target`. Return False if it already is one."""
    root, alias_root = namespace.resolve_name(kind, target), namespace.resolve_name(kind, alias)
    if root == alias_root:
        return False
    if alias_root != alias:
        raise InvalidInput(
            f"The {NAME_KINDS[kind]} {quote_value(alias)} is already merged into {quote_value(alias_root)}. "
            f"Merge {quote_value(alias_root)} instead, or unmerge it first."
        )
    attached_names = [row.name for row in find_aliases(namespace, kind, [alias])]
    _update_root(namespace, kind, attached_names, root)
    row = (namespace.id, kind, alias, root, root)
    namespace.tx.insert_many(aliases, ("namespace_id", "kind", "name", "target", "root"), [row])
    namespace.has_aliases = True
    enqueue_renamed_facts(namespace, kind, {*attached_names, alias, root})
    return True


def remove_alias(namespace: NamespaceSession, kind: int, name: str) -> None:
    """Detach `name` from its root, together with the names that were merged into it."""
    aliases_by_target, root = defaultdict(list), namespace.resolve_name(kind, name)
    for row in find_aliases(namespace, kind, [root]):
        aliases_by_target[row.target].append(row.name)
    detached_names = [name]
    for detached_name in detached_names:
        detached_names.extend(aliases_by_target[detached_name])
    delete_aliases(namespace, kind, [name])
    _update_root(namespace, kind, detached_names, name)
    enqueue_renamed_facts(namespace, kind, {*detached_names, root})


def delete_aliases(namespace: NamespaceSession, kind: int, names: Collection[str]) -> None:
    namespace.tx.execute(_DELETE_ALIASES, namespace=namespace.id, of=kind, names=encode_json_array(names))
    namespace.alias_roots.clear()


def _update_root(namespace: NamespaceSession, kind: int, names: Collection[str], root: str) -> None:
    if names:
        namespace.tx.execute(
            _UPDATE_ROOT, namespace=namespace.id, of=kind, names=encode_json_array(names), root=root
        )
    namespace.alias_roots.clear()
