"""`combine` on Dask DataFrames gives the result that it gives in memory."""

import dask
import dask.dataframe as dd
import pandas as pd
import pytest

from beliefkit import InvalidInput, combine
from beliefkit.memory.fusion import partitions, sampling
from benchmarks.combine_speed import SHAPES


@pytest.fixture(autouse=True)
def use_small_partitions(monkeypatch):
    monkeypatch.setattr(partitions, "_CELLS_PER_PARTITION", 5_000)
    monkeypatch.setattr(partitions, "SAMPLE_SIZE", 200)
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 200)
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        yield


def list_rows(frame, key_count=1):
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return sorted(rows, key=lambda row: row[:key_count])


@pytest.mark.parametrize("shape", ["accounts", "products"])
def test_partitioned_result_equals_in_memory_result(shape):
    _, frames = SHAPES[shape](400)
    expected = combine(frames, on="id")
    result = combine({name: dd.from_pandas(frame, npartitions=2) for name, frame in frames.items()}, on="id")
    assert result.table.npartitions > 1
    table, conflicts = dask.compute(result.table, result.conflicts)
    assert list_rows(table) == list_rows(expected.table)
    assert list_rows(conflicts, 2) == list_rows(expected.conflicts, 2)
    assert result.sources.equals(expected.sources)


def test_empty_partitions_pandas_frames_rulings_and_output(tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "_CELLS_PER_PARTITION", 4)
    first = pd.DataFrame({"v": ["x", "y"], "n": [1, 2]}, index=pd.Index(["A", "B"], name="id"))
    second = pd.DataFrame({"ID": ["B", "C"], "V": ["z", "w"]})
    rulings = [{"entity": "B", "key": "v", "ruling": "z"}]
    combine([dd.from_pandas(first), second], on="id", rulings=rulings, out=tmp_path / "out.parquet")
    table = pd.read_parquet(tmp_path / "out.parquet")
    assert list_rows(table) == [["A", "x", 1], ["B", "z", 2], ["C", "w", None]]


@pytest.mark.parametrize(
    ("other_tables", "options", "message"),
    [
        ([], {"on": "id", "match": True}, "joined by their keys"),
        ([], {"on": "code"}, "has no column 'code'"),
        ([], {"on": "id", "out": "table.xlsx"}, "ends in .parquet"),
        (["a.csv"], {"on": "id"}, "Dask or pandas"),
    ],
)
def test_unsupported_arguments_are_rejected(other_tables, options, message):
    with pytest.raises(InvalidInput, match=message):
        combine([dd.from_pandas(pd.DataFrame({"id": [1], "v": [2]})), *other_tables], **options)
