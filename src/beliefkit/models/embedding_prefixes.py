"""The prefixes that some embedding models need in order to tell a query from a passage."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from beliefkit.models.protocol import Embedder


class Prefixes(NamedTuple):
    query: str = ""
    passage: str = ""


_PREFIXES_BY_NAME_PATTERN = {
    re.compile(r"\be5-(small|base|large)(?!-instruct)", re.I): Prefixes("query: ", "passage: "),
    re.compile(r"\bnomic-embed-text", re.I): Prefixes("search_query: ", "search_document: "),
}
"""Model families whose repositories do not declare their prefixes."""


class PrefixedEmbedder:
    """Embeds texts as passages, and offers `embed_queries` for queries."""

    def __init__(self, embedder: Embedder, prefixes: Prefixes) -> None:
        self._embedder, self._prefixes = embedder, prefixes

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        return self._embedder.embed([self._prefixes.passage + text for text in texts])

    def embed_queries(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        return self._embedder.embed([self._prefixes.query + text for text in texts])


def add_prefixes(embedder: Embedder, name: str, prompts: Mapping[str, str]) -> Embedder:
    """Wrap `embedder` if its repository's `prompts`, or else its `name`, indicate any prefix."""
    prefixes = Prefixes(prompts.get("query", ""), prompts.get("document") or prompts.get("passage", ""))
    if not any(prefixes):
        matches = (known for pattern, known in _PREFIXES_BY_NAME_PATTERN.items() if pattern.search(name))
        prefixes = next(matches, prefixes)
    return PrefixedEmbedder(embedder, prefixes) if any(prefixes) else embedder


def embed_queries(embedder: Embedder, texts: Sequence[str]) -> Sequence[Sequence[float]]:
    """Embed `texts` with the embedder's optional `embed_queries` method, or else with `embed`."""
    return getattr(embedder, "embed_queries", embedder.embed)(texts)
