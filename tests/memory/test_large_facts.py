"""Storage and work grow linearly for a fact with many sources, many values or a large value."""

import gc
import io
import itertools
import random
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import Store
from beliefkit.memory.policies.base import Evidence


def get_largest_fact_size(store):
    return store.stats().largest[0].characters


@pytest.mark.parametrize("many", [False, True])
def test_storage_grows_linearly_with_writes(store, many):
    store.schema("k", many=many)
    sizes = []
    for n in range(200):
        store.write("e", "k", f"value {n}" if many else f"v{n % 3}", "ada" if many else f"source-{n}")
        if n + 1 in (100, 200):
            sizes.append(get_largest_fact_size(store))
    assert sizes[1] < 2.3 * sizes[0]


def test_large_losing_value_is_stored_once(store):
    store.write("e", "k", random.Random(0).randbytes(400_000).hex(), "web", confidence=5)
    store.write("e", "k", "ok", "hr")
    before = get_largest_fact_size(store)
    for _ in range(8):
        store.write("e", "k", "ok", "hr")
    assert get_largest_fact_size(store) - before < 20_000
    assert len(store.why("e", "k").values[1].value) == 800_000


def test_retry_replays_verdict_from_long_history(store):
    claims = [("e", "k", f"{n % 3}" * 900, f"s{n % 7}") for n in range(40)]
    original_verdicts = [store.write(*claim, request_id=str(n)) for n, claim in enumerate(claims)]
    assert [store.write(*claim, request_id=str(n)) for n, claim in enumerate(claims)] == original_verdicts


STEPS = st.one_of(
    st.tuples(st.just("write"), st.sampled_from("ef"), st.sampled_from("XYZ"), st.sampled_from("abcd")),
    st.tuples(st.just("write"), st.sampled_from("ef"), st.sampled_from("XYZ"), st.sampled_from("abcd")),
    st.tuples(st.sampled_from(["merge", "unmerge", "forget", "reconcile"])),
)


@settings(max_examples=15)
@given(st.lists(STEPS, min_size=8, max_size=25))
def test_compression_does_not_change_read_results(clock, steps):
    def replay_steps(compression_threshold):
        with pytest.MonkeyPatch.context() as patch, Store(":memory:", clock=clock) as store:
            patch.setattr(
                "beliefkit.memory.repository.compression._MIN_COMPRESSED_LENGTH", compression_threshold
            )
            is_merged = False
            for operation, *claim in [("write", "e", "X", "b"), ("write", "e", "Y", "c"), *steps]:
                if operation == "write":
                    store.write(claim[0], "k", *claim[1:], summary=f"by {claim[2]}")
                elif operation == "forget":
                    store.forget(source="a")
                elif operation == "reconcile":
                    store.reconcile()
                elif is_merged != (operation == "merge"):
                    store.unmerge("f") if is_merged else store.merge("e", "f")
                    is_merged = not is_merged
            export_text, copy = store.export(claims=True), store.namespace("copy")
            copy.import_claims(io.StringIO(export_text))
            assert store.check().ok
            return (
                export_text,
                store.history("e", "k"),
                copy.history("e", "k"),
                store.why("e", "k"),
            ), get_largest_fact_size(store)

    (compressed, compressed_size), (uncompressed, uncompressed_size) = replay_steps(0), replay_steps(10**9)
    assert compressed == uncompressed
    assert compressed_size < uncompressed_size


def count_executed_lines(function):
    line_counter = itertools.count()

    def count_line(*_):
        next(line_counter)
        return count_line

    previous_tracer = sys.gettrace()
    sys.settrace(count_line)
    try:
        function()
    finally:
        sys.settrace(previous_tracer)
    return next(line_counter)


@pytest.mark.parametrize(
    ("schema_option", "scenario"),
    [
        (schema_option, scenario)
        for schema_option in (None, "many", "list", "quantity")
        for scenario in ("none", "denials", "ends", "changes", "owner", "ruling")
        if (schema_option, scenario) != ("list", "denials")
    ],
)
def test_write_cost_is_linear_in_value_count(clock, schema_option, scenario):
    def measure_write_cost(value_count):
        with Store(":memory:", clock=clock) as store:
            store.write("e", "k", 1, "first")
            store.schema("k", **{schema_option: True} if schema_option else {})
            # Geometric values keep the share of votes within the tolerance of another the same at each size.
            values = [round(1000 * 1.004**n) for n in range(value_count)]
            rows = [
                {"entity": "e", "key": "k", "value": values[n], "source": f"s{n}"}
                | ({"valid_until": f"{1400 + n}-01-01"} if scenario == "ends" and n % 2 else {})
                | ({"valid_from": f"{1400 + n}-01-01"} if scenario == "changes" else {})
                for n in range(value_count)
            ]
            store.import_claims(rows)
            for row in rows[:: min_count // 10] if scenario == "denials" else ():
                store.deny("e", "k", row["value"], f"against {row['source']}")
            if scenario == "owner":
                store.owner("s1", key="k")
            if scenario == "ruling":
                store.write("e", "k", 3, "reviewer", force=True)
            store.write("e", "k", 2, "second")
            return count_executed_lines(lambda: store.write("e", "k", 5, "last"))

    # A quantity evaluates up to 64 candidate values, so its cost is linear only above that count.
    min_count = 140 if schema_option == "quantity" else 40
    small, medium, large = map(measure_write_cost, (min_count, 2 * min_count, 4 * min_count))
    assert large - medium < 2.15 * (medium - small)


def test_evaluation_leaves_no_evidence_reference_cycles(store):
    def count_evidence_objects():
        return sum(type(instance) is Evidence for instance in gc.get_objects())

    gc.disable()
    try:
        before = count_evidence_objects()
        store.import_claims([{"entity": f"e{n}", "key": "k", "value": n, "source": "s"} for n in range(9)])
        assert count_evidence_objects() == before
    finally:
        gc.enable()
