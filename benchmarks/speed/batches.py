"""Compare one `write_many` of 1,000 claims with single writes, to a server in another process."""

from collections.abc import Iterator
from pathlib import Path

from beliefkit import Store, connect
from beliefkit.server.runner import format_url
from benchmarks.speed.measure import ResultRow, build_speedup_row, generate_claims, measure_interleaved
from benchmarks.speed.server import run_server

_CLAIM_COUNT, _ROUNDS = 1_000, 3


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    with Store(temporary_directory / "store.db") as store:
        token = store.tokens.create("bench", any_source=True, prefix="")
    fields = ("entity", "key", "value", "source")
    claims = [dict(zip(fields, claim, strict=True)) for claim in generate_claims(_CLAIM_COUNT)]
    with run_server(store.location) as listener, connect(format_url(listener), token=token) as client:
        client.namespace("warm").write_many(claims[:50])
        client.namespace("warm").write(**claims[50])
        workloads = {
            "many": lambda n: client.namespace(f"many/{n}").write_many(claims),
            "single": lambda n: [client.namespace(f"single/{n}").write(**claim) for claim in claims],
        }
        durations = measure_interleaved(workloads, _ROUNDS, 1)
    label = f"`write_many` of {_CLAIM_COUNT:,} claims over HTTP"
    yield build_speedup_row(
        label, "`write` for each, on one connection", durations["many"], durations["single"], 10
    )
