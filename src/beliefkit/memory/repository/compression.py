"""Delta compression of large verdicts against an earlier verdict on the same fact.

A small verdict stores `typed`, or `belief` and `weights`. A large one stores them in `packed`, compressed
with Zstandard using verdict `base_id` as the dictionary, so that an unchanged vote or value takes only a
few bytes. The `place` column is the offset from the last uncompressed verdict. The base is the verdict at
that offset with its lowest set bit cleared, so reading any of n verdicts takes at most log2(n) steps.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from beliefkit.memory.db.queries import Row, Transaction
from beliefkit.memory.db.tables import verdicts

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MIN_COMPRESSED_LENGTH, _MIN_COMPRESSED_TYPED_LENGTH = 2_000, 600
_TYPED_MARKER = b"\0"
_MAX_VERDICT_ID = 2**62


class VerdictBody(NamedTuple):
    """The columns that store a verdict's belief and weights."""

    belief: str | None
    weights: str
    typed: bytes | None = None
    base_id: int | None = None
    place: int | None = None
    packed: bytes | None = None


BODY_COLUMNS = verdicts.c[("id", *VerdictBody._fields)]
"""The columns that a statement must select for `decompress_verdicts`."""
_SELECT_BODY = select(*BODY_COLUMNS).where(verdicts.c.id == bindparam("verdict"))
_SELECT_PREVIOUS_BODY = (
    select(*BODY_COLUMNS)
    .where(verdicts.c.fact_id == bindparam("fact"), verdicts.c.id < bindparam("before"))
    # A merge moves all verdicts with the same `made_under` together, so a chain is never split.
    .where(func.coalesce(verdicts.c.made_under, "") == bindparam("under"))
    .order_by(verdicts.c.id.desc())
    .limit(1)
)


def should_compress(belief: str | None, weights: str, typed: bytes | None) -> bool:
    if typed:
        return len(typed) >= _MIN_COMPRESSED_TYPED_LENGTH
    return len(weights) + len(belief or "") >= _MIN_COMPRESSED_LENGTH


def compress_verdict(
    tx: Transaction,
    fact_id: int,
    made_under: str | None,
    body: VerdictBody,
    verdict_id: int = _MAX_VERDICT_ID,
) -> VerdictBody:
    """Return the stored form of `body`, for the fact's next verdict or for `verdict_id`."""
    base: Row = should_compress(*body[:3]) and tx.fetch_first(
        _SELECT_PREVIOUS_BODY, fact=fact_id, before=verdict_id, under=made_under or ""
    )
    if not base:
        return body
    offset = (base.place or 0) + 1
    while (base.place or 0) > offset & (offset - 1):
        (base,) = tx.fetch_rows(_SELECT_BODY, verdict=base.base_id)
    base_text, text = _ChainReader(tx, [base]).read_text(base.id), _encode_body(body)
    # The window and the hash table must cover the whole base text.
    window_bits = max(17, (len(base_text) + len(text)).bit_length())
    options: dict[int, int] = {
        zstd.CompressionParameter.window_log: window_bits,
        zstd.CompressionParameter.hash_log: window_bits - 2,
    }
    return VerdictBody(
        None,
        "",
        None,
        base.id,
        offset,
        zstd.compress(text, options=options, zstd_dict=_build_dictionary(base_text)),
    )


def decompress_verdicts(tx: Transaction, rows: Sequence[Row]) -> Iterator[Row]:
    """Yield `rows` with `typed`, or with `belief` and `weights` as text."""
    reader = _ChainReader(tx, rows)
    for row in rows:
        if row.packed is None:
            yield row
        elif (text := reader.read_text(row.id)).startswith(_TYPED_MARKER):
            yield row._replace(typed=text[1:])
        else:
            belief, _, weights = text.decode().partition("\n")
            yield row._replace(belief=belief or None, weights=weights)


class _ChainReader:
    """Caches the last verdict's chain of base texts, which the next verdict usually shares."""

    def __init__(self, tx: Transaction, rows: Sequence[Row]) -> None:
        self._tx, self._rows = tx, {row.id: row for row in rows}
        self._chain: dict[int, bytes] = {}

    def read_text(self, verdict_id: int) -> bytes:
        if verdict_id in self._chain:
            self._chain = {id: text for id, text in self._chain.items() if id <= verdict_id}
            return self._chain[verdict_id]
        row: Row = self._rows.get(verdict_id) or self._tx.fetch_first(_SELECT_BODY, verdict=verdict_id)
        if row.packed is None:
            self._chain = {verdict_id: _encode_body(row)}
        else:
            dictionary = _build_dictionary(self.read_text(row.base_id))
            self._chain[verdict_id] = zstd.decompress(row.packed, zstd_dict=dictionary)
        return self._chain[verdict_id]


def _encode_body(body: VerdictBody) -> bytes:
    """Join the belief and the weights with a newline, which the stored JSON never contains."""
    if body.typed:
        return _TYPED_MARKER + body.typed
    return f"{body.belief or ''}\n{body.weights}".encode()


def _build_dictionary(text: bytes) -> tuple[zstd.ZstdDict, int]:
    # A Zstandard dictionary must have at least eight bytes.
    return zstd.ZstdDict(text.ljust(8), is_raw=True).as_prefix
