"""Encode quantities without their tolerance, for copy detection."""

import numpy as np

from beliefkit.memory.core.comparators import QuantityComparator
from beliefkit.memory.jobs.claim_columns import IndexEncoder
from beliefkit.memory.jobs.vote_table import EncodedVotes
from beliefkit.memory.learning.votes import IntArray


def encode_exact_values(table: EncodedVotes) -> IntArray | None:
    """Return `table.votes.value` with one index per distinct number, or None if there are no quantities.

    A copy repeats a number exactly. Independent sources that measure the same thing are merely close.
    """
    items = [item for item in table.graded_items if isinstance(item.comparator, QuantityComparator)]
    if not (items or table.quantity_blocks):
        return None
    votes, indices, offset = table.votes, IndexEncoder(), len(table.list_tokens())
    exact_values = votes.value.copy()
    for item in items:
        exact_values[item.start : item.start + len(item.tokens)] = [offset + indices[t] for t in item.tokens]
    offset += len(indices)
    for block in table.quantity_blocks:
        exact_values[block.rows] = offset + block.votes.token
        offset += len(block.votes.numbers.tokens)
    # A number within the tolerance of a ruling is not an error, so sharing it is no evidence of copying.
    return np.where(votes.value == votes.ruled[votes.item], votes.value, exact_values)
