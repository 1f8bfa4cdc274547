from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from beliefkit import InvalidInput, NotFound, Store
from beliefkit.memory.db import migrate, tables
from tests.exports import is_empty

pytestmark = pytest.mark.through_clients


@pytest.mark.parametrize(
    ("first", "second", "is_equal"),
    [
        ("Caf\u00e9  Nero", " cafe\u0301 nero", True),
        ({"a": 1, "b": [2]}, {"b": [2.0], "a": "1"}, True),
        (42, "42", True),
        (42.0, 42, True),
        (1e22, 10**22, True),
        (0.00005, "0.00005", True),
        (0.00005, "5e-05", True),
        ("3.10", "3.1", False),
        ("007", 7, False),
        (True, 1, False),
        ([1, 2], [2, 1], False),
        (["a"], '["a"]', False),
        ({"a": 1, "A": 2}, {"a": 2}, False),
        (2**63 + 1, 2**63, False),
    ],
)
def test_value_equality(store, first, second, is_equal):
    store.write("e", "k", first, source="a")
    verdict = store.write("e", "k", second, source="b")
    assert verdict.action == ("confirmed" if is_equal else "outweighed")
    assert verdict.belief.value == first
    assert type(store.read("e", "k").value) is type(first)


def test_entities_are_case_sensitive_and_sources_are_not(store):
    store.write(" Ada ", "k", "X", source="HR")
    store.write("ada", "k", "Y", source="hr")
    assert store.write("Ada", "k", "Z", source="hr").belief.source == "HR"
    assert [store.read(entity, "k").value for entity in ("Ada", "ada")] == ["Z", "Y"]


@pytest.mark.parametrize(
    ("invalid_fields", "message"),
    [
        ({"confidence": 0.9}, "did you mean 90"),
        ({"confidence": 250}, "0 to 100"),
        ({"confidence": float("nan")}, "0 to 100"),
        ({"confidence": True}, "not a number"),
        ({"value": None}, "retract"),
        ({"value": {1, 2}}, "not JSON"),
        ({"source": "  "}, "source is blank"),
        ({"observed_at": "2026-12-03"}, "in the future"),
        ({"valid_from": "soon"}, "2025-03-04"),
        ({"metadata": [1]}, "JSON object"),
    ],
)
def test_invalid_claim_error_suggests_fix(store, invalid_fields, message):
    with pytest.raises(InvalidInput, match=message):
        store.write(**{"entity": "e", "key": "k", "value": "X", "source": "a", **invalid_fields})
    assert is_empty(store)


def test_near_future_time_is_clamped_to_now(store, clock):
    store.write("e", "k", "X", source="a", observed_at="2026-12-01T09:00", valid_from="2026-12-01T09:00")
    assert store.read("e", "k").valid_from == clock.now
    assert store.write("e", "k", "Y", source="a").belief.value == "Y"


def test_source_can_correct_itself_when_clock_is_behind(store, clock):
    store.write("e", "k", "X", source="a")
    clock.advance(seconds=-5)
    assert store.write("e", "k", "Y", source="a").belief.value == "Y"


@pytest.mark.store_only("a server has a database")
def test_read_or_rejected_write_creates_no_database(store):
    with pytest.raises(InvalidInput):
        store.write("e", "k", None, "a")
    assert (store.read("e", "k"), store.why("e", "k"), store.history("e", "k")) == (None, None, [])
    assert (store.trust(), store.export(), store.reconcile().facts) == ([], "", 0)
    with pytest.raises(NotFound):
        store.retract("e", "k", source="a")
    assert not store.exists()


def test_namespaces_are_isolated(store):
    other = store.namespace("other")
    store.trust("a", 0.1)
    store.write("e", "k", "X", source="a", request_id="r")
    assert (other.read("e", "k"), other.search("x"), other.why("e", "k")) == (None, [], None)
    assert (other.trust(), other.review(disputed=True), is_empty(other)) == ([], [], True)
    assert other.write("e", "k", "Y", source="a", request_id="r").weights[0].votes[0].reliability == 0.7
    assert store.read("e", "k").value == "X"


def test_repeated_request_replays_verdict(store):
    first = store.write("e", "k", "X", source="a", request_id="r")
    store.write("e", "k", "Y", source="a")
    assert store.write("e", "k", "X", source="a", request_id="r") == first
    assert store.read("e", "k").value == "Y"


def test_history_lists_belief_periods(store, clock):
    times = []
    for step in (
        lambda: store.write("e", "k", "X", source="a"),
        lambda: store.write("e", "k", "Y", source="a"),
        lambda: store.write("e", "k", "y", source="b"),
        lambda: store.retract("e", "k", source="a"),
        lambda: store.retract("e", "k", source="b"),
    ):
        clock.advance(hours=1)
        times.append(step().at)
    periods = [(period.value, period.held_from, period.held_until) for period in store.history("e", "k")]
    assert periods == [("X", times[0], times[1]), ("y", times[1], times[4])]
    assert store.read("e", "k") is None


def test_repeated_claim_keeps_summary_and_metadata(store):
    store.write("e", "k", "X", source="a", summary="E has X", metadata={"page": 3})
    for source, confidence in (("a", 80), ("a", 80), ("b", 99)):
        belief = store.write("e", "k", "X", source=source, confidence=confidence).belief
        assert (belief.summary, belief.metadata) == ("E has X", {"page": 3})


def test_repeated_claim_keeps_omitted_summary_or_metadata(store):
    store.write("e", "k", "X", source="a", metadata={"page": 3})
    store.write("e", "k", "X", source="a", summary="E has X")
    store.write("e", "k", "X", source="a")
    store.reconcile()
    belief = store.read("e", "k")
    assert (belief.summary, belief.metadata) == ("E has X", {"page": 3})


def test_backfilled_claim_does_not_hide_later_claims(store):
    store.write("e", "k", "X", source="a", observed_at="2023")
    store.write("e", "k", "Z", source="a", observed_at="2025", valid_from="2025")
    store.write("e", "k", "W", source="a", valid_from="2010")
    assert [store.read("e", "k", as_of=year).value for year in ("2015", "2024", "2026")] == ["W", "X", "Z"]


def test_mutating_returned_value_does_not_affect_store(store):
    store.write("e", "k", ["x"], source="a").belief.value.append("y")
    assert store.write("e", "k", ["x"], source="b").belief.value == ["x"]


def test_trust_reevaluates_facts_and_can_be_cleared(store):
    for key in ("k", "other"):
        store.write("e", key, "X", source="a", confidence=90)
        store.write("e", key, "Y", source="b", confidence=70)
    store.trust("a", 0.2, key="k")
    assert [belief.value for belief in store.read_all("e")] == ["Y", "X"]
    assert store.history("e", "k")[-1].cause == "trust"
    store.trust("a", key="k", clear=True)
    assert store.read("e", "k").value == "X"
    assert store.trust("typo", clear=True) == store.trust("typo") == []
    with pytest.raises(InvalidInput, match=r"did you mean 0\.9"):
        store.trust("a", 90)


def test_concurrent_threads_lose_no_writes(store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.write("e", f"k{n % 2}", n % 3, source=f"s{n}"), range(60)))
    assert sum(len(group.sources) for key in ("k0", "k1") for group in store.why("e", key).values) == 60


def test_migrations_produce_current_tables(db):
    with Store(db) as store:
        store.write("e", "k", "X", source="a")
        with store._context.database._backend.engine.connect() as connection:
            context = MigrationContext.configure(connection, opts={"version_table": tables.VERSION_TABLE})
            differences = compare_metadata(context, tables.metadata)
    assert [difference for difference in differences if "bk_words" not in str(difference)] == []
    scripts = ScriptDirectory(migrate.__file__.replace("migrate.py", "migrations"))
    assert tuple(script.revision for script in scripts.walk_revisions())[::-1] == tables.REVISIONS


def test_cached_database_template_matches_migrated_database(tmp_path, monkeypatch):
    monkeypatch.setattr(migrate, "_SQLITE_SCHEMA_STATEMENTS", [])
    snapshots = []
    for name in ("first", "second"):
        with Store(tmp_path / name) as store:
            store.write("e", "k", name, source="a")
            assert [hit.value for hit in store.search("e")] == [name]
            with store._context.database._backend.engine.connect() as connection:
                schema_query = "SELECT name, sql FROM sqlite_master ORDER BY name"
                queries = (schema_query, f"SELECT * FROM {tables.VERSION_TABLE}", "PRAGMA journal_mode")
                snapshots.append([connection.exec_driver_sql(query).fetchall() for query in queries])
        monkeypatch.setattr(migrate, "_run_migrations", None)
    assert snapshots[0] == snapshots[1]


def test_export_moves_data_from_sqlite_to_postgresql(postgres, tmp_path):
    with Store(tmp_path / "old.db") as old, Store(postgres.create_database()) as new:
        for number in range(60):
            old.write(f"e{number % 25}", "k", f"v\\t{number % 3}\t\n", source=f"s{number % 4}")
        old.export(tmp_path / "record.jsonl", claims=True)
        new.import_claims(tmp_path / "record.jsonl")
        assert (new.export(), new.history("e1", "k")) == (old.export(), old.history("e1", "k"))
        assert new.search("e7 v")[0] == old.search("e7 v")[0]


def test_tokens_are_hashed_and_scoped_to_namespace(store, db):
    secret = store.namespace("team").tokens.create("bot", sources=["hr"])
    token = store.tokens.check(secret)
    assert (token.namespace, token.sources, token.admin, store.tokens.list()) == ("team", ["hr"], False, [])
    with store._context.database._backend.engine.connect() as connection:
        assert secret[3:] not in str(connection.exec_driver_sql("SELECT * FROM bk_tokens").fetchall())
    with pytest.raises(InvalidInput, match="Revoke it"):
        store.namespace("team").tokens.create("bot", any_source=True)
    with pytest.raises(NotFound):
        store.tokens.revoke("bot")
    assert store.namespace("team").tokens.revoke("bot").revoked_at
    assert store.tokens.check(secret) is None


@pytest.mark.parametrize("erase_all", [None, 0, False, ""])
def test_forget_without_scope_erases_nothing(store, erase_all):
    store.write("e", "k", "X", source="a")
    with pytest.raises(InvalidInput, match="exactly one of: an entity"):
        store.forget(None, all=erase_all)
    assert store.read("e", "k").value == "X"


def test_retry_of_superseded_claim_gives_warning(store):
    warnings = [store.write("e", "k", value, source="a", observed_at="2025").warning for value in "XXYX"]
    assert warnings[:3] == [None] * 3
    assert "use a later observed_at" in warnings[3]
    assert store.read("e", "k").value == "Y"


def test_value_listed_in_ruling_is_confirmed(store):
    store.schema("tags", many=True)
    store.write("e", "tags", "a", source="x")
    assert store.write("e", "tags", "a", source="p", force=True).action == "confirmed"
    store.write("e", "tags", ["a", "b"], source="p", force=True)
    assert [store.write("e", "tags", tag, source="x").action for tag in "bc"] == ["confirmed", "outweighed"]
    assert [group.value for group in store.why("e", "tags").values if not group.believed] == ["c"]


@pytest.mark.parametrize("timeout", [-1, float("nan"), float("inf"), "5"])
@pytest.mark.store_only("a server has its own model")
def test_invalid_timeout_is_rejected(store, timeout):
    with pytest.raises(InvalidInput, match="timeout must be"):
        store.remember("I like tea.", source="a", model=object(), timeout=timeout)
    with pytest.raises(InvalidInput, match="timeout must be"):
        Store(":memory:", timeout=timeout)
