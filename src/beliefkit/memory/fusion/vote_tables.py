"""Build the input of `decide_facts` from arrays."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from beliefkit.common.arrays import find_distinct
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.fusion.column_votes import ColumnVotes
from beliefkit.memory.learning.votes import FloatArray, IntArray
from beliefkit.memory.policies.base import Evidence, Vote
from beliefkit.memory.policies.vote_table import NO_INDEX, LikelihoodTable, VoteTable, build_vote_table


class VoteWeights(NamedTuple):
    """What determines the weight of each vote of a batch."""

    templates: Sequence[Vote]
    """One vote for each distinct source record, in order of `arrived`."""
    rows: IntArray
    """By vote, its index in `templates`."""
    confidence: FloatArray
    ages: IntArray | None

    def build_vote(self, index: int, token: str) -> Vote:
        return replace(
            self.templates[self.rows.item(index)],
            id=index,
            arrived=index,
            value=token,
            confidence=self.confidence.item(index),
            date=0 if self.ages is None else -self.ages.item(index),
        )

    def list_signatures(self) -> list[tuple[float, ...]]:
        """Return a tuple for each vote. Votes with equal tuples have equal weights."""
        columns = [self.rows, self.confidence, *([] if self.ages is None else [self.ages])]
        return list(zip(*(column.tolist() for column in columns), strict=True))


def expand_vote_table(
    schema: KeySchema, weights: VoteWeights, votes: ColumnVotes, tokens: IntArray, texts: Sequence[str]
) -> VoteTable:
    """Return a table with one fact for each cell of `votes`. A vote counts for `texts[tokens[vote]]`."""
    # The template supplies each column that describes a source or the key. Its vote columns have at least two
    # rows, which tells them from its fact and slot columns.
    template_votes = [*weights.templates, weights.templates[-1]]
    template = build_vote_table([Evidence(template_votes, half_life=schema.half_life, spread=schema.spread)])
    fact, fact_count = votes.cell.astype(np.int64), len(votes.starts)
    _, first_votes, pair = find_distinct(fact * len(texts) + tokens)
    is_first = np.zeros(len(fact), np.bool_)
    is_first[first_votes] = True
    slot_count = np.bincount(fact[is_first])
    columns = {
        field.name: column.repeat(fact_count) if len(column) == 1 else column[weights.rows]
        for field in fields(template)
        if isinstance(column := getattr(template, field.name), np.ndarray)
    }
    if weights.ages is not None:
        columns["date"] = columns["verified_at"] = -weights.ages
    return replace(
        replace(template, **columns),  # type: ignore[arg-type]
        fact=fact,
        confidence=weights.confidence,
        slot=(is_first.cumsum() - 1)[first_votes[pair]],
        slot_fact=fact[is_first],
        tokens=list(map(texts.__getitem__, tokens[is_first].tolist())),
        first_vote=votes.starts.astype(np.int64),
        first_slot=slot_count.cumsum() - slot_count,
        vote_count=np.bincount(fact),
        slot_count=slot_count,
        votes=(),
    )


def add_likelihoods(
    table: VoteTable,
    confusions: FloatArray,
    confusion_index: IntArray,
    claimed: IntArray,
    counted: IntArray,
    log_priors: FloatArray,
) -> None:
    """Set `table.likelihoods`.

    Args:
        table: The table to modify.
        confusions: Confusion tables, indexed by table, claimed value and true value.
        confusion_index: The table of each vote.
        claimed: The index in `log_priors` of each vote's value, or `NO_INDEX`.
        counted: The same for the value that each vote counts for.
        log_priors: The log prior of each value that the tables cover.
    """
    slot_value = np.zeros(len(table.slot_fact), np.int64)
    slot_value[table.slot] = counted
    is_covered = ~table.max_by_fact(claimed == NO_INDEX) & (table.slot_count > 1)
    sizes = (table.slot_count * is_covered)[table.fact]
    vote = np.arange(len(sizes)).repeat(sizes)
    slot = np.arange(len(vote)) + (table.first_slot[table.fact] + sizes - sizes.cumsum())[vote]
    table.likelihoods = LikelihoodTable(
        vote,
        slot,
        confusions[confusion_index[vote], claimed[vote], slot_value[slot]],
        np.where(is_covered[table.slot_fact], log_priors[slot_value], np.nan),
    )
