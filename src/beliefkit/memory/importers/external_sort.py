"""Buffer validated claims and return them sorted by fact. Only names and integers stay in memory.

In file order, each short transaction of a large import would touch pages throughout the indexes.
"""

import pickle
from collections.abc import Iterator
from itertools import pairwise
from tempfile import SpooledTemporaryFile

import numpy as np

from beliefkit.common.arrays import sort_rows
from beliefkit.common.errors import StorageError
from beliefkit.memory.importers.claim_batch import ClaimBatch, concatenate_batches
from beliefkit.tables.columns import CodeArray, EncodedColumn, encode_keys

CHUNK_SIZE, _MAX_UNSORTED_SIZE, _PARTITION_SIZE = 5_000, 10_000, 500_000
"""Sizes, in typical claims, of an insert, the largest file left unsorted, and a range sorted in memory."""
_MAX_BUFFERED_BYTES = 32 << 20
_NAME_FIELDS = ("entity", "key")


class ExternalSorter:
    """An external distribution sort by fact. It is stable, so each fact's claims keep their order."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_MAX_BUFFERED_BYTES)  # noqa: SIM115
        self._code_by_name: dict[str, dict[str, int]] = {field: {} for field in _NAME_FIELDS}
        self._name_codes: dict[str, list[CodeArray]] = {field: [] for field in _NAME_FIELDS}
        self._weights: list[CodeArray] = []
        self._offsets: list[int] = []

    def close(self) -> None:
        self._file.close()

    def add_batch(self, batch: ClaimBatch) -> None:
        columns = dict(batch.columns)
        for field in _NAME_FIELDS:
            codes, names = columns.pop(field)
            self._name_codes[field].append(encode_keys(names, self._code_by_name[field])[codes])
        self._weights.append(batch.compute_weights().astype(np.int32))
        self._offsets.append(self._write_batch(ClaimBatch(columns)))

    def iter_chunks(self) -> Iterator[ClaimBatch]:
        """Return the claims in chunks. It can be called once, and sorts before the first is requested."""
        if not self._offsets:
            return iter(())
        names = {
            field: EncodedColumn(
                np.concatenate(self._name_codes.pop(field)), list(self._code_by_name.pop(field))
            )
            for field in _NAME_FIELDS
        }
        weights, self._weights = np.concatenate(self._weights), []
        if weights.sum() <= _MAX_UNSORTED_SIZE:
            batch = concatenate_batches(list(map(self._read_batch, self._offsets)))
            return iter([batch.with_columns(**names).select_rows(slice(None))])
        entity_ranks, key_ranks = map(_rank_names, names.values())
        order = sort_rows(entity_ranks, key_ranks)
        partitions = [order[rows] for rows in _split_by_weight(weights[order], _PARTITION_SIZE)]
        piece_offsets = self._distribute_batches(partitions) if len(partitions) > 1 else [self._offsets]

        def iter_sorted_chunks() -> Iterator[ClaimBatch]:
            for rows, offsets in zip(partitions, piece_offsets, strict=True):
                partition = concatenate_batches(list(map(self._read_batch, offsets)))
                # The partition has its rows in file order.
                partition_rows = np.empty(len(rows), np.int64)
                partition_rows[np.argsort(rows)] = np.arange(len(rows))
                for span in _split_by_weight(weights[rows], CHUNK_SIZE):
                    chunk_names = {field: column.select_rows(rows[span]) for field, column in names.items()}
                    yield partition.select_rows(partition_rows[span]).with_columns(**chunk_names)

        return iter_sorted_chunks()

    def _distribute_batches(self, partitions: list[CodeArray]) -> list[list[int]]:
        """Split each batch into one piece for each partition, and return each partition's offsets."""
        partition_by_row = np.empty(sum(map(len, partitions)), np.int32)
        for index, rows in enumerate(partitions):
            partition_by_row[rows] = index
        piece_offsets: list[list[int]] = [[] for _ in partitions]
        start = 0
        for batch in map(self._read_batch, self._offsets):
            indexes = partition_by_row[start : start + len(batch)]
            for index in np.unique(indexes).tolist():
                piece_offsets[index].append(
                    self._write_batch(batch.select_rows(np.flatnonzero(indexes == index)))
                )
            start += len(batch)
        return piece_offsets

    def _write_batch(self, batch: ClaimBatch) -> int:
        try:
            offset = self._file.seek(0, 2)
            pickle.dump(batch, self._file)
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"Sorting a large import in the temporary directory failed: {error.strerror}. Free disk "
                "space, or set TMPDIR to another directory."
            ).set_outcome("Nothing was changed.") from error
        return offset

    def _read_batch(self, offset: int) -> ClaimBatch:
        self._file.seek(offset)
        batch: ClaimBatch = pickle.load(self._file)
        return batch


def _rank_names(column: EncodedColumn) -> CodeArray:
    """Return the position of each row's name among the sorted names."""
    return np.argsort(sorted(range(len(column.cells)), key=column.cells.__getitem__))[column.codes]


def _split_by_weight(weights: CodeArray, max_weight: int) -> list[slice]:
    """Split rows into consecutive ranges whose weights exceed `max_weight` by less than one row."""
    range_indexes = (np.cumsum(weights, dtype=np.int64) - weights) // max_weight
    starts = (np.flatnonzero(np.diff(range_indexes)) + 1).tolist()
    return [slice(start, stop) for start, stop in pairwise([0, *starts, len(weights)])]
