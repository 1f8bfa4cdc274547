"""Generate candidate pairs in time linear in the number of entities."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from beliefkit.common.arrays import rank_numbers, sort_rows, sort_unique
from beliefkit.memory.matching import text
from beliefkit.memory.matching.profiles import IntArray
from beliefkit.tables.columns import encode_keys

_MAX_POSTINGS = 3_000
"""An entity is looked up by its rarest terms, up to this total number of postings."""
_ROW_BATCH_SIZE = 10_000
_MAX_PARTITIONS = 6
_NEIGHBOUR_COUNT = 8
_BLOCKING_TERM_COUNT = 6
"""If the postings of this many shared terms exceed the limit, an entity is also looked up by their pairs."""


def find_candidate_pairs(
    vectors: text.Matrix, origin: IntArray, normalized_names: Sequence[str]
) -> tuple[IntArray, IntArray]:
    """Return same-name, nearest-neighbour and blocked pairs, with the lower index first.

    Each origin is searched separately, or similarly formatted rows from an entity's own table would displace
    the others. Origins are numbered by decreasing size.
    """
    (queries, blocked_rows, blocking_terms), size = _select_rarest_terms(vectors), len(origin)
    partition = np.minimum(origin, _MAX_PARTITIONS - 1)
    partition_count = int(partition.max()) + 1
    neighbour_count = get_neighbour_count(origin)
    named_rows = np.flatnonzero(np.fromiter(map(bool, normalized_names), np.bool_, size))
    pair_codes = [
        *_iter_equal_key_pairs(encode_keys(normalized_names, {})[named_rows], named_rows, size),
        *_iter_blocked_pairs(blocking_terms, blocked_rows, size),
    ]
    for partition_index in range(partition_count):
        members = np.flatnonzero(partition == partition_index)
        nearest = sp_matmul_topn(queries, vectors[members].T.tocsr(), top_n=neighbour_count).tocoo()
        a, b = nearest.row.astype(np.intp), members[nearest.col]
        pair_codes.append((np.minimum(a, b) * size + np.maximum(a, b))[a != b])
    a, b = np.divmod(sort_unique(np.concatenate(pair_codes)), size)
    return a, b


def get_neighbour_count(origin: IntArray) -> int:
    """Return the number of neighbours to retrieve from each origin."""
    return _NEIGHBOUR_COUNT if origin.any() else 2 * _NEIGHBOUR_COUNT


def _iter_equal_key_pairs(keys: IntArray, rows: IntArray, size: int) -> Iterator[IntArray]:
    """Yield the codes of the pairs that each of `rows` forms with the next few that have its key."""
    order = sort_rows(keys, rows)
    keys, rows = keys[order], rows[order]
    for offset in range(1, _NEIGHBOUR_COUNT + 1):
        is_equal = keys[:-offset] == keys[offset:]
        yield rows[:-offset][is_equal] * size + rows[offset:][is_equal]


def _iter_blocked_pairs(terms: IntArray, rows: IntArray, size: int) -> Iterator[IntArray]:
    """Yield the codes of the pairs of `rows` that share two of their `terms`, if few others do.

    In a large table, a surname and a town may each be too frequent to look up, but rare together.
    """
    first, second = np.triu_indices(_BLOCKING_TERM_COUNT, 1)
    keys = rank_numbers((terms[:, first] * np.int64(terms.max(initial=0) + 1) + terms[:, second]).ravel())
    counts = np.bincount(keys)[keys]
    indexes = np.flatnonzero((counts > 1) & (counts <= _NEIGHBOUR_COUNT))
    return _iter_equal_key_pairs(keys[indexes], rows[indexes // len(first)], size)


def _select_rarest_terms(vectors: text.Matrix) -> tuple[text.Matrix, IntArray, IntArray]:
    """Return the queries, the rows that need blocking, and the rarest shared terms of each of those."""
    document_frequencies = text.count_document_frequencies(vectors)
    by_rarity = sort_rows(document_frequencies)
    costs, queries, blocked_rows, blocking_terms = document_frequencies[by_rarity], [], [], []
    for start in range(0, vectors.shape[0], _ROW_BATCH_SIZE):
        ranked = vectors[start : start + _ROW_BATCH_SIZE][:, by_rarity]
        ranked.sort_indices()
        starts, stops, term_costs = ranked.indptr[:-1], ranked.indptr[1:], costs[ranked.indices]
        cumulative_costs = np.concatenate([[0], np.cumsum(term_costs)])
        is_dropped = cumulative_costs[1:] - cumulative_costs[starts].repeat(stops - starts) > _MAX_POSTINGS
        unique_counts = np.diff(np.concatenate([[0], np.cumsum(term_costs == 1)])[ranked.indptr])
        positions = (starts + unique_counts)[:, None] + np.arange(_BLOCKING_TERM_COUNT)
        rows = np.flatnonzero(positions[:, -1] < stops)
        rows = rows[is_dropped[positions[rows, -1]]]
        blocked_rows.append(start + rows)
        blocking_terms.append(ranked.indices[positions[rows]])
        ranked.data[is_dropped] = 0
        ranked.eliminate_zeros()
        queries.append(
            text.Matrix((ranked.data, by_rarity[ranked.indices], ranked.indptr), shape=ranked.shape)
        )
    return text.Matrix(sparse.vstack(queries)), np.concatenate(blocked_rows), np.concatenate(blocking_terms)
