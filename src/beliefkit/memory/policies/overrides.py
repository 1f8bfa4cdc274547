"""The stage of `decide_facts` that contests a belief which one source imposed by its date.

The same rule for a denial is in `denials.py`, and for an addition in `members.py`.
"""

import numpy as np

from beliefkit.memory.policies.decision_table import DecisionTable
from beliefkit.memory.policies.sentences import OVERRIDE
from beliefkit.memory.policies.vote_table import BoolArray
from beliefkit.memory.policies.weights import MIN_SOLE_SHARE


def find_single_source_leads(decisions: DecisionTable) -> BoolArray:
    """Return the mask of the disputed, uncontested facts whose leading value rests on one source."""
    table, ranking, weights = decisions.table, decisions.ranking, decisions.count.weights
    strongest_weight = weights[ranking.strongest_vote[ranking.leader]]
    is_single = strongest_weight >= MIN_SOLE_SHARE * table.sum_by_slot(weights)[ranking.leader]
    mask: BoolArray = is_single & ranking.is_disputed & ~decisions.contested
    return mask


def mark_overrides(decisions: DecisionTable, candidates: BoolArray, plain: DecisionTable) -> None:
    """Contest each of `candidates` whose leader loses, or is contested, in the undated vote `plain`."""
    is_override = candidates & (plain.contested | (plain.ranking.leader != decisions.ranking.leader))
    decisions.contested |= is_override
    decisions.flags |= np.where(is_override, OVERRIDE, 0)
