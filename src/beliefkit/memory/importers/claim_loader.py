"""Bulk-insert claims into hidden facts, without evaluating each claim."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import func, select

from beliefkit.common.arrays import sort_unique
from beliefkit.common.errors import quote_names
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.enums import CLAIM, RULING, STANDING
from beliefkit.memory.core.timestamps import to_micros
from beliefkit.memory.core.validation import NewClaim
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.tables import claims, facts
from beliefkit.memory.importers.claim_batch import ClaimBatch, encode_claims
from beliefkit.memory.importers.publication import publish_facts
from beliefkit.memory.importers.supersession import ImportState
from beliefkit.memory.jobs.claim_columns import StandingClaims, classify_new_claims, join_standing_claims
from beliefkit.memory.repository.cascades import enable_premises
from beliefkit.memory.repository.claims import CLAIM_COLUMNS
from beliefkit.memory.repository.idempotency import (
    OriginalRequest,
    RequestKey,
    find_requests,
    get_request_key,
)
from beliefkit.memory.repository.namespace import FactName, NamespaceSession
from beliefkit.memory.repository.staging import ensure_staged_source
from beliefkit.memory.repository.step_queue import enqueue_steps
from beliefkit.memory.repository.verdicts import VerdictRow, insert_verdicts
from beliefkit.tables.columns import CodeArray, EncodedColumn

_DISJOINT_STEP_SIZE_FACTOR = 5
"""Facts that are evaluated while hidden are cheap to publish."""
_SELECT_MAX_CLAIM_ID = select(func.max(claims.c.id))


def get_last_claim_id(namespace: NamespaceSession) -> int:
    return namespace.tx.fetch_scalar(_SELECT_MAX_CLAIM_ID) or 0


class ClaimLoader:
    """Creates a hidden fact for each fact that the claims name, and queues a step to publish it."""

    def __init__(
        self, namespace: NamespaceSession, state: ImportState, *, is_replacement: bool, is_disjoint: bool
    ) -> None:
        self._namespace, self._state, self._is_replacement = namespace, state, is_replacement
        self._is_disjoint = is_disjoint
        self.source_ids: dict[str, int] = {}
        self.ruling_ids: list[int] = []
        self.hidden_fact_ids = array("q")
        self.unresolved_fact_ids = array("q")
        """The hidden facts on which a claim may not stand. On the others, each source has one plain claim."""
        self.added_count = self.duplicate_count = 0
        self._plain_claims: list[StandingClaims] = []
        self._last_fact: tuple[FactName, int] | None = None
        self._requests: set[RequestKey] = set()
        self._reused_requests: dict[str, None] = {}

    def add_source(self, name: str) -> None:
        self.source_ids[name] = ensure_staged_source(self._namespace, name)

    def load_chunk(self, chunk: ClaimBatch) -> Sequence[FactName]:
        """Insert `chunk` and return the names of the new facts.

        A fact's claims must be in one chunk, or be contiguous across chunks.
        """
        if any(chunk["request_id"].cells):
            if not (new_claims := self._drop_repeated_requests(chunk.list_claims())):
                return ()
            chunk = encode_claims(new_claims)
        codes, names = chunk.encode_facts()
        continued_ids = [self._last_fact[1]] if self._last_fact and self._last_fact[0] == names[0] else []
        new_names = names[len(continued_ids) :]
        fact_ids = [*continued_ids, *self._add_facts(new_names)]
        self._last_fact = names[-1], fact_ids[-1]
        self.unresolved_fact_ids.extend(continued_ids)
        self._add_claims(chunk, EncodedColumn(codes, fact_ids))
        return new_names

    def pop_standing_claims(self) -> StandingClaims | None:
        """Return the claims of the hidden facts that are not in `unresolved_fact_ids`, which all stand."""
        if not self._plain_claims:
            return None
        joined, self._plain_claims = join_standing_claims(self._plain_claims), []
        unresolved_ids = np.array(self.unresolved_fact_ids)
        return joined.select_rows(~np.isin(joined.fact_id, unresolved_ids)) if len(unresolved_ids) else joined

    def iter_warnings(self) -> Iterator[str]:
        if self._reused_requests:
            yield (
                "Some rows were not recorded, since their sources first used their request ids for other "
                f"claims: {quote_names(list(self._reused_requests))}."
            )

    def _drop_repeated_requests(self, chunk: list[NewClaim]) -> list[NewClaim]:
        requests = list(map(get_request_key, chunk))
        known_requests = find_requests(self._namespace, filter(None, requests), include_staged=True)
        new_claims = []
        for claim, request in zip(chunk, requests, strict=True):
            if not request:
                new_claims.append(claim)
                continue
            if request not in known_requests:
                new_claims.append(claim)
                known_requests[request] = OriginalRequest(claim)
            elif not known_requests[request].is_repeated_by(claim):
                self._reused_requests[request[1]] = None
            elif self._is_replacement and request not in self._requests:
                # The stored claim may have been withdrawn, and a replacement must be self-contained.
                new_claims.append(claim._replace(request_id=None))
            if self._is_replacement:
                self._requests.add(request)
        self.duplicate_count += len(chunk) - len(new_claims)
        return new_claims

    def _add_facts(self, names: Sequence[FactName]) -> Sequence[int]:
        entities, keys = [entity for entity, _ in names], [key for _, key in names]
        fact_ids = self._namespace.tx.insert_columns(
            facts, {"entity": entities, "key": keys}, {"namespace_id": -self._namespace.id}
        )
        self.hidden_fact_ids.extend(fact_ids)
        named_facts = zip(entities, keys, fact_ids, strict=True)
        size_factor = _DISJOINT_STEP_SIZE_FACTOR if self._is_disjoint else 1
        enqueue_steps(self._namespace, publish_facts, named_facts, size_factor=size_factor)
        return fact_ids

    def _add_claims(self, chunk: ClaimBatch, fact_ids: EncodedColumn) -> None:
        tx, state = self._namespace.tx, self._state
        chunk = chunk.with_columns(
            fact_id=fact_ids,
            source_id=chunk["source"].map_cells(self.source_ids.__getitem__),
            # Claim ids increase by one per row, so a later import cannot reuse these batch numbers.
            batch=chunk["batch"].map_cells(lambda number: number and state.last_old_claim + number),
            **{
                field: chunk[field].map_cells(lambda time: state.now if time is None else time)
                for field in ("observed_at", "recorded_at")
            },
        )
        constants, varying_columns = {"edition": state.number}, {}
        for name in (*CLAIM_COLUMNS, "batch"):
            cells = chunk[name].cells
            if name == "fact_id" or cells.count(cells[0]) < len(cells):
                varying_columns[name] = chunk[name].list_row_cells()
            elif cells[0] is not None:
                constants[name] = cells[0]
        if any(chunk["premises"].cells):
            enable_premises(self._namespace)
        claim_ids = tx.insert_columns(claims, varying_columns, constants)
        self.added_count += len(chunk)
        if self._is_disjoint:
            self._plain_claims.append(_build_standing_claims(chunk, claim_ids))
        state.has_ends |= any(time is not None for time in chunk["valid_until"].cells) or any(
            time is not None and time > state.now for time in chunk["valid_from"].cells
        )
        self.unresolved_fact_ids.extend(_find_unresolved_facts(chunk).tolist())
        is_ruling = chunk["kind"].test_cells(lambda kind: kind == RULING)
        self.ruling_ids += map(claim_ids.__getitem__, np.flatnonzero(is_ruling).tolist())
        if state.restoring:
            arguments = chunk.list_claims(), fact_ids.list_row_cells(), claim_ids
            insert_verdicts(tx, chain.from_iterable(map(_build_verdict_rows, *arguments)))


def _find_unresolved_facts(chunk: ClaimBatch) -> CodeArray:
    """Return the ids of the facts with a special or retracted claim, a possible plan or a repeated source."""
    fact_codes, fact_ids = chunk["fact_id"]
    source_codes, source_ids = chunk["source_id"].merge_cells()
    pairs = np.sort(fact_codes.astype(np.int64) * len(source_ids) + source_codes)
    is_special = chunk["kind"].test_cells(lambda kind: kind != CLAIM)
    is_special |= chunk["role"].test_cells(lambda role: role != STANDING)
    is_special |= chunk["valid_from"].test_cells(lambda time: time is not None)
    codes = sort_unique(
        np.append(fact_codes[is_special], pairs[1:][pairs[1:] == pairs[:-1]] // len(source_ids))
    )
    return np.array(fact_ids, np.int64)[codes]


def _build_standing_claims(chunk: ClaimBatch, claim_ids: Sequence[int]) -> StandingClaims:
    def decode_column(name: str, dtype: type) -> Any:
        return np.array(chunk[name].cells, dtype)[chunk[name].codes]

    return StandingClaims(
        decode_column("fact_id", np.int64),
        np.array(claim_ids, np.int64),
        decode_column("source_id", np.int64),
        decode_column("value", np.object_),
        decode_column("confidence", np.float64),
        decode_column("observed_at", np.int64),
        np.zeros(len(chunk), np.int8),
        classify_new_claims(lambda name: chunk[name].test_cells(lambda cell: cell not in (None, ""))),
    )


def _build_verdict_rows(claim: NewClaim, fact_id: int, claim_id: int) -> Iterator[VerdictRow]:
    for verdict in claim.verdicts:
        names = verdict.entity, verdict.key
        yield VerdictRow(
            fact_id,
            claim_id,
            to_micros(parse_time(verdict.at)),
            verdict.cause,
            verdict.action,
            verdict.reason,
            encode_json(verdict.belief) if verdict.belief else None,
            encode_json(verdict.weights),
            None if names == (claim.entity, claim.key) else encode_json(names),
        )
