"""Imports, reconciles and setting changes commit in batches, with writes and crashes between commits."""

import itertools
import random
import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from types import SimpleNamespace

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import DatabaseBusy, StorageError, Store
from beliefkit.memory.jobs.runner import Job
from tests.memory.job_helpers import SimulatedCrash, patch_batch_sizes, simulate_crash_at

_namespace_ids = itertools.count()


def generate_rows(seed, entities, sources="abcd"):
    rng = random.Random(seed)
    rows = [
        {"entity": f"e{entity}", "key": key, "value": rng.choice("XXY"), "source": source}
        for entity in entities
        for key in ("k", "m")
        for source in sources
    ]
    return sorted(rng.sample(rows, len(rows)), key=lambda row: row["key"])


JOBS = {
    "new import": lambda store: store.import_claims(generate_rows(1, range(10, 14), "abz")),
    "overlapping import": lambda store: store.import_claims(generate_rows(2, range(2, 6), "abz")),
    "replacing import": lambda store: store.import_claims(
        generate_rows(3, range(2), "a"), replace=True, allow_shrink=True
    ),
    "undo": lambda store: store.undo(1),
    "reconcile": lambda store: store.reconcile(),
    "trust": lambda store: store.trust("a", 0),
    "schema": lambda store: store.schema("k", many=True),
    "owner": lambda store: store.owner("b"),
    "policy": lambda store: store.config("policy", "iranti"),
    "merge": lambda store: store.merge("k", "m", key=True),
    "forget a source": lambda store: store.forget(source="a"),
    "forget all": lambda store: store.forget(all=True),
}


def create_populated_store(store):
    job_store = store.namespace(f"job-{next(_namespace_ids)}")
    job_store.import_claims(generate_rows(0, range(4)))
    job_store.write_many(generate_rows(4, range(2), "ce"))
    return job_store


def capture_store_state(store):
    """Return all state that a reader can observe."""
    facts = [(belief.entity, belief.key) for belief in store.beliefs()]
    hits = sorted((hit.entity, hit.key, hit.score) for hit in store.search("X k", limit=100))
    periods = [store.history(*fact) for fact in facts]
    return store.export(), periods, store.trust(), store.imports(), store.entities(), hits


@settings(max_examples=8)
@given(st.lists(st.sampled_from(sorted(JOBS.keys() - {"undo"})), min_size=2, max_size=4))
def test_job_result_is_independent_of_batch_size(clock, job_names):
    commit_counter = itertools.count()
    with Store(":memory:", clock=clock) as store:
        unbatched_store, batched_store = create_populated_store(store), create_populated_store(store)
        job_names = [name for name in job_names if name != "merge"] + ["merge"] * (
            "forget all" not in job_names
        )
        results = [JOBS[name](unbatched_store) for name in job_names]
        with patch_batch_sizes(lambda: next(commit_counter)):
            assert [JOBS[name](batched_store) for name in job_names] == results
        assert capture_store_state(batched_store) == capture_store_state(unbatched_store)
        assert store.check().ok
    assert next(commit_counter) > 0


@pytest.mark.parametrize("name", JOBS)
def test_crashed_job_is_discarded_or_completed(store, name):
    completed_store = create_populated_store(store)
    before = capture_store_state(completed_store)
    JOBS[name](completed_store)
    after, outcomes = capture_store_state(completed_store), []
    assert before != after
    for commit_index in (0, 2, 5, 9, 14, 20, 27):
        job_store = create_populated_store(store)
        with suppress(SimulatedCrash), simulate_crash_at(commit_index):
            JOBS[name](job_store)
            break
        if name == "reconcile":
            job_store.reconcile()
        outcomes.append([before, after].index(capture_store_state(job_store)))
        if not outcomes[-1]:
            JOBS[name](job_store)
            assert capture_store_state(job_store) == after
    assert store.check().problems == []
    assert outcomes == sorted(outcomes)
    assert outcomes[-1] == 1
    assert (0 in outcomes) == name.endswith("import")


@pytest.mark.parametrize("name", JOBS)
def test_concurrent_writes_during_job_are_not_lost(store, name):
    job_store, written_entities, rng = create_populated_store(store), [], random.Random(0)

    def write_claim():
        # These include the source and the facts that the import itself creates.
        entity, source = f"e{rng.choice([1, 3, 4, 11, 13])}", rng.choice(["z", "y"])
        job_store.write(entity, "k", "Z", source, request_id=f"meanwhile {len(written_entities)}")
        written_entities.append(entity)

    with patch_batch_sizes(write_claim):
        JOBS[name](job_store)
    assert job_store.export(claims=True).count('"meanwhile ') == len(written_entities) > 0
    assert all(job_store.read(entity, "k") for entity in written_entities)
    assert store.check().problems == []


@pytest.mark.parametrize("entities", [range(10, 14), range(2, 6)])
def test_row_written_during_its_import_is_stored_once(store, entities):
    job_store = create_populated_store(store)
    import_rows = [
        row | {"request_id": f"sent {n}"} for n, row in enumerate(generate_rows(1, entities, "abz"))
    ]
    pending_rows = import_rows.copy()
    with patch_batch_sizes(
        lambda: pending_rows and job_store.write(**pending_rows.pop(len(pending_rows) // 2))
    ):
        result = job_store.import_claims(import_rows)
    assert (
        job_store.export(claims=True).count('"sent ') == len(import_rows) == result.claims + result.duplicates
    )
    assert result.duplicates > 0
    assert store.check().problems == []


@pytest.mark.parametrize("name", ["new import", "overlapping import"])
def test_import_is_atomic_for_single_fact_reads(store, name):
    job_store, states = create_populated_store(store), []
    last_entity = "e13" if name == "new import" else "e5"

    def record_visibility():
        explanations = [
            job_store.why(entity, key)
            for entity, key in ((last_entity, "m"), ("e3" if last_entity == "e5" else "e10", "k"))
        ]
        states.append(
            {bool(explanation) and "source='z'" in repr(explanation) for explanation in explanations}
        )

    with patch_batch_sizes(record_visibility):
        JOBS[name](job_store)
    assert [state for state, _ in itertools.groupby(states)] == [{False}, {True}]
    assert store.check().problems == []


def test_search_blocks_only_while_import_is_published(store):
    job_store, counts, blocked_reads = create_populated_store(store), set(), []

    def count_visible_rows():
        return len(job_store.beliefs()), len(job_store.search("k", limit=100)), len(job_store.trust())

    def read_between_commits():
        with job_store._context.transactions("read", scopes=()) as namespace:
            is_staged = namespace.job.stage == "hidden"
        if is_staged:
            counts.add(count_visible_rows())
        elif not blocked_reads:
            blocked_reads.append(pool.submit(count_visible_rows))
            assert not wait(blocked_reads, timeout=0.2).done

    with ThreadPoolExecutor(1) as pool, patch_batch_sizes(read_between_commits):
        JOBS["new import"](job_store)
    assert (counts, blocked_reads[0].result()) == ({(8, 4, 5)}, (16, 8, 6))


def test_reconcile_resumes_after_crash(store):
    expected = create_populated_store(store).reconcile()
    job_store, commit_counter = create_populated_store(store), itertools.count()
    with pytest.raises(SimulatedCrash), simulate_crash_at(1):
        job_store.reconcile()
    with patch_batch_sizes(lambda: next(commit_counter)):
        assert job_store.reconcile() == expected
    resumed_commit_count = next(commit_counter)
    with patch_batch_sizes(lambda: next(commit_counter)):
        full_result = job_store.reconcile()
    assert full_result.facts == expected.facts
    assert resumed_commit_count < next(commit_counter) - resumed_commit_count - 1


def test_second_job_blocks_only_in_same_namespace(db):
    with Store(db, timeout=0.2) as store:
        job_store, other, attempts = create_populated_store(store), create_populated_store(store), []

        def try_concurrent_jobs():
            if not attempts:
                attempts.append(job_store)
                assert other.forget("e1").claims
                with pytest.raises(DatabaseBusy):
                    job_store.forget("e1")

        with patch_batch_sizes(try_concurrent_jobs):
            job_store.reconcile()
        assert attempts
        assert job_store.forget("e1").claims


def test_job_error_states_whether_work_will_complete(store):
    def fail_once():
        if not failures:
            failures.append(True)
            raise StorageError("The disk is full.").set_outcome("Nothing was changed.")

    job_store, failures = create_populated_store(store), []
    with pytest.raises(StorageError, match="Nothing was changed"), patch_batch_sizes(fail_once):
        JOBS["new import"](job_store)
    with job_store._context.transactions("read") as namespace:
        assert namespace.job is None
    failures.clear()
    with (
        pytest.raises(StorageError, match=r"full\. The forget stopped part of the way"),
        patch_batch_sizes(fail_once),
    ):
        job_store.forget(source="a")
    assert '"a"' not in job_store.export(claims=True)


def test_forget_erases_rows_of_crashed_import(tmp_path):
    with Store(tmp_path / "m.db") as store:
        with pytest.raises(SimulatedCrash), simulate_crash_at(3):
            store.import_claims([row | {"value": "quokka"} for row in generate_rows(1, range(9), "a")])
        assert b"quokka" in b"".join(path.read_bytes() for path in tmp_path.iterdir())
        store.forget("e1")
        assert b"quokka" not in b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert [path.name for path in tmp_path.iterdir()] == ["m.db"]


def test_small_import_evaluates_only_its_own_facts(store, monkeypatch):
    monkeypatch.setattr("beliefkit.memory.jobs.runner._ALWAYS_RELEARNED_FACTS", 10)
    import_store, write_store = store.namespace("imported"), store.namespace("written")
    for target_store in (import_store, write_store):
        assert target_store.import_claims(generate_rows(0, range(30))).reconciliation.facts == 60
    new_rows = [{"entity": entity, "key": "k", "value": "Y", "source": "z"} for entity in ("e1", "new")]
    result = import_store.import_claims(new_rows)
    write_store.write_many(new_rows)
    assert (result.reconciliation.facts, result.met.new) == (2, 1)
    assert import_store.trust() == write_store.trust()
    assert [belief.value for belief in import_store.beliefs()] == [
        belief.value for belief in write_store.beliefs()
    ]
    assert store.check().ok


def test_retried_undo_does_not_revert_second_import(store):
    job_store = create_populated_store(store)
    before = job_store.entities()
    JOBS["new import"](job_store)
    with pytest.raises(SimulatedCrash), simulate_crash_at(1):
        job_store.undo()
    assert job_store.undo().number == 2
    assert job_store.entities() == before


@pytest.mark.parametrize("name", ["forget a source", "merge"])
def test_listings_include_beliefs_pending_evaluation(store, name):
    job_store, listings = create_populated_store(store), []
    with (
        ThreadPoolExecutor(20) as pool,
        patch_batch_sizes(lambda: listings.append(pool.submit(job_store.beliefs))),
    ):
        JOBS[name](job_store)
    assert {len(future.result()) for future in listings} == {len(job_store.beliefs())}


def test_crashed_drop_is_completed_by_next_reader(tmp_path):
    with Store(tmp_path / "m.db", namespace="quokka") as store:
        store.import_claims([row | {"value": "wombat"} for row in generate_rows(0, range(6))])
        with pytest.raises(SimulatedCrash), simulate_crash_at(1):
            store.forget(all=True, drop=True)
        assert (store.beliefs(), store.namespaces()) == ([], [])
        assert not re.search(b"quokka|wombat", b"".join(path.read_bytes() for path in tmp_path.iterdir()))


def test_claim_from_crashed_import_still_expires(store, clock):
    def simulate_crash_during_publication():
        with store._context.transactions("read", scopes=()) as namespace:
            if namespace.job.stage == "revealing":
                raise SimulatedCrash

    with pytest.raises(SimulatedCrash), patch_batch_sizes(simulate_crash_during_publication):
        store.import_claims([row | {"valid_until": "2027-01-01"} for row in generate_rows(0, range(6), "a")])
    assert store.read("e5", "k")
    clock.advance(days=90)
    assert (store.read("e5", "k"), store.read("e2", "k")) == (None, None)


def test_job_does_not_block_postgresql_vacuum(postgres):
    url, snapshots = postgres.reset_database(), []
    snapshot_query = (
        "SELECT count(*), count(backend_xmin) FROM pg_stat_activity "
        "WHERE datname = current_database() AND state = 'idle in transaction'"
    )
    with Store(url) as store, psycopg.connect(url, autocommit=True) as connection:
        for number in range(8):
            store.write(f"e{number}", "k", number, "s")
        # Repeat often enough for the driver to use prepared statements.
        with patch_batch_sizes(lambda: snapshots.append(connection.execute(snapshot_query).fetchone())):
            for _ in range(8):
                store.reconcile()
    assert set(snapshots) == {(1, 0)}


@pytest.mark.parametrize(
    ("latency", "fact_cost", "min_size", "max_size"),
    [(0, 0, 2000, 2000), (0.15, 0.001, 50, 50), (0, 0.1, 1, 3)],
)
def test_batch_size_depends_on_fact_cost_not_latency(monkeypatch, latency, fact_cost, min_size, max_size):
    now, sizes = 0, []
    monkeypatch.setattr("beliefkit.memory.jobs.runner.monotonic", lambda: now)
    for batch in Job(SimpleNamespace(refresh=None)).iter_batches(range(5_000)):
        now += latency + fact_cost * len(batch)
        sizes.append(len(batch))
    assert min_size <= sizes[-2] <= max_size
