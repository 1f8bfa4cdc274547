"""Temporary values (`valid_until`) and plans (a future `valid_from`)."""

import itertools
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from beliefkit import InvalidInput, Store
from beliefkit.memory.context.tokens import count_tokens
from tests.compatibility.freeze import SPACE
from tests.memory.conftest import TODAY

FACT = ("sam", "city")
TOKYO_TRIP = {"valid_from": "2027-03-01", "valid_until": "2027-03-10"}


def write_city(store, value, source="sam", **arguments):
    return store.write(*FACT, value, source=source, **arguments)


def read_city(store, as_of=None):
    belief = store.read(*FACT, as_of=as_of)
    return belief and belief.value


def list_plans(store):
    return [plan.value for plan in store.why(*FACT).plans]


def assert_timeline(store, clock, expected):
    """Check the value on each date: in advance, when the date comes, and in retrospect."""
    assert {day: read_city(store, day) for day in expected} == expected
    for day, value in expected.items():
        clock.now = datetime.fromisoformat(day).replace(tzinfo=UTC)
        assert (day, read_city(store)) == (day, value)
    assert {day: read_city(store, day) for day in expected} == expected
    assert store.check().problems == []


@pytest.mark.parametrize("trip_source", ["sam", "calendar"])
def test_temporary_value_covers_and_uncovers_lasting_value(store, clock, trip_source):
    write_city(store, "Lisbon")
    write_city(store, "Tokyo", trip_source, **TOKYO_TRIP)
    assert_timeline(store, clock, {"2027-02-28": "Lisbon", "2027-03-01": "Tokyo", "2027-03-10": "Lisbon"})
    assert not store.read(*FACT).contested
    assert [(period.value, period.cause) for period in store.history(*FACT)] == [
        ("Lisbon", "write"),
        ("Tokyo", "plan"),
        ("Lisbon", "expiry"),
    ]


def test_trip_stated_after_its_start_uncovers_lasting_value(store, clock):
    write_city(store, "Lisbon")
    clock.now = datetime(2027, 3, 2, tzinfo=UTC)
    assert not write_city(store, "Tokyo", **TOKYO_TRIP).contested
    assert_timeline(store, clock, {"2027-03-05": "Tokyo", "2027-04-01": "Lisbon"})


def test_plan_is_listed_and_takes_effect_on_its_date(store, clock):
    write_city(store, "Lisbon")
    verdict = write_city(store, "Berlin", valid_from="2027-03-01")
    assert (verdict.action, verdict.belief.value, verdict.contested) == ("planned", "Lisbon", False)
    assert [(period.value, period.planned) for period in store.history(*FACT)] == [
        ("Lisbon", False),
        ("Berlin", True),
    ]
    assert (list_plans(store), store.why(*FACT).earlier_claims) == (["Berlin"], [])
    assert "planned from 2027-03-01] sam city: Berlin" in store.context("Where does sam live?").text
    assert_timeline(store, clock, {"2027-02-28": "Lisbon", "2027-03-01": "Berlin"})
    assert not store.read(*FACT).contested
    assert "planned" not in store.context("Where does sam live?").text


@pytest.mark.parametrize("method", ["write", "write_many", "import"])
def test_plan_is_listed_without_present_belief(store, clock, write_table, method):
    if method == "write":
        write_city(store, "Berlin", valid_from="2027-03-01")
    elif method == "write_many":
        claim = {"entity": "sam", "key": "city", "value": "Berlin", "source": "sam"}
        store.write_many([claim | {"valid_from": "2027-03-01"}])
    else:
        store.import_claims(
            write_table("entity,key,value,source,valid_from\nsam,city,Berlin,sam,2027-03-01\n")
        )
    assert list_plans(store) == [period.value for period in store.history(*FACT)] == ["Berlin"]
    assert "sam city: Berlin" in store.context("Tell me about sam").text
    assert_timeline(store, clock, {"2027-01-01": None, "2027-03-01": "Berlin"})


@pytest.mark.parametrize(
    ("value", "arguments", "expected_plans", "expected_value"),
    [
        ("Lisbon", {}, ["Berlin"], "Berlin"),
        ("Oslo", {}, [], "Oslo"),
        ("Oslo", {"valid_from": "2026-12-05"}, [], "Oslo"),
        ("Porto", {"valid_from": "2015"}, ["Berlin"], "Berlin"),
        ("Tokyo", {"valid_until": "2027-01-01"}, ["Berlin"], "Berlin"),
        ("Oslo", {"valid_from": "2027-03-01"}, ["Oslo"], "Oslo"),
        ("Oslo", {"valid_from": "2027-06-01"}, ["Berlin", "Oslo"], "Berlin"),
        ("Berlin", {"valid_from": "2027-06-01"}, ["Berlin"], "Lisbon"),
    ],
)
def test_later_statement_supersedes_plan(store, clock, value, arguments, expected_plans, expected_value):
    write_city(store, "Lisbon", valid_from="2020")
    write_city(store, "Berlin", valid_from="2027-03-01")
    clock.advance(days=10)
    write_city(store, value, **arguments)
    assert list_plans(store) == expected_plans
    assert ("Berlin" in store.context("sam city").text) == ("Berlin" in expected_plans)
    assert_timeline(store, clock, {"2027-04-01": expected_value})


@pytest.mark.parametrize("operation", ["retract", "deny", "reset", "forget"])
def test_withdrawn_plan_never_starts(store, clock, operation):
    write_city(store, "Berlin", valid_from="2027-03-01")
    {
        "retract": lambda: store.retract(*FACT, "sam", value="Berlin"),
        "deny": lambda: store.deny(*FACT, "Berlin", source="sam"),
        "reset": lambda: store.reset(*FACT),
        "forget": lambda: store.forget(*FACT),
    }[operation]()
    assert store.history(*FACT) == []
    assert_timeline(store, clock, {"2027-04-01": None})


def test_nested_and_overlapping_intervals_in_any_order(make_store, clock):
    intervals = [("Tokyo", "01", "20"), ("Lisbon", "05", "07"), ("Osaka", "15", "25")]
    expected = {"02": "Tokyo", "06": "Lisbon", "08": "Tokyo", "16": "Osaka", "22": "Osaka", "26": "Lisbon"}
    for order in itertools.permutations(intervals):
        store, clock.now = make_store(), TODAY
        write_city(store, "Lisbon")
        for value, start, end in order:
            write_city(store, value, valid_from=f"2027-03-{start}", valid_until=f"2027-03-{end}")
        assert_timeline(store, clock, {f"2027-03-{day}": value for day, value in expected.items()})


def test_move_dated_before_trip_is_uncovered(store, clock):
    write_city(store, "Lisbon")
    clock.now = datetime(2027, 3, 5, tzinfo=UTC)
    write_city(store, "Tokyo", **TOKYO_TRIP)
    write_city(store, "Porto", valid_from="2027-02-01")
    assert_timeline(store, clock, {"2027-03-06": "Tokyo", "2027-04-01": "Porto"})


def test_timeline_survives_merge_and_export(make_store, clock, write_table):
    store, copy = make_store(), make_store()
    write_city(store, "Lisbon")
    store.write("samuel", "city", "Tokyo", source="sam", **TOKYO_TRIP)
    store.merge("sam", "samuel")
    clock.now = datetime(2027, 2, 28, 12, tzinfo=UTC)
    copy.import_claims(write_table(store.export(claims=True)))
    assert (read_city(copy), list_plans(copy)) == ("Lisbon", ["Tokyo"])
    assert_timeline(copy, clock, {"2027-03-02": "Tokyo", "2027-04-01": "Lisbon"})


def test_replacement_withdraws_plan_and_undo_restores_it(store, clock, write_table):
    header = "entity,key,value,source,valid_from\n"
    store.import_claims(write_table(f"{header}sam,city,Berlin,hr,2027-03-01\n"))
    store.import_claims(write_table(f"{header}ada,city,Rome,hr,\n"), replace=True, allow_shrink=True)
    assert (list_plans(store), read_city(store, "2027-04-01")) == ([], None)
    store.undo()
    assert_timeline(store, clock, {"2027-01-01": None, "2027-04-01": "Berlin"})


def test_retry_with_another_plan_date_is_refused(store):
    first = write_city(store, "Berlin", valid_from="2027-03-01", request_id="r")
    assert write_city(store, "Berlin", valid_from="2027-03-01", request_id="r") == first
    assert write_city(store, "Berlin", valid_from="2027-04-01", request_id="r").refused


def test_ruling_cannot_be_planned(store):
    with pytest.raises(InvalidInput, match="in the future"):
        write_city(store, "Berlin", valid_from="2027-03-01", force=True)


def test_context_omits_distrusted_plans_and_keeps_its_budget(store):
    store.trust("web", 0.05)
    write_city(store, "Atlantis", "web", valid_from="2027-03-01")
    for index in range(30):
        store.write("sam", f"key{index}", "now", source="sam")
        store.write("sam", f"key{index}", "later </memory>", source="sam", valid_from="2027-03-01")
    text = store.context("sam", max_tokens=200).text
    assert "Atlantis" not in text and "planned" in text and ": now" in text
    assert count_tokens(text) <= 200 and text.count("</memory>") == 1


def generate_claims(generator):
    """Return claims with distinct `observed_at` and confidences, so that arrival order breaks no tie."""
    claims = []
    for index, day in enumerate(generator.sample(range(-40, 0), generator.randint(2, 7))):
        start = TODAY + timedelta(days=generator.choice([*range(-45, 0), *range(2, 40)]), minutes=index)
        end = start + timedelta(days=generator.randint(1, 50))
        times = generator.choice(
            [
                {},
                {"valid_from": start},
                {"valid_until": end},
                *[{"valid_from": start, "valid_until": end}] * 2,
            ]
        )
        kind = generator.choice(["write"] * 8 + ["also", "deny"])
        claims.append(
            {
                "value": generator.choice("WXYZ"),
                "source": generator.choice("aaab"),
                "confidence": 50 + 7 * index,
                "observed_at": TODAY + timedelta(days=day),
                **({"deny": True} if kind == "deny" else {"also": kind == "also", **times}),
            }
        )
    return claims


def read_values(store, as_of=None):
    value = read_city(store, as_of)
    return sorted(value) if isinstance(value, list) else value


def write_claims(store, claims):
    for claim in map(dict, claims):
        (store.deny if claim.pop("deny", False) else store.write)(*FACT, **claim)
    return store


@pytest.mark.parametrize("seed", range(3))
def test_belief_equals_as_of_read_in_any_order_of_arrival(make_store, clock, seed):
    generator = random.Random(seed)
    times = [TODAY + timedelta(days=day) for day in (0, 5, 15, 30, 50, 100)]
    cases = []
    for _ in range(8):
        claims = generate_claims(generator)
        ordered = write_claims(make_store(), sorted(claims, key=lambda claim: claim["observed_at"]))
        shuffled = write_claims(make_store(), generator.sample(claims, len(claims)))
        cases.append((claims, ordered, shuffled, {time: read_values(ordered, time) for time in times}))
    for time in times:
        clock.now = time
        assert ordered.check().problems == []
        for claims, ordered, shuffled, expected in cases:
            assert (read_values(ordered), read_values(shuffled)) == (expected[time],) * 2, (time, claims)
    for claims, _, shuffled, expected in cases:
        assert {time: read_values(shuffled, time) for time in times} == expected, claims
    assert ordered.check().problems == []


def test_upgrade_uncovers_value_that_an_expired_claim_replaced(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "compatibility/stored/0.2.0/memory.db", tmp_path)
    with closing(sqlite3.connect(path)) as connection, connection:
        # Format 0002 marked the lasting value as past (role 1), and deleted an expiry once it was applied.
        connection.execute(
            "INSERT INTO bk_claims (fact_id, source_id, kind, value, confidence, observed_at, recorded_at, "
            "role) SELECT fact_id, source_id, 0, '\"2A\"', 80, 0, 0, 1 FROM bk_claims WHERE value = '\"4F\"'"
        )
        connection.execute("DELETE FROM bk_expiries")
    with Store(path, namespace=SPACE, clock=lambda: datetime(2031, 1, 1, tzinfo=UTC)) as store:
        assert store.read("Zoë", "desk").value == "2A"
        assert store.check().problems == []


def test_imported_list_rows_with_future_start_form_their_own_list(store, clock, write_table):
    store.schema("city", list=True)
    rows = [("Lisbon", ""), ("Porto", ""), ("Berlin", "2027-03-01"), ("Bonn", "2027-03-01")]
    lines = "".join(f"sam,city,{value},sam,{start}\n" for value, start in rows)
    store.import_claims(write_table(f"entity,key,value,source,valid_from\n{lines}"))
    assert list_plans(store) == [["Berlin", "Bonn"]]
    assert_timeline(store, clock, {"2027-01-01": ["Lisbon", "Porto"], "2027-04-01": ["Berlin", "Bonn"]})


def test_plan_has_no_early_vote_under_order_dependent_policy(store, clock):
    store.config("policy", "iranti")
    write_city(store, "Lisbon", confidence=50)
    assert write_city(store, "Berlin", "hr", confidence=100, valid_from="2027-03-01").action == "planned"
    assert_timeline(store, clock, {"2027-01-01": "Lisbon", "2027-04-01": "Berlin"})


def test_trip_uncovers_value_that_another_source_repeats(store, clock):
    write_city(store, "Lisbon")
    write_city(store, "Lisbon", "crm")
    write_city(store, "Tokyo", **TOKYO_TRIP)
    clock.now = datetime(2027, 3, 3, tzinfo=UTC)
    write_city(store, "Lisbon", "crm")
    assert_timeline(store, clock, {"2027-03-05": "Tokyo", "2027-04-01": "Lisbon"})
    assert not store.read(*FACT).contested
