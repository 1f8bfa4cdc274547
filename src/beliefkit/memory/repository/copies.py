"""Copy groups: sources that `reconcile` detected as copies, and those that a user declared."""

from collections.abc import Iterable, Mapping

from sqlalchemy import bindparam, select, update

from beliefkit.memory.core.copies import CopyDeclaration, find_connected_groups
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.queries import InJsonArray, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import namespaces, sources
from beliefkit.memory.repository.namespace import NamespaceSession

_SELECT_SOURCES_BY_NAME = select(*sources.c["folded", "id", "name", "copy_group"]).where(
    sources.c.namespace_id == bindparam("namespace"), InJsonArray(sources.c.folded, "names")
)
_UPDATE_DECLARATIONS = (
    update(namespaces).where(namespaces.c.id == bindparam("namespace")).values(bind_parameters("copying"))
)


class CopyGroups:
    """Maps sources to copy groups. It is valid until a declaration changes or `reconcile` runs."""

    def __init__(self, namespace: NamespaceSession, detected: Mapping[int, int | None] | None = None) -> None:
        """`detected` maps source ids to groups, and overrides the stored groups."""
        self.names: dict[int, str] = {}
        self.declared: dict[str | None, list[tuple[int, int]]] = {}
        """`(copy_id, original_id)` pairs by key. The pairs under None apply to all keys."""
        self._labels: dict[str | None, dict[int, int]] = {}
        if not namespace.copy_declarations:
            return
        names = {name for entry in namespace.copy_declarations for name in (entry.source, entry.original)}
        rows = namespace.tx.fetch_rows(
            _SELECT_SOURCES_BY_NAME, namespace=namespace.id, names=encode_json_array(names)
        )
        self.names = {row.id: row.name for row in rows}
        id_by_name = {row.folded: row.id for row in rows}
        for source, original, key in namespace.copy_declarations:
            if source in id_by_name and original in id_by_name:
                self.declared.setdefault(key, []).append((id_by_name[source], id_by_name[original]))
        groups = ((row.id, row.copy_group if detected is None else detected.get(row.id)) for row in rows)
        global_links = [(id, group) for id, group in groups if group is not None]
        global_links += self.declared.get(None, [])
        self._labels = {
            key: find_connected_groups([*global_links, *links]) for key, links in self.declared.items()
        }

    def get_group(self, source: int, detected_group: int | None, key: str | None) -> int | None:
        """Return the group of `source` on `key`, or on all keys. `reconcile` assigned `detected_group`."""
        labels = self._labels.get(key) or self._labels.get(None)
        return (
            labels.get(source if detected_group is None else detected_group, detected_group)
            if labels
            else detected_group
        )


def save_copy_declarations(namespace: NamespaceSession, declarations: Iterable[CopyDeclaration]) -> None:
    namespace.copy_declarations = tuple(
        sorted(set(declarations), key=lambda entry: (*entry[:2], entry.key or ""))
    )
    encoded = (
        encode_json([list(entry) for entry in namespace.copy_declarations])
        if namespace.copy_declarations
        else None
    )
    namespace.tx.execute(_UPDATE_DECLARATIONS, namespace=namespace.id, copying=encoded)
