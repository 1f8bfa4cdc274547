"""Build the input of `decide_facts` from the arrays that a job has learned from, without `Vote` objects."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beliefkit.common.arrays import find_distinct
from beliefkit.memory.core.comparators import TEXT_COMPARATOR
from beliefkit.memory.core.reliability import NO_CREDIT, Credit, compute_log_odds
from beliefkit.memory.core.ruling_calibration import parse_key_calibration
from beliefkit.memory.core.schema import KeySchema, hash_value_token
from beliefkit.memory.core.timing import DEFAULT_HALF_LIFE, get_date_resolution
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.jobs.claim_columns import compute_offsets, compute_spans, expand_ranges
from beliefkit.memory.jobs.reconciliation import LearnedFacts
from beliefkit.memory.learning.confusion import MAX_VALUES
from beliefkit.memory.learning.vote_counts import count_distinct_by
from beliefkit.memory.policies.vote_table import (
    NO_INDEX,
    NO_TIME,
    BoolArray,
    FloatArray,
    IntArray,
    LikelihoodTable,
    VoteTable,
)
from beliefkit.memory.repository.beliefs import scale_reliability
from beliefkit.memory.repository.facts import FactLoader

_MAX_AGED_VOTE_COUNT = 64
"""The cost of aging in columns is quadratic in a fact's vote count, and that of `forward_filter` linear."""
_CREDITS = (NO_CREDIT, Credit(0, ruled=False), Credit(1, ruled=False))
"""The credits that a vote on an ordinary fact can earn."""


class Voter(NamedTuple):
    """A source on one key, with one credit excluded from its record. Votes share few of these."""

    source_id: int
    key: str
    credit: Credit
    attributes: tuple[float, ...]
    """In the order of `_ATTRIBUTE_NAMES`."""
    credit_json: str
    """The voter's entry in a belief's `credits`, or empty if it earns none."""


_ATTRIBUTE_NAMES = (
    *("reliability", "log_odds", "key_reliability", "checks", "rulings"),
    *("source", "group", "fixed", "lag", "scaled_reliability"),
)


class VoteBatch(NamedTuple):
    """The votes on some ordinary facts."""

    facts: IntArray
    """The indexes in `FactSpans`."""
    vote_count: IntArray
    key: IntArray
    """By fact."""
    rows: IntArray
    """By vote, its row in the learned arrays."""
    voter: IntArray
    """By vote, its index in `voters`."""
    voters: Sequence[Voter]
    attributes: dict[str, FloatArray]
    """By name, a column with one row for each of `voters`."""

    def select_facts(self, mask: BoolArray) -> "VoteBatch":
        vote_mask = np.repeat(mask, self.vote_count)
        return self._replace(
            facts=self.facts[mask],
            vote_count=self.vote_count[mask],
            key=self.key[mask],
            rows=self.rows[vote_mask],
            voter=self.voter[vote_mask],
        )

    def get_floats(self, name: str) -> FloatArray:
        return self.attributes[name][self.voter]

    def get_integers(self, name: str) -> IntArray:
        return self.attributes[name].astype(np.int64)[self.voter]


class TableBuilder:
    """Builds vote tables with the weights of `learned`, which `loader` must have as its parameters."""

    def __init__(self, loader: FactLoader, learned: LearnedFacts) -> None:
        self._loader, self._learned, self._table = loader, learned, learned.table
        self._source_ids, self.key_names = list(self._table.sources), list(self._table.keys)
        self.schemas = [learned.get_key_schema(key) for key in self.key_names]
        self._tokens = self._table.list_tokens()
        self._voters: dict[int, Voter] = {}
        half_lives = [schema.half_life or schema.learned_half_life or 0 for schema in self.schemas]
        self._half_lives = np.array(half_lives, np.int64)
        self._resolutions = np.array([get_date_resolution(time or DEFAULT_HALF_LIFE) for time in half_lives])
        self._value_counts = np.array([schema.spread.values or 0 for schema in self.schemas], np.int64)
        self._dispersions = np.array(
            [(s.spread.errors, s.spread.sources, s.spread.common_origin) for s in self.schemas], np.float64
        )
        self._has_priors = np.array([bool(schema.log_priors) for schema in self.schemas])
        self._is_text = np.array([schema.comparator is TEXT_COMPARATOR for schema in self.schemas])

    def load_batch(self, facts: IntArray) -> VoteBatch:
        spans, votes = self._table.facts, self._table.votes
        starts, vote_count = spans.starts[facts], spans.stops[facts] - spans.starts[facts]
        rows, credit_codes = expand_ranges(starts, vote_count), self._learned.get_credit_codes()
        credit = np.sign(credit_codes[rows]) + 1
        pairs = votes.source[rows].astype(np.int64) * len(self.key_names) + votes.key[rows]
        codes, _, voter = find_distinct(pairs * len(_CREDITS) + credit)
        voters = self._load_voters(codes.tolist())
        columns = np.array([entry.attributes for entry in voters], np.float64).T
        attributes = dict(zip(_ATTRIBUTE_NAMES, columns, strict=True))
        return VoteBatch(
            facts, vote_count, votes.key[starts].astype(np.int64), rows, voter, voters, attributes
        )

    def _load_voters(self, codes: Sequence[int]) -> list[Voter]:
        missing, ids_by_key = {}, defaultdict[str, set[int]](set)
        for code in codes:
            if code not in self._voters:
                source, key = divmod(code // len(_CREDITS), len(self.key_names))
                missing[code] = self._source_ids[source], self.key_names[key], _CREDITS[code % len(_CREDITS)]
                ids_by_key[self.key_names[key]].add(self._source_ids[source])
        self._loader.load_source_keys(ids_by_key)
        for code, (source_id, key_name, credit) in missing.items():
            source_attributes = self._loader.compute_attributes(source_id, key_name, credit)
            reliability, key_reliability, fixed, group, counts, _, lag = source_attributes
            attributes = (
                *(reliability, compute_log_odds(reliability), reliability if fixed else key_reliability),
                *(counts.checked, counts.ruled, source_id, NO_INDEX if group is None else group),
                *(fixed, lag, scale_reliability(reliability)),
            )
            credit_json = encode_json((source_id, *credit)) if credit.checked else ""
            self._voters[code] = Voter(source_id, key_name, credit, attributes, credit_json)
        return list(map(self._voters.__getitem__, codes))

    def find_typed_facts(self, batch: VoteBatch) -> BoolArray:
        """Return the mask of the facts that need no choice of spelling, and no aging of many votes."""
        starts, value = compute_offsets(batch.vote_count), self._table.votes.value[batch.rows]
        is_disputed = compute_spans(value, starts) > 0
        spans = compute_spans(self._compute_verified_times(batch), starts)
        is_aged = is_disputed & (spans >= self._resolutions[batch.key])
        is_typed: BoolArray = ~is_aged | (batch.vote_count <= _MAX_AGED_VOTE_COUNT)
        if not (is_text := self._is_text[batch.key]).all():
            fact = np.repeat(np.arange(len(starts)), batch.vote_count)
            spelling_count = count_distinct_by(fact, self._table.claims.spelling[batch.rows])
            is_typed &= is_text | (spelling_count == count_distinct_by(fact, value))
        return is_typed

    def _compute_verified_times(self, batch: VoteBatch) -> IntArray:
        claims, lag = self._table.claims, batch.get_integers("lag")
        return np.asarray(claims.observed_at[batch.rows] - np.minimum(claims.repeat_span[batch.rows], lag))

    def build_table(self, batch: VoteBatch) -> VoteTable:
        votes, rows, key, fact_count = self._table.votes, batch.rows, batch.key, len(batch.facts)
        fact, value = np.repeat(np.arange(fact_count), batch.vote_count), votes.value[rows]
        _, first_votes, option = find_distinct(fact * len(self._tokens) + value)
        # Slots are numbered in order of their first votes.
        is_first = np.zeros(len(rows), np.bool_)
        is_first[first_votes] = True
        slot_fact, slot_value = fact[is_first], value[is_first]
        slot_count = np.bincount(slot_fact)
        error_rate, source_count, common_origin = self._dispersions[key].T
        table = VoteTable(
            fact=fact,
            slot=(is_first.cumsum() - 1)[first_votes][option],
            source=batch.get_integers("source"),
            group=batch.get_integers("group"),
            date=self._table.claims.observed_at[rows].astype(np.int64),
            changed_at=np.full(len(rows), NO_TIME),
            verified_at=self._compute_verified_times(batch),
            confidence=votes.confidence[rows],
            reliability=batch.get_floats("reliability"),
            log_odds=batch.get_floats("log_odds"),
            key_reliability=batch.get_floats("key_reliability"),
            checks=batch.get_floats("checks"),
            rulings=batch.get_floats("rulings"),
            fixed=batch.get_floats("fixed") > 0,
            revised=np.zeros(len(rows), np.bool_),
            slot_fact=slot_fact,
            tokens=list(map(self._tokens.__getitem__, slot_value.tolist())),
            first_vote=compute_offsets(batch.vote_count).astype(np.int64),
            first_slot=compute_offsets(slot_count).astype(np.int64),
            vote_count=batch.vote_count,
            slot_count=slot_count,
            half_life=self._half_lives[key],
            distinct_value_count=self._value_counts[key],
            error_rate=error_rate,
            source_count=source_count,
            common_origin=common_origin,
            arbitrated_slot=np.full(fact_count, NO_INDEX),
            central_slot=np.full(fact_count, NO_INDEX),
        )
        if calibration := self._loader.namespace.calibration:
            by_key = {n: parse_key_calibration(calibration, self.key_names[n]) for n in set(key.tolist())}
            if any(by_key.values()):
                table.calibrations = list(map(by_key.__getitem__, key.tolist()))
        if (has_priors := self._has_priors[key] & (slot_count > 1)).any():
            table.likelihoods = self._build_likelihoods(table, batch, slot_value.astype(np.int64), has_priors)
        return table

    def _build_likelihoods(
        self, table: VoteTable, batch: VoteBatch, slot_value: IntArray, has_priors: BoolArray
    ) -> LikelihoodTable | None:
        slots, token_count = has_priors[table.slot_fact].nonzero()[0], len(self._tokens)
        pairs, pair = np.unique(
            batch.key[table.slot_fact[slots]] * token_count + slot_value[slots], False, True
        )
        entries = [
            _find_prior(self.schemas[code // token_count], self._tokens[code % token_count])
            for code in pairs.tolist()
        ]
        column, log_prior = np.zeros(len(slot_value), np.int64), np.full(len(slot_value), np.nan)
        column[slots], log_prior[slots] = (np.array(cells)[pair] for cells in zip(*entries, strict=True))
        applies = ~np.logical_or.reduceat(np.isnan(log_prior), table.first_slot)
        if not len(votes := applies[table.fact].nonzero()[0]):
            return None
        codes, row = np.unique(batch.voter[votes] * MAX_VALUES + column[table.slot[votes]], False, True)
        confusion_rows = np.zeros((len(codes), MAX_VALUES))
        for index, code in enumerate(codes.tolist()):
            source_id, key, _, attributes, _ = batch.voters[code // MAX_VALUES]
            cells = self._loader.get_confusion_row(
                source_id, key, MAX_VALUES, code % MAX_VALUES, attributes[0]
            )
            confusion_rows[index, : len(cells)] = cells
        lengths = table.slot_count[table.fact[votes]]
        slot = expand_ranges(table.first_slot[table.fact[votes]], lengths).astype(np.int64)
        log_likelihood = confusion_rows[np.repeat(row, lengths), column[slot]]
        return LikelihoodTable(np.repeat(votes, lengths), slot, log_likelihood, log_prior)


def _find_prior(schema: KeySchema, token: str) -> tuple[int, float]:
    """Return the value's index in the key's confusion tables and its log prior, which is NaN if unknown."""
    log_priors, digest = schema.log_priors or {}, hash_value_token(token)
    return (list(log_priors).index(digest), log_priors[digest]) if digest in log_priors else (0, np.nan)
