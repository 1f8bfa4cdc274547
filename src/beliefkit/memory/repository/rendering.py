"""Render beliefs, weights and reasons from the typed form of a verdict and the claims that it refers to."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import select

from beliefkit.memory.core.enums import STANDING
from beliefkit.memory.core.timestamps import to_iso_string, to_optional_iso_string
from beliefkit.memory.core.typed_verdicts import (
    PROBABILITY_SCALE,
    RELIABILITY_SCALE,
    SHARE_SCALE,
    BeliefFields,
    WeightFields,
    unpack_belief,
    unpack_weights,
)
from beliefkit.memory.core.values import Document, encode_json, format_label
from beliefkit.memory.db.queries import InJsonArray, Row, Transaction, encode_json_array
from beliefkit.memory.db.tables import claims, sources
from beliefkit.memory.policies.sentences import (
    COPY_NOTE,
    UNDISPUTED,
    Contender,
    render_dispute,
    render_undisputed,
)
from beliefkit.memory.policies.time_sentences import render_time_notes, render_time_remarks
from beliefkit.memory.policies.weights import WEIGHT_SCALE

MAX_ALTERNATIVES = 20


class QuotedClaim(NamedTuple):
    """The columns of a claim that a verdict shows. Only `forget` changes them."""

    id: int
    source: str
    value: str
    confidence: float
    observed_at: int
    valid_until: int | None
    summary: str | None
    metadata: str | None


QuotedClaims = Mapping[int, QuotedClaim]

SELECT_QUOTED_CLAIMS = select(
    claims.c.id, sources.c.name.label("source"), *claims.c[QuotedClaim._fields[2:]]
).join_from(claims, sources, sources.c.id == claims.c.source_id)
_SELECT_BY_ID = SELECT_QUOTED_CLAIMS.where(InJsonArray(claims.c.id, "claims"))
_SELECT_BY_FACT = SELECT_QUOTED_CLAIMS.where(InJsonArray(claims.c.fact_id, "facts"))

_SELECT_STANDING = _SELECT_BY_FACT.where(claims.c.role == STANDING)


class RenderedVerdict(NamedTuple):
    belief: Document
    weights: list[Document]
    reason: str


def load_quoted_claims(tx: Transaction, claim_ids: Iterable[int]) -> dict[int, QuotedClaim]:
    rows = tx.fetch_rows_as(QuotedClaim, _SELECT_BY_ID, claims=encode_json_array(claim_ids))
    return {claim.id: claim for claim in rows}


def load_fact_quotations(
    tx: Transaction, fact_ids: Iterable[int], *, standing_only: bool = False
) -> dict[int, QuotedClaim]:
    statement = _SELECT_STANDING if standing_only else _SELECT_BY_FACT
    rows = tx.fetch_rows_as(QuotedClaim, statement, facts=encode_json_array(fact_ids))
    return {claim.id: claim for claim in rows}


class VerdictRenderer:
    """Renders typed verdicts, and caches the claims that it loads for them."""

    def __init__(self, tx: Transaction, known_claims: QuotedClaims | None = None) -> None:
        self._tx, self._claims = tx, dict(known_claims or {})

    def load_claims(self, beliefs: Iterable[BeliefFields]) -> None:
        if ids := {id for belief in beliefs for id in belief.list_claim_ids()}.difference(self._claims):
            self._claims |= load_quoted_claims(self._tx, ids)

    def render_beliefs(self, rows: Sequence[tuple[str, str, bytes]]) -> list[str]:
        """Return the JSON of the belief of each `(entity, key, typed verdict)`."""
        beliefs = [unpack_belief(typed) for _, _, typed in rows]
        self.load_claims(beliefs)
        return [
            encode_json(render_belief(entity, key, belief, self._claims))
            for (entity, key, _), belief in zip(rows, beliefs, strict=True)
        ]

    def render_verdict(self, entity: str, key: str, typed: bytes) -> RenderedVerdict:
        belief, weights = unpack_belief(typed), unpack_weights(typed)
        self.load_claims([belief])
        values = [from_json(self._claims[id].value) for id in belief.display_ids]
        votes = rank_votes(belief, weights, self._claims)
        return RenderedVerdict(
            render_belief(entity, key, belief, self._claims, values),
            render_weights(belief, weights, self._claims, values, votes),
            _render_reason(belief, weights, self._claims, votes),
        )


def render_documents(tx: Transaction, rows: Sequence[Row]) -> list[str]:
    """Return the JSON of each belief in `rows`, given `fact_id`, `entity`, `key`, `document` and `typed`."""
    if not (typed_rows := [row for row in rows if row.document is None]):
        return [row.document for row in rows]
    # A belief's claims are usually the standing ones, and a range of the index is faster than a list of ids.
    standing = load_fact_quotations(tx, [row.fact_id for row in typed_rows], standing_only=True)
    rendered = iter(
        VerdictRenderer(tx, standing).render_beliefs([(row.entity, row.key, row.typed) for row in typed_rows])
    )
    return [next(rendered) if row.document is None else row.document for row in rows]


def render_belief(
    entity: str, key: str, fields: BeliefFields, claims: QuotedClaims, values: Sequence[Any] = ()
) -> Document:
    """Return the fields of a `Belief`. `values` defaults to those of the claims `fields.display_ids`."""
    values = values or [from_json(claims[id].value) for id in fields.display_ids]
    claims_by_value: list[list[QuotedClaim]] = [[] for _ in values]
    for id, index in zip(fields.claim_ids, fields.value_indexes, strict=True):
        claims_by_value[index].append(claims[id])
    winner, shares, probabilities = claims[fields.winner_id], fields.shares, fields.probabilities
    summary_claim = claims[fields.summary_id] if fields.summary_id else None
    metadata_claim = claims[fields.metadata_id] if fields.metadata_id else None
    summary, metadata = summary_claim and summary_claim.summary, metadata_claim and metadata_claim.metadata
    return {
        "entity": entity,
        "key": key,
        "value": values[0],
        "source": winner.source,
        "confidence": simplify_number(winner.confidence),
        "support": shares[0] / SHARE_SCALE,
        "contested": fields.contested,
        "decided_by": "score",
        "alternatives": [
            {
                "value": values[index],
                "support": shares[index] / SHARE_SCALE,
                "sources": sorted([claim.source for claim in claims_by_value[index]]),
                "probability": probabilities[index] / PROBABILITY_SCALE,
            }
            for index in fields.display_order[1 : MAX_ALTERNATIVES + 1]
        ],
        "valid_from": to_optional_iso_string(fields.valid_from),
        "summary": summary,
        "metadata": from_json(metadata) if metadata else {},
        "probability": probabilities[0] / PROBABILITY_SCALE,
        "summary_source": summary_claim.source if summary_claim and summary else None,
        "metadata_source": metadata_claim.source if metadata_claim and metadata else None,
        "members": [],
        **render_times([winner, *claims_by_value[0]]),
    }


def render_times(supporting_claims: Sequence[QuotedClaim]) -> Document:
    end_times = [claim.valid_until for claim in supporting_claims]
    return {
        "observed_at": to_iso_string(max([claim.observed_at for claim in supporting_claims])),
        "valid_until": None
        if None in end_times
        else to_optional_iso_string(max(filter(None, end_times), default=None)),
    }


def rank_votes(fields: BeliefFields, weights: WeightFields, claims: QuotedClaims) -> list[list[int]]:
    """Return, by value, the indexes of its votes: by weight, then confidence, then arrival."""
    votes: list[list[int]] = [[] for _ in fields.display_ids]
    pairs = enumerate(zip(weights.weights, fields.claim_ids, strict=True))
    for _, _, vote in sorted([(-weight, -claims[id].confidence, vote) for vote, (weight, id) in pairs]):
        votes[fields.value_indexes[vote]].append(vote)
    return votes


def render_weights(
    fields: BeliefFields,
    weights: WeightFields,
    claims: QuotedClaims,
    values: Sequence[Any],
    ranked_votes: Sequence[Sequence[int]],
) -> list[Document]:
    """Return the fields of a `ValueWeight` for each of `values`. `ranked_votes` is from `rank_votes`."""
    votes: list[Document] = [
        {
            "source": claims[id].source,
            "weight": round(weight / WEIGHT_SCALE, 2),
            "reliability": reliability / RELIABILITY_SCALE,
        }
        for id, weight, reliability in zip(
            fields.claim_ids, weights.weights, weights.reliabilities, strict=True
        )
    ]
    if weights.aging:
        observed_times = [claims[id].observed_at for id in fields.claim_ids]
        for index, note in render_time_notes(weights.aging, observed_times).items():
            votes[index]["note"] = note
    for vote, is_copy in zip(votes, weights.is_copy, strict=True):
        if is_copy:
            vote["note"] = COPY_NOTE
    return [
        {"value": value, "weight": round(total / WEIGHT_SCALE, 2), "votes": [votes[i] for i in indexes]}
        for value, total, indexes in zip(values, weights.totals, ranked_votes, strict=True)
    ]


def _render_reason(
    fields: BeliefFields, weights: WeightFields, claims: QuotedClaims, ranked_votes: Sequence[Sequence[int]]
) -> str:
    leader, *rivals = (
        Contender(format_label(from_json(claims[fields.claim_ids[votes[0]]].value)), total)
        for votes, total in zip(ranked_votes[:2], weights.totals, strict=False)
    )
    if weights.reason == UNDISPUTED:
        return render_undisputed(leader, len(fields.claim_ids))
    contenders = [(leader.label, ranked_votes[0]), (rivals[0].label, ranked_votes[1])]
    remarks = render_time_remarks(weights.aging, contenders) if weights.aging else []
    return render_dispute(weights.reason, weights.flags, fields.contested, leader, rivals[0], remarks)


def simplify_number(number: float) -> int | float:
    """Return `number` as an int if it has no fractional part."""
    return int(number) if number == int(number) else number
