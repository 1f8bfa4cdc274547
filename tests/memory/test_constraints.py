"""Constraints across facts: what violates one, what a violation does, and when it ends."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from beliefkit import InvalidInput, NotFound, Store

sqlite_only = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


def list_contested(store):
    return sorted((belief.entity, belief.key) for belief in store.review())


def write_facts(store, facts):
    return [store.write(*fact, source="crm") for fact in facts]


# Iranti's scenarios 9 to 16: conditions, path, shared facts, the conflicting fact, and a look-alike value.
SCENARIOS = {
    "9 launched before its date": (
        ["status.state == 'launched'", "launch.date > now()"],
        [],
        [("p", "status", {"state": "launched"})],
        ("p", "launch", {"date": "3 March 2027"}),
        {"date": "3 March 2026"},
    ),
    "10 completed with work left": (
        ["status.state == 'completed'", "tasks.remaining > '0'"],
        [],
        [("p", "status", {"state": "Completed"})],
        ("p", "tasks", {"remaining": 12}),
        {"remaining": 0, "done": 12},
    ),
    "11 hiring with no staff": (
        ["headcount.count == '0'", "contains(['hiring', 'expanding'], activity.state)"],
        [],
        [("t", "headcount", {"count": 0})],
        ("t", "activity", {"state": "hiring"}),
        {"state": "not hiring"},
    ),
    "12 approved while frozen": (
        ["budget.state == 'frozen'", "procurement.approved == `true`"],
        [],
        [("p", "budget", {"state": "frozen"})],
        ("p", "procurement", {"approved": True}),
        {"approved": False},
    ),
    "13 an active lead who has left": (
        ["lead.state == 'active'", "employment.state == 'departed'"],
        ["lead.person"],
        [("ann", "employment", {"state": "departed"})],
        ("t", "lead", {"person": "Ann", "state": "active"}),
        {"person": "Ann", "state": "former"},
    ),
    "14 active in a dissolved parent": (
        ["status == 'active'", "status == 'dissolved'"],
        ['"member of"'],
        [("org", "status", "dissolved"), ("t", "member of", "org")],
        ("t", "status", "active"),
        "inactive",
    ),
    "15 approved with a barred supplier": (
        ["approval.state == 'approved'", "compliance == 'barred'"],
        ["approval.suppliers[]"],
        [("acme", "compliance", "barred"), ("bolt", "compliance", "cleared")],
        ("p", "approval", {"state": "approved", "suppliers": ["bolt", "acme"]}),
        {"state": "approved", "suppliers": ["bolt"]},
    ),
    "16 led by a team whose lead has left": (
        ["status == 'staffed'", "employment == 'departed'"],
        ["team", "lead"],
        [
            ("ann", "employment", "departed"),
            ("red", "lead", "ann"),
            ("blue", "lead", "bob"),
            ("p", "status", "staffed"),
        ],
        ("p", "team", "red"),
        "blue",
    ),
}


@sqlite_only
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_iranti_scenario_is_flagged_in_either_order_and_its_consistent_variant_is_not(make_store, scenario):
    forbid, path, facts, conflict, consistent_value = SCENARIOS[scenario]
    for writes in (
        [*facts, conflict],
        [conflict, *reversed(facts)],
        [*facts, (*conflict[:2], consistent_value)],
    ):
        store = make_store()
        store.constraint("rule", forbid=forbid, path=path)
        write_facts(store, writes)
        contested = list_contested(store)
        assert (conflict[:2] in contested and len(contested) > 1) if conflict in writes else not contested


@pytest.mark.through_clients
def test_violation_contests_both_beliefs_until_its_cause_ends(store):
    forbid = ["status == 'deceased'", "meeting > now()"]
    assert store.constraint("no-meeting", forbid=forbid)[0].forbid == forbid
    store.write("bob", "status", "deceased", source="registry", confidence=95)
    verdict = store.write("bob", "meeting", "2027-02-01", source="calendar", confidence=50)
    assert verdict.action == "created" and verdict.contested and verdict.belief.contested
    assert "'no-meeting'" in verdict.warning and "'status' of 'bob'" in verdict.warning
    assert [belief.key for belief in store.review()] == ["meeting", "status"]
    (violation,) = store.why("bob", "status").violations
    assert [(fact.key, fact.value) for fact in violation.facts] == [
        ("meeting", "2027-02-01"),
        ("status", "deceased"),
    ]
    assert "conflicts with bob status: deceased" in store.context("bob meeting").text
    assert store.audit().violations == [violation]
    store.retract("bob", "meeting", source="calendar")
    assert list_contested(store) == [] and not store.read("bob", "status").contested
    assert store.constraint("no-meeting", clear=True) == store.constraint() == []


@sqlite_only
def test_comparison_with_now_follows_the_clock(store, clock):
    store.constraint("future", forbid=["status == 'launched'", "date > now()"])
    store.constraint("overdue", forbid=["status == 'open'", "now() >= date"])
    write_facts(
        store, [(e, k, v) for e in ("launched", "open") for k, v in (("status", e), ("date", "2026-12-05"))]
    )
    assert list_contested(store) == [("launched", "date"), ("launched", "status")]
    clock.advance(days=4)
    assert list_contested(store) == [("open", "date"), ("open", "status")]


@sqlite_only
def test_conditions_compare_as_the_store_does(store):
    store.schema("start", dates="dmy")
    store.schema("city", same={"Wien": "Vienna"})
    values = {"count": "1,200", "start": "03/04/2025", "end": "20 March 2025", "city": "Wien", "price": "$5"}
    write_facts(store, [("e", key, value) for key, value in (values | {"tags": ["a", "B"]}).items()])
    expected = {
        "count > '900'": True,
        "count == `1200`": True,
        "start > end": True,
        "start == '2025-04-03'": True,
        "end < '2025-03-21'": True,
        "city == 'vienna'": True,
        "city > '5'": False,
        "price > '4'": True,
        "price > '4 EUR'": False,
        "tags == 'b' && length(tags) > '1'": True,
        "tags != 'a'": False,
        "city && missing != 'x'": False,
        "city && missing == `null`": True,
        "abs(city) > '0'": False,
        "starts_with(city, 'wi')": True,
    }
    for condition in expected:
        store.constraint(condition, forbid=condition)
    assert {v.constraint for v in store.audit().violations} == {text for text in expected if expected[text]}


@sqlite_only
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"forbid": ["a > 0"]}, "cannot be parsed at position 4"),
        ({"forbid": ["'a' == 'b'"]}, "reads no key"),
        ({"forbid": ["__import__(a)"]}, "no function '__import__'"),
        ({"forbid": ["length(a, b)"]}, "argument count"),
        ({"forbid": ["a | [@, @][] | [@, @][]"]}, "builds a list"),
        ({"forbid": ["*.a"]}, "must name each key"),
        ({"forbid": ["a && now()"]}, "one side of a comparison"),
        ({"forbid": ["!" * 400 + "a"]}, "invalid"),
        ({"forbid": ["a" * 501]}, "over 500 characters"),
        ({"forbid": ["a", "b", "c"]}, "two conditions"),
        ({"forbid": ["a"], "path": ["b"]}, "two conditions"),
        ({"forbid": ["a", "b"], "path": ["c || d"]}, "several keys"),
        ({"forbid": [1]}, "must be text"),
        ({"forbid": ["a"], "clear": True}, "not both"),
    ],
)
def test_invalid_constraint_is_rejected(store, arguments, message):
    with pytest.raises(InvalidInput, match=message):
        store.constraint("rule", **arguments)
    with pytest.raises(NotFound):
        store.constraint("rule")


def test_schema_constraints_apply_to_existing_and_new_facts(store):
    write_facts(store, [("ann", "email", "A@x.org"), ("bob", "email", "a@x.org"), ("cy", "email", "c@x.org")])
    store.schema("email", unique=True)
    assert list_contested(store) == [("ann", "email"), ("bob", "email")]
    store.merge("ann", "bob")
    assert store.audit().violations == []
    store.unmerge("bob")
    assert len(store.audit().violations) == 1
    store.schema("email", unique=False)

    store.schema("manager", acyclic=True)
    store.schema("spouse", inverse="spouse")
    write_facts(store, [("ann", "manager", "Bob"), ("bob", "manager", "cy"), ("dan", "manager", "ann")])
    write_facts(store, [("ann", "spouse", "bob"), ("bob", "spouse", "Ann"), ("dan", "spouse", "eve")])
    assert list_contested(store) == []
    write_facts(store, [("cy", "manager", "ann"), ("cy", "spouse", "bob")])
    assert list_contested(store) == sorted(
        [("ann", "manager"), ("bob", "manager"), ("cy", "manager"), ("bob", "spouse"), ("cy", "spouse")]
    )


@sqlite_only
def test_ruling_and_owner_hold(store):
    store.schema("email", unique=True)
    store.owner("ann", entity="ann")
    store.write("ann", "email", "a@x.org", source="ann")
    store.write("bob", "email", "a@x.org", source="admin", force=True)
    store.write("cy", "email", "a@x.org", source="web", confidence=100)
    assert list_contested(store) == [("cy", "email")]
    assert len(store.why("ann", "email").violations[0].facts) == 3


@pytest.mark.parametrize("db", ["postgresql"], indirect=True)
def test_concurrent_writes_that_violate_a_constraint_together_are_flagged(store):
    store.schema("email", unique=True)
    store.schema("manager", acyclic=True)
    writer_count, round_count = 4, 4
    barrier = Barrier(writer_count, timeout=60)

    def run_writer(index):
        for number in range(round_count):
            barrier.wait()
            store.write(f"{number}/{index}", "email", f"{number}/{index // 2}", source=f"s{index}")
            barrier.wait()
            store.write(f"{number}/{index}", "manager", f"{number}/{(index + 1) % writer_count}", source="hr")

    with ThreadPoolExecutor(writer_count) as pool:
        list(pool.map(run_writer, range(writer_count)))
    assert len(list_contested(store)) == 2 * writer_count * round_count


def test_commands(cli):
    declared = cli(
        "constraint",
        "left",
        "--forbid",
        "status == 'active'",
        "--forbid",
        "status == 'gone'",
        "--path",
        "team",
    )
    assert declared.out == "left: forbids status == 'active' together with status == 'gone', along team\n"
    assert "No two entities" in cli("schema", "team", "--unique", "--acyclic", "--inverse", "member").out
    for fact in (("ann", "status", "active"), ("red", "status", "gone"), ("ann", "team", "red")):
        cli("write", *fact, "--source", "hr")
    assert (
        "Violates left: ann status = active; ann team = red; red status = gone"
        in cli("why", "red", "status").out
    )
    assert "(left)" in cli("review").out
    assert cli("constraint", "left", "--clear").out == "There are no constraints.\n"
    assert cli("constraint", "left").code == 1
    with Store("beliefkit.db") as store:
        assert store.exists() and list_contested(store) == []
