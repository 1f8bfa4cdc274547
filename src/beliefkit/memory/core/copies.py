"""Groups of sources that share one vote: detected copies and declared copies."""

from collections.abc import Iterable
from typing import NamedTuple


class CopyDeclaration(NamedTuple):
    """A user's declaration that `source` copies `original`, on one key or (if None) on all keys.

    Source names are case-folded.
    """

    source: str
    original: str
    key: str | None


def find_connected_groups(links: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Map each source in `links` to the lowest id in its connected component."""
    parent: dict[int, int] = {}

    def find_root(source: int) -> int:
        while (parent_id := parent.setdefault(source, source)) != source:
            parent[source] = source = parent[parent_id]
        return source

    for link in links:
        lower_root, higher_root = sorted(map(find_root, link))
        parent[higher_root] = lower_root
    return {source: find_root(source) for source in parent}
