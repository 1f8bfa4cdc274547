"""Idempotency: find the first use of a request id, and check whether a claim is a retry of it.

Request ids are scoped to their source, so one source cannot block another by using its ids first.
"""

from collections.abc import Collection, Iterable, Sequence
from hashlib import sha256
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import bindparam, select, update

from beliefkit.api.results import Verdict
from beliefkit.common.errors import InvalidInput, RequestIdConflict, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.names import REQUEST_PART_SEPARATOR, fold_case
from beliefkit.memory.core.premises import parse_premises
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY
from beliefkit.memory.core.validation import NewClaim
from beliefkit.memory.db.queries import MAX_CHARACTER, InJsonArray, Row, build_range_filter, encode_json_array
from beliefkit.memory.db.tables import claims, facts, requests, sources
from beliefkit.memory.repository.namespace import MISSING_NAMESPACE_ID, NamespaceSession

_MICROSECONDS_PER_MINUTE = 60_000_000
_CONTENT_FIELDS = ("kind", "value", "confidence", "agent", "summary", "metadata", "valid_until")
_get_content = attrgetter("entity", "key", *_CONTENT_FIELDS)
_NAMESPACE_ID = bindparam("namespace", type_=requests.c.namespace_id.type)
_SELECT_SOURCE_IDS = select(sources.c.id).where(
    sources.c.namespace_id.in_([_NAMESPACE_ID, bindparam("hidden")])
)
# Adding 0 makes the planner use the request id index instead of scanning the namespace.
_IS_VISIBLE = (facts.c.namespace_id + 0).in_([_NAMESPACE_ID, bindparam("hidden")])
_FROM_SOURCE = (
    claims.c.source_id == _SELECT_SOURCE_IDS.where(sources.c.folded == bindparam("folded")).scalar_subquery()
)
_SELECT_REQUEST_CLAIMS = (
    select(claims.c.id, claims.c.fact_id, facts.c.entity, facts.c.key)
    .add_columns(*claims.c[(*_CONTENT_FIELDS, "observed_at", "valid_from", "recorded_at", "request_id")])
    .add_columns(claims.c.premises)
    .join(facts, facts.c.id == claims.c.fact_id)
    .where(_FROM_SOURCE, InJsonArray(claims.c.request_id, "requests"), _IS_VISIBLE)
)
_IN_RANGE = build_range_filter(claims.c.request_id, bindparam("first"), bindparam("last"))
_SELECT_REQUEST_PARTS = (
    select(claims.c.fact_id, claims.c.id.label("claim_id"), claims.c.request_id)
    .join(facts, facts.c.id == claims.c.fact_id)
    .where(_FROM_SOURCE, _IN_RANGE, _IS_VISIBLE)
)
_SELECT_CLAIMS_IN_RANGE = (
    select(claims.c.fact_id, claims.c.id.label("claim_id"), claims.c.request_id, sources.c.folded)
    .join_from(sources, claims, claims.c.source_id == sources.c.id)
    .where(sources.c.namespace_id == _NAMESPACE_ID, _IN_RANGE)
)
_REQUEST_FILTER = requests.c.namespace_id == _NAMESPACE_ID, requests.c.digest == bindparam("digest")
_SOURCE_FILTER = requests.c.source == bindparam("source")
_SELECT_MESSAGE_DIGEST = select(requests.c.said).where(*_REQUEST_FILTER, _SOURCE_FILTER)
_SELECT_REQUEST_SOURCES = select(requests.c.source).where(*_REQUEST_FILTER)
_SELECT_ERASED_DIGESTS = select(requests.c.digest).where(
    requests.c.namespace_id == MISSING_NAMESPACE_ID, InJsonArray(requests.c.digest, "digests")
)
_SELECT_FACT_REQUEST_KEYS, _SELECT_CLAIM_REQUEST_KEYS = (
    select(sources.c.folded, claims.c.request_id)
    .join_from(claims, sources, sources.c.id == claims.c.source_id)
    .where(InJsonArray(column, "ids"), claims.c.request_id.is_not(None))
    for column in claims.c["fact_id", "id"]
)
_REQUEST_COLUMNS = ("namespace_id", "digest", "source", "said")
_CLEAR_MESSAGE_DIGESTS = (
    update(requests).where(requests.c.namespace_id == _NAMESPACE_ID, requests.c.said != "").values(said="")
)

RequestKey = tuple[str, str]
"""A case-folded source name and one of its request ids."""


class OriginalRequest(NamedTuple):
    """The claim that first used a request id. `claim_id` and `fact_id` are 0 until it is stored."""

    claim: NewClaim
    claim_id: int = 0
    fact_id: int = 0

    def is_repeated_by(self, retry: NewClaim) -> bool:
        original = self.claim
        return (
            _get_content(original) == _get_content(retry)
            and _has_same_premises(original, retry)
            and self._is_same_time(original.valid_from, retry.valid_from)
            and (retry.observed_at is None or self._is_same_time(original.observed_at, retry.observed_at))
        )

    def _is_same_time(self, original: int | None, retry: int | None) -> bool:
        if original is None or retry is None or self.claim.recorded_at is None:
            return original == retry
        # A future time was clamped to the arrival time, which a retry cannot reproduce.
        recorded_at = self.claim.recorded_at
        was_clamped = (
            recorded_at - _MICROSECONDS_PER_MINUTE < original <= recorded_at + _MICROSECONDS_PER_MINUTE
        )
        return original == retry or (was_clamped and original < retry <= recorded_at + MICROSECONDS_PER_DAY)


def _has_same_premises(original: NewClaim, retry: NewClaim) -> bool:
    """Compare the names of the premises. One that was erased matches any name."""
    first, second = ([p.fact_name for p in parse_premises(claim.premises)] for claim in (original, retry))
    first_names, second_names = set(first) - {None}, set(second) - {None}
    return len(first) == len(second) and (first_names <= second_names or second_names <= first_names)


def get_request_key(claim: NewClaim) -> RequestKey | None:
    return None if claim.request_id is None else (fold_case(claim.source), claim.request_id)


def find_requests(
    namespace: NamespaceSession, request_keys: Iterable[RequestKey], *, include_staged: bool = False
) -> dict[RequestKey, OriginalRequest]:
    """Return the first use of each request key. `include_staged` also searches the running import."""
    scope = {"namespace": namespace.id, "hidden": -namespace.id if include_staged else namespace.id}
    ids_by_source: dict[str, list[str]] = {}
    for folded, request_id in request_keys:
        ids_by_source.setdefault(folded, []).append(request_id)
    originals = {}
    for folded, ids in ids_by_source.items():
        for row in namespace.tx.fetch_rows(
            _SELECT_REQUEST_CLAIMS, **scope, folded=folded, requests=encode_json_array(ids)
        ):
            fields = row._asdict()
            row_ids = fields.pop("id"), fields.pop("fact_id")
            originals[folded, row.request_id] = OriginalRequest(NewClaim(**fields, source=folded), *row_ids)
    return originals


def build_refused_verdict(original: Verdict, claim: NewClaim) -> Verdict:
    """Build the response to a claim that reuses the request id of another, whose verdict is `original`."""
    warning = _format_reuse_message(claim.source, claim.request_id, "claim")
    reason = f"{warning} The verdict on that other claim was: {original.reason}"
    return original.model_copy(update={"reason": reason, "warning": warning, "refused": True})


def find_request_parts(namespace: NamespaceSession, source: str, request_id: str) -> list[Row]:
    """Return the `fact_id`, `claim_id` and `request_id` of each claim of a multi-claim request."""
    prefix = request_id + REQUEST_PART_SEPARATOR
    parts = namespace.tx.fetch_rows(
        _SELECT_REQUEST_PARTS,
        namespace=namespace.id,
        hidden=namespace.id,
        folded=fold_case(source),
        first=prefix,
        last=prefix + MAX_CHARACTER,
    )
    return sorted(parts, key=attrgetter("claim_id"))


def find_request_claims(namespace: NamespaceSession, source: str | None, request_id: str) -> list[Row]:
    """Return the `fact_id` and `claim_id` of every claim sent with `request_id`.

    If `source` is None and several sources used the id, raise `InvalidInput`.
    """
    prefix, tx = request_id + REQUEST_PART_SEPARATOR, namespace.tx
    rows = [
        row
        for first, last in ((request_id, request_id), (prefix, prefix + MAX_CHARACTER))
        for row in tx.fetch_rows(_SELECT_CLAIMS_IN_RANGE, namespace=namespace.id, first=first, last=last)
        if source is None or row.folded == fold_case(source)
    ]
    if source is None:
        senders = {_hash_text(row.folded) for row in rows}
        senders.update(
            tx.fetch_column(_SELECT_REQUEST_SOURCES, namespace=namespace.id, digest=_hash_text(request_id))
        )
        if len(senders) > 1:
            raise InvalidInput(
                Message(
                    f"{len(senders):,} sources have used the request id {quote_value(request_id)}, so "
                    "nothing was erased. Specify the source with ",
                    Parameter("source"),
                    ".",
                )
            )
    return rows


def is_request_processed(
    namespace: NamespaceSession, source: str, request_id: str, messages: Sequence[str]
) -> bool:
    """Return whether the request was processed. Raise `RequestIdConflict` if its `messages` differed."""
    stored_digest = namespace.tx.fetch_scalar(
        _SELECT_MESSAGE_DIGEST,
        namespace=namespace.id,
        digest=_hash_text(request_id),
        source=_hash_text(fold_case(source)),
    )
    if stored_digest and stored_digest != _hash_text(encode_json_array(messages)):
        raise RequestIdConflict(_format_reuse_message(source, request_id, "message"))
    return stored_digest is not None


def mark_request_processed(
    namespace: NamespaceSession, source: str, request_id: str, messages: Sequence[str]
) -> None:
    """Record the request, so that a retry is a no-op even if it left no claim or `forget` erased it."""
    row = namespace.id, *map(_hash_text, (request_id, fold_case(source), encode_json_array(messages)))
    namespace.tx.insert_many(requests, _REQUEST_COLUMNS, [row])


def mark_requests_erased(
    namespace: NamespaceSession, *, fact_ids: Collection[int] = (), claim_ids: Collection[int] = ()
) -> None:
    """Store a hash of the request key of each claim that is about to be erased, so that a retry fails.

    The hashes belong to no namespace id, so they outlive a dropped namespace.
    """
    request_keys = {
        (row.folded, row.request_id)
        for statement, ids in ((_SELECT_FACT_REQUEST_KEYS, fact_ids), (_SELECT_CLAIM_REQUEST_KEYS, claim_ids))
        if ids
        for row in namespace.tx.fetch_rows(statement, ids=encode_json_array(ids))
    }
    if new_keys := request_keys - find_erased_requests(namespace, request_keys):
        digests = sorted(_hash_request_key(namespace, key) for key in new_keys)
        rows = [(MISSING_NAMESPACE_ID, digest, "", "") for digest in digests]
        namespace.tx.insert_many(requests, _REQUEST_COLUMNS, rows)


def find_erased_requests(namespace: NamespaceSession, request_keys: Iterable[RequestKey]) -> set[RequestKey]:
    """Return those of `request_keys` whose claims were erased."""
    if not (keys_by_digest := {_hash_request_key(namespace, key): key for key in request_keys}):
        return set()
    digests = namespace.tx.fetch_column(_SELECT_ERASED_DIGESTS, digests=encode_json_array(keys_by_digest))
    return {keys_by_digest[digest] for digest in digests}


def reject_erased_request(namespace: NamespaceSession, request_key: RequestKey) -> None:
    """Raise `RequestIdConflict` if the claim that used `request_key` was erased."""
    if find_erased_requests(namespace, [request_key]):
        raise RequestIdConflict(
            f"Nothing was recorded: the request id {quote_value(request_key[1])} belongs to a claim that was "
            "recorded and then erased. To record a new claim, use a new request id."
        )


def clear_message_digests(namespace: NamespaceSession) -> None:
    """Clear the message digests after an erasure, since a short message can be guessed from its hash."""
    namespace.tx.execute(_CLEAR_MESSAGE_DIGESTS, namespace=namespace.id)


def _format_reuse_message(source: str, request_id: str | None, noun: str) -> str:
    return (
        f"Nothing was recorded: {quote_value(source)} first used the request id {quote_value(request_id)} "
        f"for another {noun}. Send this one with an id of its own."
    )


def _hash_request_key(namespace: NamespaceSession, request_key: RequestKey) -> str:
    return _hash_text("\0".join((namespace.name, *request_key)))


def _hash_text(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]
