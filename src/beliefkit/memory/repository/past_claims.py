"""Reconstruct which of a fact's claims stood at each of its verdicts.

A claim records neither when it was withdrawn nor when a merge moved it. Such a claim is therefore included
only in the verdicts that quote it. Any other claim is included from its arrival onwards.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from beliefkit.memory.core.enums import PAST, RULING, STANDING
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.db.queries import Row
from beliefkit.memory.repository.claims import (
    STATED_COLUMNS,
    StoredClaim,
    can_extend_standing_claims,
    select_standing_claims,
)
from beliefkit.memory.repository.quotations import Quotation, list_claim_quotations

_STATED_FIELDS = [column.name for column in STATED_COLUMNS]


@dataclass(slots=True)
class _SourceClaims:
    """One source's claims so far. `standing` is None if it must be recomputed from `claims`."""

    claims: list[StoredClaim] = field(default_factory=list)
    standing: list[StoredClaim] | None = field(default_factory=list)
    last_observed_at: int | None = None


class PastClaims:
    """The claims that had arrived by a verdict. Call `advance_to` with each of `verdicts`, in order."""

    def __init__(
        self, claims: Sequence[Row], verdicts: Sequence[Row], schema: KeySchema, made_under: str | None
    ) -> None:
        self._schema, self._made_under, self._time = schema, made_under, 0
        self._by_source: dict[int, _SourceClaims] = defaultdict(_SourceClaims)
        self._rulings: list[StoredClaim] = []
        self._by_quotation: dict[Quotation, StoredClaim] = {}
        written_ids = {verdict.claim_id for verdict in verdicts}
        self._written = {claim.id: claim for claim in claims if claim.id in written_ids}
        self._imported = sorted(
            (claim for claim in claims if claim.id not in written_ids),
            key=lambda claim: (claim.recorded_at, claim.id),
            reverse=True,
        )

    def advance_to(self, verdict: Row) -> None:
        self._time = verdict.at
        # A write's verdict precedes any import of the same time whose claims have higher ids.
        while self._imported and (
            (claim := self._imported[-1]).recorded_at < verdict.at
            or (claim.recorded_at == verdict.at and claim.id < (verdict.claim_id or claim.id + 1))
        ):
            self._add_claim(self._imported.pop())
        if written_claim := self._written.pop(verdict.claim_id, None):
            self._add_claim(written_claim)
        if verdict.cause in ("expiry", "plan"):
            for state in self._by_source.values():
                state.standing = None

    def select_standing(self, quotations: Collection[Quotation]) -> list[StoredClaim]:
        """Return the claims that stood at the current verdict, which contains `quotations`."""
        candidates = {claim.id: claim for claim in self._rulings[-1:]} | {
            claim.id: claim for claim in self._rulings if claim.batch
        }
        quoted = {claim.id: claim for claim in map(self._by_quotation.get, quotations) if claim}
        replayed_sources, standing = {claim.source_id for claim in quoted.values()}, []
        for source_id, state in self._by_source.items():
            if state.standing is None:
                state.standing = select_standing_claims(state.claims, self._schema, self._time)
            if source_id in replayed_sources:
                candidates |= {claim.id: claim for claim in state.standing}
            else:
                standing += state.standing
        return standing + select_standing_claims((candidates | quoted).values(), self._schema, self._time)

    def list_sequence(self, standing: Sequence[StoredClaim]) -> list[StoredClaim]:
        """Return the claims so far in arrival order, for an order-dependent policy."""
        earlier = (claim for state in self._by_source.values() for claim in state.claims)
        by_id = {claim.id: claim for claim in (*earlier, *standing) if claim.kind != RULING}
        return [by_id[id] for id in sorted(by_id)]

    def _add_claim(self, row: Row) -> None:
        claim = StoredClaim(*(getattr(row, name) for name in _STATED_FIELDS))
        if row.role not in (STANDING, PAST) or row.made_under != self._made_under:
            self._by_quotation |= dict.fromkeys(list_claim_quotations(row, self._schema.comparator), claim)
            return
        if claim.kind == RULING:
            self._rulings.append(claim)
            return
        state = self._by_source[claim.source_id]
        state.claims.append(claim)
        is_latest = state.last_observed_at is None or claim.observed_at >= state.last_observed_at
        if is_latest:
            state.last_observed_at = claim.observed_at
        # Extending the standing claims keeps the replay linear in the length of the history.
        if (
            state.standing
            and is_latest
            and claim.batch is None
            and can_extend_standing_claims(state.standing, claim, self._schema, self._time)
        ):
            state.standing = select_standing_claims([*state.standing, claim], self._schema, self._time)
        else:
            state.standing = None
