"""List the pairs of names that are merged or declared distinct."""

from beliefkit.api.results import Match
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.repository.aliases import list_aliases
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.rejected_matches import list_rejected_matches


def list_decided_matches(namespace: NamespaceSession, kind: int) -> list[Match]:
    """Return the merges, latest first, and then the rejected pairs that no later merge has overridden."""
    merges = [
        Match(a=row.target, b=row.name, probability=1, reason="Merged.", merged=True)
        for row in reversed(list_aliases(namespace))
        if row.kind == kind
    ]
    rejections = [
        Match(a=row.a, b=row.b, probability=0, reason="Marked as different.")
        for row in list_rejected_matches(namespace)
        if row.kind == kind
        and not is_note(row.a)
        and namespace.resolve_name(kind, row.a) != namespace.resolve_name(kind, row.b)
    ]
    return [*merges, *rejections]
