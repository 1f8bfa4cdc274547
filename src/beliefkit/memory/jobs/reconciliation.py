"""Relearn source reliability from a whole namespace."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from sqlalchemy import bindparam, delete, select, update

from beliefkit.api.results import Reconciliation
from beliefkit.memory.core.reliability import CheckCounts, Credit, Credits
from beliefkit.memory.core.schema import KeySchema, hash_value_token, parse_key_schema
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.queries import bind_parameters
from beliefkit.memory.db.tables import keys, namespaces, source_keys, sources
from beliefkit.memory.jobs.claim_columns import StandingClaims
from beliefkit.memory.jobs.exact_values import encode_exact_values
from beliefkit.memory.jobs.source_records import PartialCredits
from beliefkit.memory.jobs.vote_table import EncodedVotes, VoteTable
from beliefkit.memory.learning.learn import LearningResult, learn_from_votes
from beliefkit.memory.learning.vote_counts import encode_pairs, sum_by_index
from beliefkit.memory.learning.votes import BoolArray, IntArray
from beliefkit.memory.policies.credit import CREDIT_RESOLUTION, quantize_credit
from beliefkit.memory.repository.facts import FactState
from beliefkit.memory.repository.keys import upsert_key, upsert_source_key
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.source_cache import LearnedParameters, SourceKeyRecord

_IN_NAMESPACE = sources.c.namespace_id == bindparam("namespace")
_SOURCE_IN_NAMESPACE = source_keys.c.source_id.in_(select(sources.c.id).where(_IN_NAMESPACE))
_HAS_LEARNED_DATA = source_keys.c.confusion.is_not(None) | source_keys.c.completeness.is_not(None)
_CLEAR_STATEMENTS = (
    update(sources).where(_IN_NAMESPACE, sources.c.copy_group.is_not(None)).values(copy_group=None),
    update(sources).where(_IN_NAMESPACE, sources.c.lag.is_not(None)).values(lag=None),
    update(keys)
    .where(keys.c.namespace_id == bindparam("namespace"))
    .values(confusion=None, spread=None, learned_half_life=None),
    update(source_keys)
    .where(_SOURCE_IN_NAMESPACE, _HAS_LEARNED_DATA)
    .values(confusion=None, completeness=None),
)
_DELETE_EMPTY_RECORDS = delete(source_keys).where(
    _SOURCE_IN_NAMESPACE, source_keys.c.trust.is_(None), source_keys.c.checked == 0, ~_HAS_LEARNED_DATA
)
_UPDATE_COPY_GROUP = (
    update(sources).where(sources.c.id == bindparam("source")).values(bind_parameters("copy_group"))
)
_UPDATE_LAG = update(sources).where(sources.c.id == bindparam("source")).values(bind_parameters("lag"))
_UPDATE_PRIOR = (
    update(namespaces)
    .where(namespaces.c.id == bindparam("namespace"))
    .values(bind_parameters("prior", "finds_copies"))
)
_UNCHECKED = -1


@lru_cache(maxsize=1024)
def _decode_credit(code: int) -> Credit:
    steps, ruled = divmod(code, 2)
    return Credit(quantize_credit(steps / CREDIT_RESOLUTION), ruled=bool(ruled))


class LearnedRecords:
    """The records learned from a namespace's votes, in compact form, since there may be millions."""

    def __init__(self, table: EncodedVotes, *, copies: bool) -> None:
        self._finds_copies, votes = copies, table.votes
        graded_keys = {int(votes.key[item.start]) for item in table.graded_items}
        graded_keys.update(int(votes.key[block.start]) for block in table.quantity_blocks)
        learned = learn_from_votes(
            votes,
            find_copies=copies,
            declared=table.declared,
            graded_keys=graded_keys,
            exact_values=encode_exact_values(table),
        )
        credits, ruled = PartialCredits(table, learned), (votes.ruled >= 0)[votes.item]
        self.parameters = _build_parameters(table, learned, credits, ruled)
        self._source_ids, self._source_indices = (
            list(table.sources),
            array("i", votes.source.astype(np.intc).tobytes()),
        )
        codes = np.rint(credits.agreed * CREDIT_RESOLUTION).astype(np.int16) * 2 + ruled
        self._credit_codes = array(
            "h", np.where(credits.checked, codes, _UNCHECKED).astype(np.short).tobytes()
        )
        names = [table.records[id].name for id in self._source_ids]
        self._copy_groups = sorted(sorted(names[member] for member in group) for group in learned.groups)
        self._confusion_keys = sorted(str(key) for key, n in table.keys.items() if n in learned.confusions)

    def get_credit_codes(self) -> IntArray:
        """Return one code of at least -1 for each vote. Equal credits have equal codes."""
        return np.frombuffer(self._credit_codes, np.short)

    def get_span_credits(self, start: int, stop: int) -> Credits:
        """Return the credits of the votes with indices from `start` up to `stop`."""
        ids, entries = (
            self._source_ids,
            zip(self._source_indices[start:stop], self._credit_codes[start:stop], strict=True),
        )
        return {ids[source]: _decode_credit(code) for source, code in entries if code != _UNCHECKED}

    def save_parameters(self, namespace: NamespaceSession) -> None:
        """Save everything except the record totals, which are updated as each fact is evaluated."""
        tx, parameters = namespace.tx, self.parameters
        for statement in _CLEAR_STATEMENTS:
            tx.execute(statement, namespace=namespace.id)
        namespace.prior, namespace.finds_copies = parameters.prior, self._finds_copies
        prior = encode_json(list(parameters.prior))
        tx.execute(_UPDATE_PRIOR, namespace=namespace.id, prior=prior, finds_copies=int(self._finds_copies))
        groups = ((id, group) for id, (_, _, group) in parameters.sources.items() if group)
        tx.execute_many(_UPDATE_COPY_GROUP, [{"source": id, "copy_group": group} for id, group in groups])
        tx.execute_many(_UPDATE_LAG, [{"source": id, "lag": lag} for id, lag in parameters.lags.items()])
        for key, half_life in parameters.half_lives.items():
            upsert_key(namespace, key, learned_half_life=half_life)
        for key, (confusion, spread) in parameters.keys.items():
            upsert_key(namespace, key, confusion=confusion)
            upsert_key(namespace, key, spread=spread)
        for (source, key), record in parameters.source_key_records.items():
            if record.confusion:
                upsert_source_key(namespace, source, key, confusion=encode_json(record.confusion))
            if record.completeness is not None:
                upsert_source_key(namespace, source, key, completeness=record.completeness)

    def build_report(self, facts: int, changed: int, contested: int) -> Reconciliation:
        return Reconciliation(
            facts=facts,
            changed=changed,
            contested=contested,
            copy_groups=self._copy_groups,
            confusion_keys=self._confusion_keys,
        )


class LearnedFacts(LearnedRecords):
    """Records learned from the stored facts, including staged ones. `iter_batches` splits the fact ids."""

    def __init__(
        self,
        namespace: NamespaceSession,
        iter_batches: Callable[[Sequence[int]], Iterable[Sequence[int]]],
        copies: bool,
        pop_known_claims: Callable[[], StandingClaims | None] = lambda: None,
    ) -> None:
        self.table = table = VoteTable(namespace, iter_batches, pop_known_claims)
        super().__init__(table, copies=copies)
        self._spans, self.vote_count = table.facts, len(table.votes.item)
        self._is_evaluated = np.zeros(len(self._spans.ids), np.bool_)
        self.checksum = hash((sum(self._spans.checksums.tolist()), len(self._spans.ids), copies))

    def get_key_schema(self, key: str) -> KeySchema:
        confusion, spread = self.parameters.keys.get(key, (None, None))
        return parse_key_schema(
            self.table.rules.get(key), confusion, spread, self.parameters.half_lives.get(key)
        )

    def mark_evaluated(self, indexes: IntArray) -> None:
        self._is_evaluated[indexes] = True

    def get_fact_credits(self, fact: FactState) -> Credits | None:
        """Return the fact's learned credits, or None if its standing claims have changed since learning."""
        if (index := self._spans.find_index(fact.id)) is not None:
            self._is_evaluated[index] = True
        return self.find_fact_credits(fact)

    def find_fact_credits(self, fact: FactState) -> Credits | None:
        """Like `get_fact_credits`, but leave the fact in `list_unevaluated_ids`."""
        if (index := self._spans.find_index(fact.id)) is None:
            return None
        if self._spans.checksums[index] != sum([claim.id for claim in fact.claims]):
            return None
        return self.get_span_credits(self._spans.starts[index], self._spans.stops[index])

    def list_unevaluated_ids(self, after_id: int) -> Sequence[int]:
        """Return the fact ids above `after_id` whose credits have not been requested."""
        ids = self._spans.ids
        return array("q", ids[(ids > after_id) & ~self._is_evaluated].tobytes())

    def delete_empty_records(self, namespace: NamespaceSession) -> None:
        namespace.tx.execute(_DELETE_EMPTY_RECORDS, namespace=namespace.id)


def _build_parameters(
    table: EncodedVotes, learned: LearningResult, credits: PartialCredits, ruled: BoolArray
) -> LearnedParameters:
    source_ids, key_names, tokens = list(table.sources), [str(key) for key in table.keys], table.list_tokens()
    group_by_source = {
        member: min(source_ids[m] for m in members) for members in learned.groups for member in members
    }
    credit = np.bincount(table.votes.source, credits.agreed, len(source_ids)).tolist()
    checked = np.bincount(table.votes.source, credits.checked, len(source_ids)).tolist()
    records: dict[tuple[int, str], SourceKeyRecord] = defaultdict(SourceKeyRecord)
    for source, key, counts in _sum_key_counts(table, credits, ruled):
        records[source_ids[source], key_names[key]] = SourceKeyRecord(counts=counts)
    for (source, key), completeness in credits.compute_completeness().items():
        pair = source_ids[source], key_names[key]
        records[pair] = records[pair]._replace(completeness=completeness)
    confusions = {}
    for key, confusion in learned.confusions.items():
        digests = [hash_value_token(str(tokens[value])) for value in confusion.values]
        confusions[key] = encode_json(dict(zip(digests, confusion.log_prior, strict=True)))
        for source, rows in confusion.tables.items():
            pair = source_ids[source], key_names[key]
            records[pair] = records[pair]._replace(confusion=rows)
    dispersions = {
        key: encode_json(list(dispersion))
        for key, dispersion in credits.compute_dispersions(learned.dispersions).items()
    }
    return LearnedParameters(
        learned.prior,
        {id: (credit[n], checked[n], group_by_source.get(n)) for n, id in enumerate(source_ids)},
        dict(records),
        {key_names[key]: (confusions.get(key), dispersions.get(key)) for key in confusions | dispersions},
        table.timing.estimate_half_lives(),
        table.timing.estimate_lags(),
    )


def _sum_key_counts(
    table: EncodedVotes, credits: PartialCredits, ruled: BoolArray
) -> Iterator[tuple[int, int, CheckCounts]]:
    """Return `(source, key, counts)` for each key on which a source was checked."""
    source, key = table.votes.source[credits.checked], table.votes.key[credits.checked]
    agreed, ruled = credits.agreed[credits.checked], ruled[credits.checked]
    pair_ids = encode_pairs(source, key)
    representative = np.zeros(pair_ids.max(initial=-1) + 1, np.int64)
    representative[pair_ids] = np.arange(len(pair_ids))
    sums = (
        sum_by_index(pair_ids, weights).tolist()
        for weights in (agreed, np.ones_like(ruled), agreed * ruled, ruled)
    )
    counts = map(CheckCounts, *sums)
    return zip(source[representative].tolist(), key[representative].tolist(), counts, strict=True)
