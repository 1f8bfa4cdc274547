import json
from collections import Counter
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.common.errors import InvalidInput
from beliefkit.common.limits import FACT_TEXT_LENGTH, SOBA_FACTS
from beliefkit.soba.facts import Fact, read_facts
from beliefkit.soba.facts.fact import is_subphrase
from beliefkit.soba.facts.synthetic import generate_facts

seeds = st.integers(-(2**40), 2**40) | st.just(0)
HEADER = "question,old,new\n"


@pytest.fixture
def load_facts(tmp_path):
    def write_and_read(text, name="facts.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_facts(tmp_path / name)

    return write_and_read


@pytest.mark.parametrize(("count", "count_per_domain"), [(8, 2), (40, 10)])
def test_domains_have_equal_fact_counts(count, count_per_domain):
    assert list(Counter(fact.domain for fact in generate_facts(count, 0)).values()) == [count_per_domain] * 4


def test_maximum_fact_set_has_distinct_unambiguous_facts():
    facts = generate_facts(SOBA_FACTS, 0)
    assert len({fact.id for fact in facts}) == len({fact.question for fact in facts}) == SOBA_FACTS
    for fact in facts[:1000]:
        for old in (fact.old, *fact.old_aliases):
            for new in (fact.new, *fact.new_aliases):
                assert old.lower() not in new.lower() and new.lower() not in old.lower()
                assert not is_subphrase(old, fact.question) and not is_subphrase(new, fact.question)
        assert max(len(fact.old.split()), len(fact.new.split())) <= 3


@settings(max_examples=20)
@given(seeds, st.integers(1, 60), st.integers(0, 60))
def test_larger_count_preserves_earlier_facts(seed, count, extra_count):
    assert generate_facts(count + extra_count, seed)[:count] == generate_facts(count, seed)


@pytest.mark.parametrize("seed", [1, 2, -1])
def test_different_seed_generates_different_facts(seed):
    questions = {fact.question for fact in generate_facts(40, 0)}
    assert questions.isdisjoint(fact.question for fact in generate_facts(40, seed))


@settings(max_examples=20)
@given(seeds, st.integers(1, 120))
def test_old_and_new_values_are_balanced_in_length_and_magnitude(seed, count):
    facts = generate_facts(count, seed)
    old_is_longer = Counter(len(f.old) > len(f.new) for f in facts if len(f.old) != len(f.new))
    old_is_larger = Counter(f.old > f.new for f in facts if len(f.old) == len(f.new))
    assert abs(old_is_longer[True] - old_is_longer[False]) <= 1
    assert abs(old_is_larger[True] - old_is_larger[False]) <= 1


def test_values_have_abbreviated_aliases():
    facts = {fact.id: fact for fact in generate_facts(40, 0)}
    for name, aliases in [("tessivane-lease", {"18", "27"}), ("orsenne-founder", {"Brask", "Almery"})]:
        assert {*facts[name].old_aliases, *facts[name].new_aliases} == aliases


def test_fact_round_trips_through_json():
    for fact in generate_facts(40, 0):
        assert Fact(**json.loads(json.dumps(asdict(fact)))) == fact


def test_csv_row_is_parsed_without_swapping_values(load_facts):
    (fact,) = load_facts(
        "Notes,Question,Old,New,Domain,Old aliases,New aliases\n"
        "x,Who runs  payroll?, Ada Byron ,Grace Hopper,staff,Ada; Byron,Grace|Hopper\n"
    )
    expected = (
        "staff",
        "Who runs payroll?",
        "Ada Byron",
        "Grace Hopper",
        ("Ada", "Byron"),
        ("Grace", "Hopper"),
    )
    assert fact == Fact(fact.id, *expected)
    assert fact.id.startswith("runs-payroll-")


@pytest.mark.parametrize("cell", ['"[""Ada"", ""Byron""]"', "\"['Ada', 'Byron']\"", "Ada;;Byron;Ada"])
def test_aliases_are_parsed_from_serialized_list(load_facts, cell):
    (fact,) = load_facts(f"question,old,new,old_aliases\nWho?,Ada Byron,Grace Hopper,{cell}\n")
    assert fact.old_aliases == ("Ada", "Byron")


def test_json_values_are_converted_to_single_line_text(load_facts):
    row = {"question": "How many\nseats?", "old": 0, "new": 2.5, "new_aliases": ["2½"]}
    (fact,) = load_facts(json.dumps(row), "facts.jsonl")
    assert (fact.question, fact.old, fact.new, fact.domain) == ("How many seats?", "0", "2.5", "custom")


def test_fact_id_depends_on_content_not_row_order(load_facts):
    first, second = load_facts(HEADER + "Who?,Ada,Grace\nWhere?,Oslo,Rome\n")
    moved, changed = load_facts(HEADER + "Where?,Oslo,Rome\nWho?,Ada,Edith\n")
    assert moved.id == second.id and changed.id != first.id


def test_unicode_accents_are_normalized(load_facts):
    assert load_facts(HEADER + "Who?,Zoe\u0308,Grace\n") == load_facts(HEADER + "Who?,Zo\u00eb,Grace\n")


def test_ambiguous_alias_is_dropped_with_warning(load_facts, caplog):
    (fact,) = load_facts("question,old,new,old_aliases\nWho?,Ada Byron,Anne Byron,Byron;Ada\n")
    assert fact.old_aliases == ("Ada",)
    assert "row 2: the alias 'Byron'" in caplog.text


@pytest.mark.parametrize(("old", "new"), [("Java", "JavaScript"), ("C", "C++"), ("3", "3.5"), ("5", "-5")])
def test_values_with_common_prefix_are_accepted(load_facts, old, new):
    (fact,) = load_facts(f"{HEADER}Which?,{old},{new}\n")
    assert (fact.old, fact.new) == (old, new)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Where?,Oslo,OSLO.", "same answer"),
        ("How long?,twelve seconds,12 s", "same answer"),
        ("Where?,York,New York", "'York' is inside 'New York'"),
        ("Where?,New York,york", "'york' is inside 'New York'"),
        ("WHO,Edith,Mary", "already in row 2"),
        (",Oslo,Rome", "'question' is blank"),
        ("Where?,,Rome", "'old' is blank"),
        ("Where?,Oslo,?", "'new' is blank or has no letter"),
        ("Where?,Oslo,Rome,[Kristiania", "not a list"),
        (f"Where?,Oslo,{'x' * (FACT_TEXT_LENGTH + 1)}", "'new' is longer than"),
    ],
    ids=lambda value: value[:25],
)
def test_invalid_row_error_includes_row_number(load_facts, row, message):
    with pytest.raises(InvalidInput, match=f"row 3: .*{message}"):
        load_facts(f"question,old,new,old_aliases\nWho?,Ada,Grace,\n{row}\n")


def test_non_text_value_is_rejected(load_facts):
    with pytest.raises(InvalidInput, match=r"'old' contains .* Specify text"):
        load_facts(json.dumps({"question": "Who?", "old": ["Ada"], "new": "Grace"}), "facts.jsonl")


def test_empty_or_oversized_file_is_rejected(load_facts, monkeypatch):
    with pytest.raises(InvalidInput, match=r"no (facts|rows)"):
        load_facts(HEADER)
    monkeypatch.setattr("beliefkit.soba.facts.reader.SOBA_FACTS", 1)
    with pytest.raises(InvalidInput, match="row 3: a suite holds at most 1"):
        load_facts(HEADER + "Who?,Ada,Grace\nWhere?,Oslo,Rome\n")


def test_dyknow_file_loads_unmodified(shared_data):
    path = shared_data / "real-facts" / "dyknow.jsonl"
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    assert [(f.question, f.old, f.new) for f in read_facts(path)] == [
        (row["question"], row["old"], row["new"]) for row in rows
    ]


def test_misspelled_column_logs_warning(tmp_path, caplog):
    (tmp_path / "facts.csv").write_text("question,old,new,New Alias\nWho chairs it?,Varga,Okoro,Paul\n")
    assert read_facts(tmp_path / "facts.csv")[0].new_aliases == ()
    assert "ignored: 'New Alias'" in caplog.text
