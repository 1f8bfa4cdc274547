"""The stage of `combine` that assigns each row to an entity.

Rows that share a key form a record. Matching and checked pairs then join records into entities.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from beliefkit.common.errors import quote_names, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.names import build_similar_name_warnings
from beliefkit.memory.exporters.wide_table import make_unique_name
from beliefkit.memory.fusion import identity_own_ids as own_ids
from beliefkit.memory.fusion import identity_pairs as pairs
from beliefkit.memory.fusion.identity_keys import (
    NO_KEY,
    encode_row_keys,
    list_placeholder_keys,
    renumber_codes,
    split_rows,
)
from beliefkit.memory.fusion.identity_links import PreviousLinks, RowLabels, build_link_columns, recover_names
from beliefkit.memory.fusion.identity_repeats import split_repeated_keys
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.learning.votes import BoolArray, IntArray
from beliefkit.memory.matching.profiles import round_probabilities
from beliefkit.memory.matching.records import CheckedPairs, Linkage, Records

NO_ENTITY = NO_KEY
"""The entity index of a row that is skipped."""
_GENERATED_NAME = re.compile(r"E([0-9]{1,15})")
_MAX_DESCRIBED_MERGES, _MAX_COMPARED_NAMES = 10, 20_000
Columns = dict[str, list[Any]]


@dataclass(frozen=True)
class RowIdentity:
    """Entities are numbered from 0 in the order of the finished table."""

    tables: Sequence[LoadedTable]
    """The input tables, with all their rows, and with only the columns whose values are to be decided."""
    entities: Sequence[IntArray]
    """For each of `tables`, each row's entity index or `NO_ENTITY`. Rows of one table may share an entity."""
    names: Sequence[str]
    """By entity, a distinct name, which conflicts, links and rulings use."""
    key_columns: Mapping[str, Sequence[Any]]
    """The leading columns of the finished table by heading, with a JSON value or None for each entity."""
    own_id_columns: Sequence[str]
    """The input columns that became leading columns, since each source has its own ids in them."""
    build_links: Callable[[], Columns]
    build_pairs: Callable[[], Columns]


def identify_rows(
    tables: Sequence[LoadedTable],
    match: bool,
    messages: StageMessages,
    checked_pairs: Sequence[pairs.CheckedPair] = (),
    previous: PreviousLinks = (),
    own_id_columns: Sequence[str] | None = None,
    declared_own_ids: Sequence[str] = (),
) -> RowIdentity:
    """Join the rows that share a key, that were checked or, with `match`, that are probably the same."""
    resolver = _Resolver(tables, match, messages, declared_own_ids)
    resolver.link_records(checked_pairs)
    return resolver.build_identity(previous, own_id_columns)


class _Resolver:
    def __init__(
        self,
        tables: Sequence[LoadedTable],
        match: bool,
        messages: StageMessages,
        declared_own_ids: Sequence[str],
    ) -> None:
        self._match, self._messages, self._keyed_tables = match, messages, tables
        self._keys = keys = encode_row_keys(tables, messages)
        self._tables = [table.drop_columns(table.key_columns) for table in tables]
        self._declared_own_ids = declared_own_ids
        self._id_columns = own_ids.list_id_columns(self._tables, declared_own_ids)
        self._row_keys = np.concatenate(keys.codes)
        self._labels = RowLabels(self._tables, self._row_keys, keys.names, self._id_columns)
        self._is_key_shared = bool(keys.parts) and not self._has_own_keys()
        self._placeholder_keys = list_placeholder_keys(keys)
        is_single = np.isin(self._row_keys, self._placeholder_keys)
        joining_keys = keys._replace(codes=split_rows(np.where(is_single, NO_KEY, self._row_keys), tables))
        records = (
            split_repeated_keys(self._tables, joining_keys, messages)
            if self._is_key_shared
            else np.full(len(self._row_keys), NO_KEY)
        )
        if match or not keys.parts:
            is_single |= (records == NO_KEY) & np.concatenate(list(map(_find_rows_with_values, tables)))
        records[is_single] = records.max(initial=NO_KEY) + 1 + np.arange(np.count_nonzero(is_single))
        self._row_records, self._first_rows = renumber_codes(records)
        self._record_keys = self._row_keys[self._first_rows]
        self._clusters = np.arange(len(self._first_rows))
        self._probabilities = np.ones(len(self._first_rows))
        self._matched: tuple[Records, Linkage] | None = None
        self._warn_about_rows()

    def _has_own_keys(self) -> bool:
        """Return whether each table numbers its rows for itself, so that only matching can join them."""
        keys = self._keys
        if len(keys.parts) > 1 or not own_ids.has_numbered_keys(keys.names):
            return False
        if not own_ids.is_contradicted(self._tables, keys.codes):
            return False
        finding = f"Rows with the same {quote_value(next(iter(keys.parts)))} mostly differ in all their text"
        if self._match:
            self._messages.assumptions.append(f"{finding}, so it was taken for each source's own numbering.")
        else:
            hint = f"{finding}. If each source has its own numbering, add "
            self._messages.warnings.append(Message(hint, Parameter("match", True), "."))
        return self._match

    def _warn_about_rows(self) -> None:
        warnings = self._messages.warnings
        if not (self._keys.parts or self._match):
            hint = "No rows were joined. To join them, name their key with "
            warnings.append(Message(hint, Parameter("on"), ", or add ", Parameter("match", True), "."))
        if names := [self._keys.names[key] for key in self._placeholder_keys]:
            warnings.append(f"No rows were joined on {quote_names(names)}, which is a placeholder for a key.")
        for table, records in zip(self._tables, split_rows(self._row_records, self._tables), strict=True):
            if self._keys.parts and (skipped_count := int(np.count_nonzero(records == NO_KEY))):
                warnings.append(
                    f"{table.source}: Skipped {format_count(skipped_count, 'row')} with no entity."
                )

    def link_records(self, checked_pairs: Sequence[pairs.CheckedPair]) -> None:
        checked = CheckedPairs()
        if checked_pairs:
            checked = pairs.resolve_checked_pairs(checked_pairs, self._index_references(), self._messages)
            self._messages.assumptions.append(
                f"Applied {format_count(sum(map(len, checked)), 'checked pair')}."
            )
            self._clusters = pairs.merge_checked_pairs(checked).build_labels(len(self._clusters))
        if not self._match:
            return
        from beliefkit.memory.matching.linkage import link_records

        own_columns = [
            name
            for name in self._id_columns
            if name in self._declared_own_ids or not own_ids.is_comparable_id(name, self._tables)
        ]
        key_names = [*self._keys.names, ""] if self._is_key_shared else [""] * (len(self._keys.names) + 1)
        for key in self._placeholder_keys:
            key_names[key] = ""
        records = pairs.build_records(
            [table.drop_columns(own_columns) for table in self._tables],
            split_rows(self._row_records, self._tables),
            list(map(key_names.__getitem__, self._record_keys.tolist())),
        )._replace(key_headings=list(self._keys.parts))
        self._matched = records, (linkage := link_records(records, checked))
        self._clusters, is_merged = (
            linkage.clusters,
            linkage.clusters[linkage.a] == linkage.clusters[linkage.b],
        )
        best = np.zeros(len(self._clusters))
        for indexes in (linkage.a, linkage.b):
            np.maximum.at(best, indexes[is_merged], round_probabilities(linkage.probabilities[is_merged]))
        best[[record for pair in checked.same for record in pair]] = 1
        self._probabilities = np.where(best > 0, best, 1)
        self._describe_merges(records.names, int(np.count_nonzero(~is_merged)))

    def _describe_merges(self, names: Sequence[str], doubtful_count: int) -> None:
        merged = np.flatnonzero(self._clusters != np.arange(len(self._clusters)))
        self._messages.assumptions.append(
            f"Matching merged {format_count(len(merged), 'row')} into others, and left "
            f"{format_count(doubtful_count, 'doubtful pair')} apart. The pairs give their probabilities."
        )
        self._messages.assumptions += (
            f"The row {quote_value(name)} was taken for {quote_value(target)}."
            for record in (merged.tolist() if len(merged) <= _MAX_DESCRIBED_MERGES else ())
            if (name := names[record]) and (target := names[self._clusters[record]])
        )

    def _list_references(self) -> list[str]:
        """Return how a pair refers to each record: by its key if that identifies it, or else by its row."""
        labels = list(map(self._labels.labels.__getitem__, self._first_rows.tolist()))
        references = [
            label.key
            if self._is_key_shared and key != NO_KEY
            else label.key and f"{label.source}:{label.key}"
            for label, key in zip(labels, self._record_keys.tolist(), strict=True)
        ]
        counts = Counter(references)
        return _make_distinct(
            [
                reference
                if reference and counts[reference] == 1
                else f"{label.source}:{label.compute_digest()}"
                for reference, label in zip(references, labels, strict=True)
            ],
            {},
        )

    def _index_references(self) -> dict[str, int]:
        """Return the record of each reference, and of each key that only one record has."""
        records_by_key: dict[str, set[int]] = {}
        for label, record in zip(self._labels.labels, self._row_records.tolist(), strict=True):
            for key in (label.key, f"{label.source}:{label.key}") if label.key and record != NO_KEY else ():
                records_by_key.setdefault(key, set()).add(record)
        unique = {key: records.pop() for key, records in records_by_key.items() if len(records) == 1}
        return unique | {reference: record for record, reference in enumerate(self._list_references())}

    def build_identity(self, previous: PreviousLinks, own_columns: Sequence[str] | None) -> RowIdentity:
        record_entities, first_records = renumber_codes(self._clusters)
        row_entities = np.append(record_entities, NO_ENTITY).astype(np.int32)[self._row_records]
        recovered = (
            recover_names(previous, self._labels.labels, row_entities, self._is_key_shared)
            if previous
            else {}
        )
        entity_keys = self._select_keys(record_entities, len(first_records), recovered)
        names = self._name_entities(entity_keys, recovered, previous)
        entities = split_rows(row_entities, self._tables)
        if own_columns is None:
            own_columns = [
                name
                for name in self._id_columns
                if name in self._declared_own_ids or own_ids.is_own_id(name, self._tables, entities)
            ]
        tables = [table.drop_columns(own_columns) for table in self._tables]
        self._messages.assumptions += (
            f"{name}: each source's own ids are listed, not compared." for name in own_columns
        )
        columns: list[tuple[str, Sequence[Any]]] = [("entity", names)]
        if self._is_key_shared:
            parts = self._keys.parts.items()
            columns = [
                (heading, list(map([*values, None].__getitem__, entity_keys.tolist())))
                for heading, values in parts
            ]
            distinct_keys = next(iter(columns))[1] if len(columns) == 1 else ()
            if len(distinct_keys) > _MAX_COMPARED_NAMES:
                # Two spellings of one name leave two entities that some table lacks.
                row_counts = np.bincount(row_entities + 1)[1:]
                rarest = np.argsort(row_counts, kind="stable")[:_MAX_COMPARED_NAMES]
                distinct_keys = [distinct_keys[n] for n in rarest[row_counts[rarest] < len(tables)].tolist()]
            self._messages.warnings += build_similar_name_warnings(
                "entities", set(), filter(None, distinct_keys)
            )
        elif self._keys.parts:
            heading = next(iter(self._keys.parts))
            keyed = [
                table.drop_columns(table.columns.keys() - table.key_columns) for table in self._keyed_tables
            ]
            keyed = [table.rename_columns({table.key_columns[0]: heading}) for table in keyed]
            columns += own_ids.build_id_columns(heading, keyed, entities, len(names)).items()
        for name in own_columns:
            columns += own_ids.build_id_columns(name, self._tables, entities, len(names)).items()
        used, key_columns = {name for table in tables for name in table.columns}, {}
        for heading, values in columns:
            used.add(heading := make_unique_name(heading, used))
            key_columns[heading] = values
        probabilities = np.append(self._probabilities, 1)[self._row_records]
        return RowIdentity(
            tables,
            entities,
            names,
            key_columns,
            own_columns,
            lambda: build_link_columns(self._labels, row_entities, names, probabilities),
            self._build_pairs,
        )

    def _select_keys(
        self, record_entities: IntArray, entity_count: int, recovered: Mapping[int, str]
    ) -> IntArray:
        """Return each entity's key: the one that named it in the previous run, or else its first."""
        keys = np.full(entity_count, NO_KEY)
        if self._is_key_shared:
            records = np.flatnonzero(self._record_keys != NO_KEY)
            first_records = records[renumber_codes(record_entities[records])[1]]
            keys[record_entities[first_records]] = self._record_keys[first_records]
            for record in records.tolist() if recovered else ():
                entity, key = record_entities.item(record), self._record_keys.item(record)
                if recovered.get(entity) == self._keys.names[key]:
                    keys[entity] = key
        return keys

    def _name_entities(
        self, keys: IntArray, recovered: Mapping[int, str], previous: PreviousLinks
    ) -> list[str]:
        """Name each entity as in the previous run, or else by its key, or else by an unused number."""
        names = list(map([*self._keys.names, ""].__getitem__, keys.tolist()))
        used_numbers = (int(match[1]) for _, name in previous if (match := _GENERATED_NAME.fullmatch(name)))
        numbers = count(max(used_numbers, default=0) + 1)
        for entity in np.flatnonzero(keys == NO_KEY).tolist():
            names[entity] = recovered.get(entity) or f"E{next(numbers)}"
        return _make_distinct(names, recovered)

    def _build_pairs(self) -> Columns:
        if self._matched is None:
            return {heading: [] for heading in pairs.PAIR_HEADINGS}
        return pairs.build_pair_columns(*self._matched, self._list_references())


def _make_distinct(names: list[str], fixed: Mapping[int, str]) -> list[str]:
    """Apply the `fixed` names, and add a number to each later repetition of a name."""
    reserved = set(names)
    if not fixed and len(reserved) == len(names):
        return names
    used, numbers, distinct = set(fixed.values()), Counter[str](), []
    for index, name in enumerate(names):
        candidate = fixed.get(index, name)
        while index not in fixed and (candidate in used or (candidate != name and candidate in reserved)):
            numbers[name] += 1
            candidate = f"{name} ({numbers[name] + 1})"
        used.add(candidate)
        distinct.append(candidate)
    return distinct


def _find_rows_with_values(table: LoadedTable) -> BoolArray:
    has_value = np.zeros(table.row_count, np.bool_)
    for codes, cells in table.columns.values():
        has_value |= np.array([cell is not None for cell in cells], np.bool_)[codes]
    return has_value
