"""Import and reconcile ten million claims, or move a 2 GB store to PostgreSQL and back.

Usage: python -m benchmarks.large_store import [CLAIMS]
       python -m benchmarks.large_store move [GIGABYTES]

Each operation runs once, in a separate process. The benchmarks take several minutes and about 8 GB of disk.
"""

import hashlib
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from beliefkit import Store
from benchmarks.speed.measure import format_duration, generate_claims, write_claims
from benchmarks.speed.scale import SMALL, measure_baseline_import, measure_store_import, run_in_subprocess
from tests.postgres import PostgresCluster

_CLAIMS_PER_NAMESPACE, _NOTE_BYTES = 20_000, 4_000


def measure_import(temporary_directory: Path, claim_count: float = 10_000_000) -> None:
    run_in_subprocess(write_claims, temporary_directory / f"{SMALL}.csv", SMALL)
    csv_path = run_in_subprocess(write_claims, temporary_directory / "claims.csv", int(claim_count))
    baseline_seconds = run_in_subprocess(measure_baseline_import, csv_path)
    print(f"A bare executemany of {claim_count:,.0f} claims: {format_duration(baseline_seconds)}", flush=True)
    seconds, megabytes = run_in_subprocess(measure_store_import, csv_path)
    gigabytes = csv_path.with_suffix(".db").stat().st_size / 1e9
    print(
        f"import and reconcile: {format_duration(seconds)}, {seconds / baseline_seconds:.2f}×, {megabytes} "
        f"MB; {gigabytes:.1f} GB"
    )


def fill_store(db: str, gigabytes: float) -> str:
    """Add namespaces of synthetic claims with metadata, trust, history and a token, up to `gigabytes`."""
    rng = random.Random(0)
    with Store(db) as root_store:
        while not root_store.exists() or Path(db).stat().st_size < gigabytes * 1e9:
            store = root_store.namespace(f"tenant/{len(root_store.namespaces())}")
            store.trust("source1", 0.9)
            store.import_claims(
                dict(zip(("entity", "key", "value", "source"), claim, strict=True))
                | {"metadata": {"note": rng.randbytes(_NOTE_BYTES // 2).hex()}}
                for claim in generate_claims(_CLAIMS_PER_NAMESPACE)
            )
            store.write("entity/0", "key0", "ruled", "reviewer", force=True)
            store.tokens.create("bot", sources=["source2"])
        stats = root_store.stats().namespaces
    return f"{sum(namespace.claims for namespace in stats):,} claims in {len(stats)} namespaces"


def compute_digest(db: str, temporary_directory: Path) -> str:
    """Hash each namespace's beliefs, claims with their verdicts, source records and tokens."""
    hasher = hashlib.sha256()
    with Store(db) as root_store:
        for store in map(root_store.namespace, root_store.namespaces()):
            for claims in (False, True):
                store.export(path := temporary_directory / "export.jsonl", claims=claims)
                with path.open("rb") as file:
                    hasher.update(hashlib.file_digest(file, "sha256").digest())
            hasher.update(
                repr((store.trust(), store.tokens.list(), store.history("entity/0", "key0"))).encode()
            )
    return hasher.hexdigest()


def measure_operation(operation: Callable[[Store, Path], object], db: str, path: Path) -> str:
    start_time = time.perf_counter()
    with Store(db) as store:
        operation(store, path)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return f"{format_duration(time.perf_counter() - start_time)}, {megabytes} MB"


def measure_move(temporary_directory: Path, gigabytes: float = 2) -> None:
    sqlite_db, backup_path = str(temporary_directory / "first.db"), temporary_directory / "all.backup"
    print(
        f"{run_in_subprocess(fill_store, sqlite_db, gigabytes)}: {Path(sqlite_db).stat().st_size / 1e9:.2f} "
        "GB",
        flush=True,
    )
    expected = run_in_subprocess(compute_digest, sqlite_db, temporary_directory)
    with PostgresCluster(fsync=True) as cluster:
        postgres_db = cluster.create_database()
        for name, source_db, target_db in (
            ("To PostgreSQL", sqlite_db, postgres_db),
            ("Back", postgres_db, str(temporary_directory / "last.db")),
        ):
            backup_usage, restore_usage = (
                run_in_subprocess(measure_operation, Store.backup, source_db, backup_path),
                run_in_subprocess(measure_operation, Store.restore, target_db, backup_path),
            )
            assert run_in_subprocess(compute_digest, target_db, temporary_directory) == expected, (
                "the store has changed"
            )
            print(f"{name}: backup {backup_usage}; restore {restore_usage}; all the same", flush=True)


if __name__ == "__main__":
    benchmarks = {"import": measure_import, "move": measure_move}
    if len(sys.argv) < 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        benchmarks[sys.argv[1]](Path(directory), *map(float, sys.argv[2:]))
