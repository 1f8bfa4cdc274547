"""Measure `combine` on a local Dask cluster of two worker processes.

Usage: python -m benchmarks.combine_dask [ROWS [COMPARED_ROWS [SHAPE]]]

ROWS is the number of input rows of all sources (default: ten million). They are read from Parquet files, and
the result is written to Parquet. COMPARED_ROWS (default: 600,000) are also combined in memory.
"""

import logging
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster

from beliefkit import combine
from benchmarks.combine_speed import SHAPES

ENTITIES_PER_FILE = 100_000


def write_sources(directory: Path, shape: str, row_count: int) -> list[str]:
    """Write at least `row_count` rows as copies of one generated chunk, with new ids. Return the sources."""
    _, frames = SHAPES[shape](min(ENTITIES_PER_FILE, row_count // 3))
    for chunk in range(-(-row_count // sum(map(len, frames.values())))):
        for source, frame in frames.items():
            (directory / source).mkdir(parents=True, exist_ok=True)
            ids = f"{chunk + 1}x" + frame["id"].astype(str)
            frame.assign(id=ids).to_parquet(directory / source / f"{chunk:05}.parquet", index=False)
    return list(frames)


def combine_files(directory: Path, sources: list[str]) -> None:
    frames = {source: dd.read_parquet(directory / source) for source in sources}
    combine(frames, on="id", out=directory / "result.parquet")


def get_peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_agreement(directory: Path, sources: list[str]) -> float:
    """Return the share of the cells of the cluster's result that equal the in-memory result."""
    frames = {source: pd.read_parquet(directory / source) for source in sources}
    expected = combine(frames, on="id").table.set_index("id")
    table = pd.read_parquet(directory / "result.parquet").set_index("id")
    assert table.shape == expected.shape
    table, expected = (
        frame.astype(object).where(frame.notna(), None) for frame in (table.loc[expected.index], expected)
    )
    return float((table.to_numpy() == expected.to_numpy()).mean())


def main() -> None:
    row_count = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    compared_count = int(sys.argv[2]) if sys.argv[2:] else 600_000
    shape = sys.argv[3] if sys.argv[3:] else "firms"
    logging.getLogger("beliefkit").setLevel(logging.ERROR)
    with (
        TemporaryDirectory(dir=".") as name,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1.5GB",
            dashboard_address=None,
            local_directory=name,
        ) as cluster,
        Client(cluster) as client,
    ):
        sources = write_sources(directory := Path(name).absolute() / "large", shape, row_count)
        workers, start = set(client.nthreads()), time.perf_counter()
        combine_files(directory, sources)
        seconds, peaks = time.perf_counter() - start, client.run(get_peak_megabytes)
        assert set(peaks) == workers, "A worker was restarted."
        print(f"{row_count:,} rows: {seconds:,.0f} s, and at most {max(peaks.values()):,.0f} MB in a worker.")
        if compared_count != row_count:
            write_sources(directory := directory.with_name("small"), shape, compared_count)
            combine_files(directory, sources)
        print(
            f"{compared_count:,} rows: {measure_agreement(directory, sources):.3%} equal the in-memory cells."
        )


if __name__ == "__main__":
    main()
