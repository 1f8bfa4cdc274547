"""A LangGraph `BaseStore` backed by a `FactStore`."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, groupby, islice
from typing import Any, TypeVar

from beliefkit.api.fact_store import FactStore
from beliefkit.api.results import Belief, Verdict
from beliefkit.client.async_client import AsyncFactStore, get_blocking_store
from beliefkit.common import limits
from beliefkit.common.errors import BeliefkitError, InvalidInput, NotFound, quote_value, require_extra
from beliefkit.common.messages import Message, Parameter
from beliefkit.integrations.item_filters import compile_filter
from beliefkit.integrations.items import (
    StoredItem,
    decode_namespace,
    encode_fact_name,
    encode_namespace,
    format_datetimes,
)
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.timestamps import get_system_time

with require_extra("langgraph", "A store for LangGraph"):
    from langgraph.store import base

__all__ = ["BeliefStore", "ItemConflict"]

_T = TypeVar("_T")
_TTL_RENEWAL_MARGIN = 0.01
"""A read extends an item's ttl by this extra fraction, so that immediately following reads need no write."""


class ItemConflict(BeliefkitError):
    """A `put` or `delete` was recorded, but another source or a ruling determines what `get` returns."""


class BeliefStore(base.BaseStore):
    """LangGraph's long-term store, with each item stored as a fact and each `put` as a claim.

    `delete` retracts the claim, so the item's history remains. Graphs that share a source overwrite each
    other's items. With different sources their values are weighed. A `put` that loses, or a `delete`
    that leaves another source's item, raises `ItemConflict`.

    Args:
        memory: The store, as returned by `connect` or `connect_async`, or a `Store`.
        source: The source of every claim that this object writes.
        ttl: LangGraph's expiry settings, such as `default_ttl` in minutes. By default items do not expire.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: FactStore | AsyncFactStore,
        *,
        source: str = "langgraph",
        ttl: base.TTLConfig | None = None,
    ) -> None:
        self._memory, self._source, self.ttl_config = get_blocking_store(memory), source, ttl

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """Run `ops`. As in LangGraph's own stores, reads do not see the puts of the same batch.

        Args:
            ops: The get, search, put and list-namespaces operations.

        Returns:
            One result for each operation, in order.

        Raises:
            InvalidInput: If an item, `ttl`, `filter`, `limit` or `offset` is invalid.
            ItemConflict: If a put or delete did not take effect. All operations have still been recorded.
        """
        ops = list(ops)
        for op in ops:
            base.validate_op_namespace(op)
        puts = {encode_fact_name(op.namespace, op.key): op for op in ops if isinstance(op, base.PutOp)}
        facts = [*puts, *(encode_fact_name(op.namespace, op.key) for op in ops if isinstance(op, base.GetOp))]
        beliefs = (belief for batch in _split_batches(facts) for belief in self._memory.read_many(batch))
        stored_items = {
            fact: StoredItem.from_belief(belief)
            for fact, belief in zip(facts, beliefs, strict=True)
            if belief
        }
        results: list[base.Result] = []
        items_to_renew: dict[tuple[str, str], StoredItem] = {}
        for op in ops:
            items: Sequence[StoredItem] = ()
            match op:
                case base.GetOp():
                    items = (
                        [item] if (item := stored_items.get(encode_fact_name(op.namespace, op.key))) else []
                    )
                    results.append(base.Item(**item.to_item_arguments()) if item else None)
                case base.SearchOp():
                    items = self._search_items(op)
                    results.append(
                        [base.SearchItem(**item.to_item_arguments(), score=item.score) for item in items]
                    )
                case base.ListNamespacesOp():
                    results.append(self._list_namespaces(op))
                case base.PutOp():
                    results.append(None)
            items_to_renew |= {item.fact: item for item in items if getattr(op, "refresh_ttl", False)}
        conflicts = self._apply_puts(puts, stored_items)
        self._renew_items([item for fact, item in items_to_renew.items() if fact not in puts])
        if conflicts:
            op = puts[conflicts[0]]
            others = (
                f" The same holds for {len(conflicts) - 1:,} more in this batch." if conflicts[1:] else ""
            )
            raise ItemConflict(
                f"The {'delete' if op.value is None else 'put'} of {quote_value(op.key)} in "
                f"{quote_value(op.namespace)} by source {quote_value(self._source)} did not take effect, "
                f"because other evidence outweighs it.{others} To let graphs overwrite each other's items, "
                "give them the same source."
            )
        return results

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """Run `batch` on a worker thread."""
        return await asyncio.to_thread(self.batch, list(ops))

    def _search_items(self, op: base.SearchOp) -> list[StoredItem]:
        """Return the items that match the query, best first, then the others by namespace and age."""
        prefix, matches_filter = encode_namespace(op.namespace_prefix), compile_filter(op.filter or {})
        end, matched_facts = _get_end_index(op), set[tuple[str, str]]()

        def iter_matching_items() -> Iterator[StoredItem]:
            search = partial(self._memory.search, (op.query or "")[-limits.QUERY_LENGTH :], prefix=prefix)
            for hit in _iter_pages(search, end, limits.SEARCH_RESULTS) if op.query else ():
                if hit.value and (item := StoredItem.from_belief(hit, hit.score)).fact not in matched_facts:
                    matched_facts.add(item.fact)
                    yield item

        def iter_other_items() -> Iterator[StoredItem]:
            beliefs: Iterator[Belief] = _iter_pages(
                partial(self._memory.beliefs, prefix=prefix), end + 1, limits.BATCH
            )
            for _, entity_beliefs in groupby(beliefs, key=lambda belief: belief.entity):
                unmatched_items = (
                    item
                    for item in map(StoredItem.from_belief, entity_beliefs)
                    if item.fact not in matched_facts
                )
                yield from sorted(unmatched_items, key=lambda item: (item.created_at, item.batch_index))

        return list(
            islice(
                (
                    item
                    for item in chain(iter_matching_items(), iter_other_items())
                    if matches_filter(item.value)
                ),
                op.offset,
                end,
            )
        )

    def _list_namespaces(self, op: base.ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        prefix = next((condition.path for condition in conditions if condition.match_type == "prefix"), ())
        literal_prefix = prefix[: prefix.index("*")] if "*" in prefix else prefix
        namespaces = map(decode_namespace, self._memory.entities(prefix=encode_namespace(literal_prefix)))
        matching_namespaces = {
            labels[: op.max_depth]
            for labels in namespaces
            if all(_matches_condition(labels, condition) for condition in conditions)
        }
        return sorted(matching_namespaces)[op.offset : _get_end_index(op)]

    def _apply_puts(
        self, puts: dict[tuple[str, str], base.PutOp], stored_items: dict[tuple[str, str], StoredItem]
    ) -> list[tuple[str, str]]:
        """Apply `puts`, and return the facts for which `get` would not return what was put."""
        now, claims, new_items = get_system_time(), [], {}
        for index, (fact, op) in enumerate(puts.items()):
            if op.value is not None:
                old_item, value = stored_items.get(fact), format_datetimes(dict(op.value))
                creation_order = (old_item.created_at, old_item.batch_index) if old_item else (now, index)
                new_item = StoredItem(
                    fact, value, _select_indexed_fields(value, op.index), *creation_order, now, op.ttl
                )
                expiry = _compute_expiry(now, op.ttl)
                new_items[fact] = new_item._replace(expires_at=expiry)
                if (
                    old_item
                    and expiry
                    and old_item.indexed_value != new_item.indexed_value
                    and not (old_item.expires_at and old_item.expires_at <= expiry)
                ):
                    # End the old item, which would otherwise be uncovered when the new one expires.
                    claims.append(old_item.to_claim(self._source, now) | {"observed_at": None})
                claims.append(new_item.to_claim(self._source, expiry))
        verdicts = [verdict for batch in _split_batches(claims) for verdict in self._memory.write_many(batch)]
        last_verdicts = {(c["entity"], c["key"]): v for c, v in zip(claims, verdicts, strict=True)}
        conflicts = [fact for fact, item in new_items.items() if not _is_applied(item, last_verdicts[fact])]
        return conflicts + self._retract_facts(fact for fact, op in puts.items() if op.value is None)

    def _renew_items(self, items: Sequence[StoredItem]) -> None:
        """Extend the items' expiry. Reusing `observed_at` stops a renewal from undoing a concurrent put."""
        now = get_system_time()
        claims = [
            item.to_claim(self._source, _compute_expiry(now, item.ttl * (1 + _TTL_RENEWAL_MARGIN)))
            for item in items
            if item.ttl and item.expires_at and item.expires_at < now + timedelta(minutes=item.ttl)
        ]
        verdicts = (verdict for batch in _split_batches(claims) for verdict in self._memory.write_many(batch))
        # A renewal that created its fact raced with a delete, so retract it.
        self._retract_facts(
            [(verdict.entity, verdict.key) for verdict in verdicts if verdict.action == "created"]
        )

    def _retract_facts(self, facts: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """Retract this source's claims, and return the facts that other sources' items remain on."""
        remaining_facts = []
        for fact in facts:
            try:
                belief = self._memory.retract(*fact, self._source).belief
            except NotFound:
                belief = self._memory.read(*fact)
                # An item of the same source is from a concurrent put, which follows this delete.
                if (
                    belief
                    and belief.decided_by != "person"
                    and fold_case(belief.source) == fold_case(self._source)
                ):
                    continue
            if belief:
                remaining_facts.append(fact)
        return remaining_facts


def _is_applied(item: StoredItem, verdict: Verdict) -> bool:
    """Return whether `get` returns `item` after `verdict`, or would have if it had not expired already."""
    if item.expires_at and item.expires_at <= verdict.at:
        return True
    return verdict.belief is not None and item.has_value(StoredItem.from_belief(verdict.belief).value)


def _select_indexed_fields(value: dict[str, Any], index: Sequence[str] | bool | None) -> dict[str, Any]:
    if index is None:
        return value
    paths = () if isinstance(index, bool) else index
    return {path: texts for path in paths if (texts := base.get_text_at_path(value, path))}


def _compute_expiry(now: datetime, minutes: float | None) -> datetime | None:
    if minutes is None:
        return None
    with suppress(OverflowError):
        if minutes > 0:
            return now + timedelta(minutes=minutes)
    raise InvalidInput(
        Message(Parameter("ttl", minutes), " is out of range. Pass minutes > 0, or None for no expiry.")
    )


def _matches_condition(labels: tuple[str, ...], condition: base.MatchCondition) -> bool:
    path = condition.path
    compared_labels = (
        labels[: len(path)] if condition.match_type == "prefix" else labels[len(labels) - len(path) :]
    )
    return len(labels) >= len(path) and all(
        pattern in ("*", label) for pattern, label in zip(path, compared_labels, strict=True)
    )


def _get_end_index(op: base.SearchOp | base.ListNamespacesOp) -> int:
    if op.limit < 0 or op.offset < 0:
        raise InvalidInput(
            Message(
                Parameter("limit", op.limit), " and ", Parameter("offset", op.offset), " must both be >= 0."
            )
        )
    return op.offset + op.limit


def _iter_pages(
    fetch_page: Callable[..., Sequence[_T]], first_page_size: int, max_page_size: int
) -> Iterator[_T]:
    """Yield every result. Later pages are large, since a filter may drop any of them.

    They double up to `max_page_size`, because a page also costs time in proportion to its offset.
    """
    offset, page_size = 0, min(max(first_page_size, 1), limits.SEARCH_RESULTS)
    while True:
        yield from (page := fetch_page(limit=page_size, offset=offset))
        if len(page) < page_size:
            return
        offset += page_size
        page_size = min(max(offset, limits.SEARCH_RESULTS), max_page_size)


def _split_batches(items: Sequence[_T]) -> Iterator[Sequence[_T]]:
    return (items[start : start + limits.BATCH] for start in range(0, len(items), limits.BATCH))
