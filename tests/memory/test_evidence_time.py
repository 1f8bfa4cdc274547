"""Votes on a value that can change: aging, stated changes, lag, and what `reconcile` learns about them."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import Store
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY, to_micros
from beliefkit.memory.policies.base import Evidence, Vote
from beliefkit.memory.policies.pipeline import EvidencePolicy
from benchmarks.moving_customers import Score, StoreMemory, run_simulation
from tests.compatibility.freeze import SPACE


def read_state(store, entity="e", key="k"):
    belief = store.read(entity, key)
    return belief.value, belief.contested


def test_stated_move_outlasts_lagging_crm(store, clock):
    for index in range(20):
        for source in ("user", "crm"):
            store.write(f"c{index}", "city", "Lisbon", source)
    clock.advance(weeks=1)
    store.write("c0", "city", "Porto", "user", valid_from=clock.now)
    for _ in range(8):
        clock.advance(weeks=1)
        store.write("c0", "city", "Lisbon", "crm")
        assert read_state(store, "c0", "city") == ("Porto", True)
    store.write("c0", "city", "Porto", "crm")
    assert read_state(store, "c0", "city") == ("Porto", False)


@pytest.mark.parametrize("valid_from", ["2026-06-01", "2026-12-01"])
def test_user_corrects_own_city_against_two_proven_systems(store, valid_from):
    for index in range(12):
        for source in (f"c{index}", "crm", "billing"):
            store.write(f"c{index}", "city", "Lisbon", source)
    store.write("c0", "city", "Porto", "c0", valid_from=valid_from)
    assert read_state(store, "c0", "city") == ("Porto", True)


def test_stated_change_after_one_day_does_not_replace_stronger_claim(store, clock):
    store.write("e", "k", "DE11", "crm", confidence=100)
    clock.advance(days=1)
    store.write("e", "k", "GB99", "web", valid_from=clock.now)
    assert read_state(store) == ("DE11", True)


@pytest.mark.parametrize(("sources", "contested"), [("b", True), ("bc", False)])
def test_later_stated_change_wins(store, sources, contested):
    store.write("e", "k", "X", "a", confidence=90, valid_from="2020")
    for source in sources:
        store.write("e", "k", "Y", source, confidence=75, valid_from="2025")
    assert read_state(store) == ("Y", contested)
    assert store.read("e", "k", as_of="2022").value == "X"


@pytest.mark.parametrize(
    ("schema", "old_value", "new_value"),
    [
        ({}, "Ann", "Bob"),
        ({"list": True}, ["Ann", "Bob"], ["Ann"]),
        ({"list": True}, ["Ann", "Bob"], ["Ann", "Cy"]),
        ({"quantity": True}, 100, 140),
    ],
)
def test_newer_edition_of_another_source_wins(store, schema, old_value, new_value):
    store.schema("k", **schema)
    store.write("e", "k", old_value, "old", observed_at="2024-01-01")
    store.write("e", "k", new_value, "new", observed_at="2026-12-01")
    assert read_state(store) == (new_value, True)


@pytest.mark.parametrize(("age_days", "expected"), [(14 * 365, ("new", True)), (7, ("old", False))])
def test_two_earlier_sources_against_one_today(store, clock, age_days, expected):
    for source in "ab":
        store.write("e", "k", "old", source, observed_at=clock.now - timedelta(days=age_days))
    store.write("e", "k", "new", "user")
    assert read_state(store) == expected


def test_aging_applies_to_confusion_tables():
    def build_vote(id, value, days):
        likelihoods = {other: 1.5 * (other == value) for other in "XY"}
        return Vote(id, id, value, value, 80, days * MICROSECONDS_PER_DAY, None, id, likelihoods=likelihoods)

    for days, expected in ((7, "X"), (3650, "Y")):
        votes = [build_vote(1, "X", 0), build_vote(2, "X", 0), build_vote(3, "Y", days)]
        decision = EvidencePolicy().decide(Evidence(votes, base_rates={"X": -0.7, "Y": -0.7}))
        assert decision.winner.value == expected
        assert "confuses" in decision.reason


def test_claim_ages_from_its_observation(store):
    store.write("e", "k", "Porto", "guide", valid_from="2015")
    store.write("e", "k", "Madrid", "web", confidence=40)
    assert read_state(store) == ("Porto", False)


def test_distrusted_source_cannot_erase_votes_by_stating_change(store, clock):
    store.trust("web", 0.3)
    store.write("e", "k", "X", "a")
    clock.advance(days=60)
    store.write("e", "k", "Y", "web", confidence=100, valid_from=clock.now)
    assert read_state(store) == ("X", False)


def test_unstated_revision_contests_but_does_not_overturn(store, clock):
    for source in "abcde":
        store.trust(source, 0.9)
        store.write("e", "k", "X", source)
    clock.advance(days=7)
    store.write("e", "k", "Y", "a")
    assert read_state(store) == ("X", True)
    store.write("e", "k", "Y", "b")
    assert read_state(store) == ("Y", False)


def test_lag_is_learned_and_is_not_an_error(store, clock):
    entities = [f"c{index}" for index in range(6)]

    def write_cities(city, sources, **options):
        for entity in entities:
            for source in sources:
                store.write(entity, "city", city, source, **options)

    write_cities("Lisbon", ["user", "app", "crm"])
    clock.advance(days=10)
    write_cities("Porto", ["user", "app"], valid_from=clock.now)
    clock.advance(days=140)
    write_cities("Lisbon", ["crm"])
    store.reconcile()
    assert store.trust("crm")[0].checked == store.trust("crm")[0].agreed
    assert store.trust("crm")[0].lag_days is None
    clock.advance(days=10)
    write_cities("Porto", ["crm"])
    store.reconcile()
    assert {record.source: record.lag_days for record in store.trust()} == {"app": 23, "crm": 150, "user": 23}

    clock.advance(days=10)
    store.write("c0", "city", "Oslo", "user", valid_from=clock.now)
    clock.advance(days=140)
    store.write("c0", "city", "Porto", "crm")
    assert store.read("c0", "city").value == "Oslo"


def test_half_life_is_learned_per_key_and_can_be_overridden(store, clock):
    for month in range(3):
        for index in range(20):
            store.write(f"e{index}", "born", "1990", "shop")
            store.write(f"e{index}", "price", 10 + month, "shop")
        clock.advance(days=180 if month == 0 else 30)
    store.reconcile()
    assert store.schema("born").learned_half_life_days > 4 * 365
    assert store.schema("price").learned_half_life_days < 60
    for key in ("born", "price"):
        for source in "ab":
            store.write("x", key, "old", source, observed_at=clock.now - timedelta(days=365))
        store.write("x", key, "new", "c")
    assert (store.read("x", "born").value, store.read("x", "price").value) == ("old", "new")
    assert store.schema("price", half_life="20y").learned_half_life_days < 60
    assert store.read("x", "price").value == "old"


def test_why_explains_dated_verdict(store):
    for source in "ab":
        store.write("e", "k", "Yale", source, observed_at="2024-12-01")
    store.write("e", "k", "MIT", "user")
    explanation = store.why("e", "k")
    assert '"Yale" keeps 22% of 246.5' in explanation.reason
    assert "span 2 years, and the key's half-life is 365 days" in explanation.reason
    assert explanation.values[1].sources[0].note == "keeps 22% of 123.2: 2 years older than the newest vote"
    assert explanation.would_change[0].startswith('1 new source claiming "Yale"')
    assert any("half-life" in step for step in explanation.would_change)


VOTE_SPECS = st.lists(
    st.tuples(st.sampled_from("XYZ"), st.integers(1, 100), st.integers(0, 2000), st.booleans()),
    min_size=2,
    max_size=8,
)


def decide_specs(specs, time_unit=MICROSECONDS_PER_DAY):
    votes = [
        Vote(n, n, value, value, confidence, time * time_unit, time * time_unit if is_stated else None, n)
        for n, (value, confidence, time, is_stated) in enumerate(specs)
    ]
    return EvidencePolicy().decide(Evidence(votes))


@settings(max_examples=60, derandomize=True)
@given(VOTE_SPECS)
def test_time_only_reduces_weights_whatever_the_arrival_order(specs):
    decision, undated = decide_specs(specs), decide_specs(specs, time_unit=0)
    assert all(0 <= weight <= undated.weights[id] for id, weight in decision.weights.items())
    assert decide_specs(specs[::-1]).totals == decision.totals


@settings(max_examples=60, derandomize=True)
@given(VOTE_SPECS)
def test_votes_within_one_day_are_a_plain_vote(specs):
    specs = [(value, confidence, time, False) for value, confidence, time, _ in specs]
    assert decide_specs(specs, MICROSECONDS_PER_DAY // 2001).weights == decide_specs(specs, 0).weights


def test_simulation_meets_documented_rates():
    score, memory = Score(), StoreMemory()
    with memory.store:
        run_simulation(memory, score, seed=7, lag_weeks=8)
    assert score.right_count >= 0.95 * score.belief_count
    assert score.lagging_right_count >= 0.9 * score.lagging_count
    assert score.silent_error_count < 0.01 * score.belief_count


def test_backup_restores_learned_times(store, clock, tmp_path):
    for source in ("user", "crm"):
        store.write("e", "k", "Lisbon", source)
    clock.advance(days=10)
    store.write("e", "k", "Porto", "user", valid_from=clock.now)
    clock.advance(days=20)
    store.write("e", "k", "Lisbon", "crm")
    clock.advance(days=10)
    store.write("e", "k", "Porto", "crm")
    store.reconcile()
    store.backup(tmp_path / "all.backup")
    with Store(tmp_path / "restored.db", clock=clock) as restored:
        restored.restore(tmp_path / "all.backup")
        assert restored.trust("crm")[0].lag_days == store.trust("crm")[0].lag_days == 70
        assert restored.schema("k").learned_half_life_days == store.schema("k").learned_half_life_days == 180


def test_upgrade_links_repeats_and_revisions(tmp_path, clock):
    path = shutil.copy(Path(__file__).parents[1] / "compatibility/stored/0.2.0/memory.db", tmp_path)
    move_time = to_micros(clock.now - timedelta(days=7))
    # Rows as format 0002 stored them: id, source_id, value, observed_at, valid_from, role and first_id.
    rows = [
        (9001, 901, '"Lisbon"', move_time - MICROSECONDS_PER_DAY, None, 1, None),
        (9002, 902, '"Lisbon"', move_time - MICROSECONDS_PER_DAY, None, 1, None),
        (9003, 901, '"Porto"', move_time, move_time, 0, None),
        (9004, 902, '"Lisbon"', to_micros(clock.now), None, 0, 9002),
    ]
    with closing(sqlite3.connect(path)) as connection, connection:
        (namespace_id,) = connection.execute(
            "SELECT id FROM bk_namespaces WHERE name = ?", [SPACE]
        ).fetchone()
        connection.execute("INSERT INTO bk_facts VALUES (900, ?, 'sam', 'home')", [namespace_id])
        connection.executemany(
            "INSERT INTO bk_sources (id, namespace_id, folded, name) VALUES (?, ?, ?, ?)",
            [(901, namespace_id, "sam", "sam"), (902, namespace_id, "billing", "billing")],
        )
        connection.executemany(
            "INSERT INTO bk_claims (id, source_id, value, observed_at, valid_from, role, first_id, fact_id, "
            "kind, confidence, recorded_at) VALUES (?, ?, ?, ?, ?, ?, ?, 900, 0, 80, 0)",
            rows,
        )
    with Store(path, namespace=SPACE, clock=clock) as store:
        store.trust("billing", 0.95)
        store.write("sam", "home", "Porto", "sam")
        assert read_state(store, "sam", "home") == ("Porto", True)
