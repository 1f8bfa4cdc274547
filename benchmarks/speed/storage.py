"""Measure the storage of heavily written facts, and `forget` and small imports in a large store."""

import random
from collections.abc import Iterator
from pathlib import Path

from beliefkit import Store
from benchmarks.speed.measure import ResultRow, build_overhead_row, measure_interleaved, write_claims


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    rng = random.Random(0)
    claim_sets = {
        "5,000 writes to one fact from 1,000 sources": [
            (f"v{rng.randrange(3)}", f"source-{n % 1000}") for n in range(5_000)
        ],
        "2,000 values on a `--many` key": [(f"value {n}", "ada") for n in range(2_000)],
    }
    for number, (label, claims) in enumerate(claim_sets.items()):
        with Store(path := temporary_directory / f"hot{number}.db") as store:
            store.write("another", "k", 0, "ada")
            store.schema("k", many=bool(number))
            for claim in claims:
                store.write("e", "k", *claim)
        megabytes = path.stat().st_size / 1e6
        yield ResultRow(label, "", f"{megabytes:.1f} MB", "under 15 MB", megabytes < 15)

    with Store(temporary_directory / "few.db") as few, Store(temporary_directory / "many.db") as many:
        for store, count in ((few, 50), (many, 5_000)):
            for user in range(count):
                facts = [{"entity": "me", "key": f"k{n}", "value": f"word{user} {n}"} for n in range(20)]
                store.namespace(f"u{user}").write_many([fact | {"source": "me"} for fact in facts])
        workloads = {
            name: lambda n, store=store: store.namespace(f"u{n}").forget("me", "k1")
            for name, store in (("few", few), ("many", many))
        }
        durations = measure_interleaved(workloads, rounds=9, calls=5)
    yield build_overhead_row(
        "`forget` among 5,000 namespaces", "the same among 50", durations["many"], durations["few"], 3
    )

    with Store(temporary_directory / "large.db") as store:
        store.import_claims(write_claims(temporary_directory / "claims.csv", 300_000))

        def make_ten_claims(source: str, n: int) -> list[dict[str, object]]:
            indexes = range(10 * n, 10 * n + 10)
            return [
                {"entity": f"entity/{index}", "key": "key0", "value": n, "source": source}
                for index in indexes
            ]

        workloads = {
            "import": lambda n: store.import_claims(make_ten_claims("file", n)),
            "writes": lambda n: [store.write(**claim) for claim in make_ten_claims("writer", n)],
        }
        durations = measure_interleaved(workloads, rounds=9, calls=5)
    yield build_overhead_row(
        "Importing ten rows into 300,000 claims", "ten writes", durations["import"], durations["writes"], 2
    )
