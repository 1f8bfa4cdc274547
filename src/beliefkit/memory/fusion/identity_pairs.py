"""Match the records of `combine`, list the pairs, and read the pairs that a user has checked."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.memory.fusion.identity_keys import renumber_codes
from beliefkit.memory.fusion.identity_own_ids import format_cell
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.importers.claim_reader import parse_name_cell
from beliefkit.memory.importers.matches import parse_same_cell
from beliefkit.memory.learning.votes import IntArray
from beliefkit.memory.matching.groups import Clusters
from beliefkit.memory.matching.profiles import round_probabilities
from beliefkit.memory.matching.records import MISSING, CheckedPairs, Linkage, RecordColumn, Records
from beliefkit.tables import ExpectedColumns, TableInput, read_table
from beliefkit.tables.columns import encode_keys

PAIR_HEADINGS = ("a", "b", "probability", "merged", "reason", "a_values", "b_values", "same")
_MAX_SHOWN_VALUES, _MAX_SHOWN_LENGTH = 10, 120


class CheckedPair(NamedTuple):
    a: str
    b: str
    is_same: bool


def read_checked_pairs(data: TableInput) -> list[CheckedPair]:
    """Read the rows that have an answer, as on the Pairs sheet of a workbook."""
    hint = "Checked pairs have the columns a, b and same, like the Pairs sheet of a workbook."
    table, pairs = read_table(data, ExpectedColumns(("a", "b", "same"), hint=hint)), []
    indexes = list(map(table.columns.index, ("a", "b", "same")))
    for row_number, cells in table:
        a, b, same = map(cells.__getitem__, indexes)
        try:
            if same not in (None, ""):
                pairs.append(
                    CheckedPair(parse_name_cell("a", a), parse_name_cell("b", b), parse_same_cell(same))
                )
        except InvalidInput as error:
            raise table.build_row_error(row_number, error) from error
    return pairs


def resolve_checked_pairs(
    pairs: Sequence[CheckedPair], record_by_reference: Mapping[str, int], messages: StageMessages
) -> CheckedPairs:
    """Return `pairs` as record indexes.

    Raises:
        InvalidInput: If a pair marked as different is joined by its key or by pairs marked as the same.
    """
    references = dict.fromkeys(reference for pair in pairs for reference in (pair.a, pair.b))
    if unknown := [reference for reference in references if reference not in record_by_reference]:
        messages.warnings.append(f"The checked pairs name rows that no table has: {quote_names(unknown)}.")
    indexes = {
        pair: (record_by_reference[pair.a], record_by_reference[pair.b])
        for pair in pairs
        if pair.a in record_by_reference and pair.b in record_by_reference
    }
    checked = CheckedPairs(
        *([indexes[pair] for pair in indexes if pair.is_same is answer] for answer in (True, False))
    )
    targets = merge_checked_pairs(checked).list_targets()
    for pair, (a, b) in indexes.items():
        if not pair.is_same and targets.get(a, a) == targets.get(b, b):
            raise InvalidInput(
                f"{quote_value(pair.a)} and {quote_value(pair.b)} are marked no, but their key or the pairs "
                "marked yes would merge them. Change one of those answers."
            )
    return checked


def merge_checked_pairs(checked: CheckedPairs) -> Clusters:
    clusters = Clusters(lambda _: frozenset(), ())
    for a, b in checked.same:
        clusters.merge_pair(a, b, is_source_checked=False)
    return clusters


def build_records(
    tables: Sequence[LoadedTable], row_records: Sequence[IntArray], names: Sequence[str]
) -> Records:
    """Return the records, each with the first value that its rows have in each column."""
    size, columns = len(names), {}
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        codes, index_by_text = np.full(size + 1, MISSING, np.int32), {"": 0}
        for table, records in zip(tables, row_records, strict=True):
            if column := table.columns.get(name):
                row_codes = encode_keys(list(map(format_cell, column.cells)), index_by_text)[column.codes] - 1
                is_new = (row_codes != MISSING) & (codes[records] == MISSING)
                codes[records[is_new]] = row_codes[is_new]
        columns[name] = RecordColumn(codes[:-1], list(index_by_text)[1:])
    sources = list(dict.fromkeys(table.source for table in tables))
    has_source, origins = np.zeros((len(sources), size + 1), np.bool_), np.zeros(size, np.int64)
    for table, records in zip(tables, row_records, strict=True):
        has_source[sources.index(table.source), records] = True
    for flags in has_source:
        origins, first_records = renumber_codes(2 * origins + flags[:-1])
    source_sets = [frozenset(np.flatnonzero(flags).tolist()) for flags in has_source.T[first_records]]
    return Records(names, columns, origins, source_sets)


def build_pair_columns(records: Records, linkage: Linkage, references: Sequence[str]) -> dict[str, list[Any]]:
    """Return `PAIR_HEADINGS`: first the pairs that were not merged, and the most doubtful of each kind."""
    is_merged = linkage.clusters[linkage.a] == linkage.clusters[linkage.b]
    order = np.lexsort((np.where(is_merged, 1, -1) * linkage.probabilities, is_merged))
    a, b = linkage.a[order].tolist(), linkage.b[order].tolist()

    def format_values(record: int) -> str:
        values = (
            column.values[code] for column in records.columns.values() if (code := column.codes[record]) >= 0
        )
        return " | ".join([value[:_MAX_SHOWN_LENGTH] for value in values][:_MAX_SHOWN_VALUES])

    columns = (
        *(map(references.__getitem__, indexes) for indexes in (a, b)),
        round_probabilities(linkage.probabilities[order]).tolist(),
        is_merged[order].tolist(),
        map(linkage.reasons.__getitem__, order.tolist()),
        *(map(format_values, indexes) for indexes in (a, b)),
        [None] * len(a),
    )
    return dict(zip(PAIR_HEADINGS, map(list, columns), strict=True))
