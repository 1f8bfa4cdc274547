import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import Store
from tests.memory.conftest import FakeClock

pytestmark = pytest.mark.through_clients

HEADER = "entity,key,value,source\n"


@pytest.fixture(autouse=True)
def list_schema(store):
    store.schema("k", list=True, split=",")


def write_values(store, *values, entity="e"):
    return [store.write(entity, "k", value, source=f"s{n}") for n, value in enumerate(values)][-1]


def format_rows(source, members, entity="e"):
    return "".join(f"{entity},k,{member},{source}\n" for member in members)


def test_list_equality_ignores_order_and_format(store):
    belief = write_values(store, "INR,BTN", " btn , inr,", ["INR", "BTN", "BTN"], '["BTN", "INR"]').belief
    assert (belief.value, belief.alternatives, belief.contested) == (["BTN", "INR"], [], False)
    assert [len(member.sources) for member in belief.members] == [4, 4]


@pytest.mark.parametrize(
    ("lists", "expected_members", "contested"),
    [
        (["a", "a,b"], "ab", True),
        (["a", "a,b", "a,b"], "ab", False),
        (["a", "a", "a,b"], "ab", True),
        (["a", "a", "a", "a,b"], "a", True),
        (["a"] * 6 + ["a,b"], "a", False),
        (["old", "n", "n"], "n", True),
        (["a,b", "b,c", "a,c"], "abc", True),
        (["x", "y"], "xy", True),
        (["x", "y", "z"], "x", True),
    ],
)
def test_omission_is_weaker_evidence_than_inclusion(store, lists, expected_members, contested):
    belief = write_values(store, *lists).belief
    assert (belief.value, belief.contested) == (list(expected_members), contested)


def test_members_have_sources_and_probability(store):
    belief = write_values(store, "a,b", "a,b", "a", "a", "a,typo", "a,b").belief
    assert [(member.value, member.believed, len(member.sources)) for member in belief.members] == [
        ("a", True, 6),
        ("b", True, 3),
        ("typo", False, 1),
    ]
    first, second, typo = (member.probability for member in belief.members)
    assert 1 > first > second > 0.5 > typo


def test_additive_values_have_members(store):
    store.schema("k", many=True)
    write_values(store, "tea", "tea", "chess")
    assert store.read("e", "k").value == ["chess", "tea"]
    chess, tea = store.read("e", "k").members
    assert (chess.sources, tea.sources, chess.probability < tea.probability) == (["s2"], ["s0", "s1"], True)
    ruled_members = store.write("e", "k", ["tea", "go"], source="me", force=True).belief.members
    assert [(member.value, member.believed, member.probability) for member in ruled_members] == [
        ("tea", True, 1),
        ("go", True, 1),
        ("chess", False, 0),
    ]


@pytest.mark.parametrize("observed_at", [None, "2026-01-01"])
def test_imported_rows_form_list_that_next_import_replaces(store, write_table, observed_at):
    store.schema("k", list=False)
    store.import_claims(write_table(HEADER + format_rows("s", "abc")), observed_at=observed_at)
    assert store.read("e", "k").value == "c"
    store.schema("k", list=True)
    assert store.read("e", "k").value == ["a", "b", "c"]
    store.import_claims(write_table(HEADER + format_rows("s", "abd")), observed_at=observed_at)
    assert store.why("e", "k").values[0].sources[0].value == ["a", "b", "d"]
    assert store.retract("e", "k", "s", value="d").belief.value == ["a", "b"]
    assert store.write("e", "k", "z", source="s").belief.value == ["z"]


def test_list_from_rows_keeps_history_summary_and_merges(store, write_table):
    content = (
        "entity,key,value,observed_at,summary\ne,k,a,2020,First\ne,k,b,2020,\ne,k,a,2024,\nE2,k,c,2024,\n"
    )
    store.import_claims(write_table(content), source="s")
    past_belief = store.read("e", "k", as_of="2021")
    assert (past_belief.value, past_belief.summary, store.read("e", "k").value) == (
        ["a", "b"],
        "First",
        ["a"],
    )
    store.merge("e", "E2")
    assert store.read("e", "k").value == ["a", "c"]
    store.unmerge("E2")
    assert store.read("e", "k").value == ["a"]


def test_rulings_owners_zero_trust_and_changes_apply_to_lists(store, clock):
    write_values(store, "a,b", "a,b", "a,c")
    store.owner("s2")
    assert [(member.value, member.believed) for member in store.read("e", "k").members] == [
        ("a", 1),
        ("c", 1),
        ("b", 0),
    ]
    store.owner("s2", clear=True)
    store.trust("s2", 0)
    assert [member.value for member in store.read("e", "k").members] == ["a", "b"]
    clock.advance(days=120)
    assert store.write("e", "k", "a", source="new", valid_from="2027-03-05").belief.value == ["a"]
    ruled_belief = store.write("e", "k", "z,a", source="me", force=True).belief
    assert (ruled_belief.value, [member.probability for member in ruled_belief.members]) == (
        ["z", "a"],
        [1, 1, 0],
    )
    assert not store.write("e", "k", ["a", "z"], source="late").contested


def test_would_change_suggestion_changes_list(store):
    write_values(store, "a,b", "a,b", "a,b", "a")
    count = int(store.why("e", "k").would_change[0].split()[0])
    belief_values = [store.write("e", "k", "a", source=f"new{n}").belief.value for n in range(count)]
    assert belief_values[-2:] == [["a", "b"], ["a"]]


def test_omission_weighs_more_from_source_with_complete_lists(store, write_table):
    content = HEADER
    for n in range(12):
        content += "".join(format_rows(source, "xyz", f"e{n}") for source in ("full1", "full2", "full3"))
        content += "".join(
            format_rows(source, "x", f"e{n}") for source in ("short1", "short2", "short3", "short4")
        )
    content += format_rows("full1", "ab", "one") + "".join(
        format_rows(f"short{n}", "a", "one") for n in range(1, 5)
    )
    content += (
        format_rows("full1", "ab", "two")
        + format_rows("full2", "a", "two")
        + format_rows("full3", "a", "two")
    )
    store.import_claims(write_table(content))
    assert [store.read(entity, "k").value for entity in ("one", "two")] == [["a", "b"], ["a"]]


@pytest.mark.parametrize("policy", ["evidence", "iranti"])
@settings(max_examples=15)
@given(st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=3), min_size=1, max_size=5))
def test_rows_equal_list_writes_and_round_trip(tmp_path_factory, policy, lists):
    path = tmp_path_factory.mktemp("lists") / "claims.csv"
    with Store(":memory:", clock=FakeClock()) as store:
        write_store, restored_store = store.namespace("written"), store.namespace("restored")
        for target_store in (store, write_store):
            target_store.schema("k", list=True)
            target_store.config("policy", policy)
        path.write_text(HEADER + "".join(format_rows(f"s{n}", members) for n, members in enumerate(lists)))
        store.import_claims(path)
        belief = store.read("e", "k")
        assert belief == write_values(write_store, *lists).belief
        assert belief.value == [member.value for member in belief.members if member.believed]
        assert belief.probability + sum(alternative.probability for alternative in belief.alternatives) <= 1
        store.export(path, claims=True, format="csv")
        restored_store.import_claims(path)
        assert restored_store.export(claims=True) == store.export(claims=True)
        assert restored_store.why("e", "k").values == store.why("e", "k").values
