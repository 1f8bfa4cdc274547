"""Validated claims as dictionary-encoded columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from beliefkit.memory.core.validation import NewClaim
from beliefkit.tables.columns import (
    CodeArray,
    EncodedColumn,
    RowSelection,
    concatenate_columns,
    encode_cells,
    repeat_cell,
    zip_columns,
)

_CLAIMS_PER_BATCH = 10_000
_CHARACTERS_PER_WEIGHT, _VERDICT_WEIGHT = 256, 20


@dataclass(frozen=True)
class ClaimBatch:
    """`columns` has fields of `NewClaim`. An omitted field has its default in every row."""

    columns: Mapping[str, EncodedColumn]

    def __len__(self) -> int:
        return len(self.columns["value"].codes)

    def __getitem__(self, field: str) -> EncodedColumn:
        return self.columns.get(field) or repeat_cell(NewClaim._field_defaults[field], len(self))

    def with_columns(self, **columns: EncodedColumn) -> "ClaimBatch":
        return ClaimBatch({**self.columns, **columns})

    def select_rows(self, rows: RowSelection) -> "ClaimBatch":
        return ClaimBatch({field: column.select_rows(rows) for field, column in self.columns.items()})

    def encode_facts(self) -> EncodedColumn:
        """Return the column of `(entity, key)`, which has each fact once, in the order of first rows."""
        return zip_columns(self["entity"].merge_cells(), self["key"].merge_cells())

    def compute_weights(self) -> CodeArray:
        """Return each claim's size in typical claims. Long texts and verdicts count extra."""
        weights = np.ones(len(self), np.int64)
        for field in self.columns.keys() & {"value", "summary", "metadata", "verdicts"}:
            codes, cells = self.columns[field]
            lengths = np.array([len(cell) if cell else 0 for cell in cells], np.int64)[codes]
            weights += lengths * _VERDICT_WEIGHT if field == "verdicts" else lengths // _CHARACTERS_PER_WEIGHT
        return weights

    def list_claims(self) -> list[NewClaim]:
        fields = (self[field].list_row_cells() for field in NewClaim._fields)
        return list(map(NewClaim._make, zip(*fields, strict=True)))


def encode_claims(claims: Sequence[NewClaim]) -> ClaimBatch:
    """Return the batch of `claims`, which must not be empty."""
    columns = map(encode_cells, zip(*claims, strict=True))
    return ClaimBatch(dict(zip(NewClaim._fields, columns, strict=True)))


def iter_claim_batches(claims: Iterable[NewClaim]) -> Iterator[ClaimBatch]:
    remaining_claims = iter(claims)
    while batch_claims := list(islice(remaining_claims, _CLAIMS_PER_BATCH)):
        yield encode_claims(batch_claims)


def concatenate_batches(batches: Sequence[ClaimBatch]) -> ClaimBatch:
    fields = dict.fromkeys(field for batch in batches for field in batch.columns)
    return ClaimBatch({field: concatenate_columns([batch[field] for batch in batches]) for field in fields})
