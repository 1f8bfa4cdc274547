"""Applying each `would_change` suggestion of `why` must change the belief."""

import re

import pytest


@pytest.fixture
def make_disputed_store(make_store):
    def create_store():
        store = make_store()
        store.write("e", "k", "old", source="hr", confidence=50, observed_at="2020")
        for source, value, confidence in (("hr", "MIT", 100), ("cv", "mit", 80), ("blog", "Yale", 90)):
            store.write("e", "k", value, source=source, confidence=confidence, observed_at="2026-11-10")
        return store

    return create_store


def find_suggestion(store, pattern):
    (match,) = filter(None, (re.search(pattern, text) for text in store.why("e", "k").would_change))
    return match


def test_why_lists_values_with_sources_and_records(make_disputed_store):
    explanation = make_disputed_store().why("e", "k")
    assert [
        (group.value, group.believed, [backing.source for backing in group.sources])
        for group in explanation.values
    ] == [
        ("MIT", True, ["hr", "cv"]),
        ("Yale", False, ["blog"]),
    ]
    assert explanation.values[0].weight == pytest.approx(
        sum(backing.weight for backing in explanation.values[0].sources), abs=0.02
    )
    assert explanation.values[1].sources[0].record.agreement == 0
    assert [(claim.value, claim.status) for claim in explanation.earlier_claims] == [("old", "past")]


def test_suggests_minimum_number_of_new_sources(make_disputed_store):
    store = make_disputed_store()
    count = int(find_suggestion(store, r'(\d+) new, independent sources claiming "Yale"')[1])
    beliefs = [store.write("e", "k", "Yale", source=f"new{n}").belief.value for n in range(count)]
    assert beliefs == ["MIT"] * (count - 1) + ["Yale"]


def test_suggested_stated_change_changes_belief(make_disputed_store, clock):
    store = make_disputed_store()
    find_suggestion(store, "1 new source stating")
    assert store.write("e", "k", "Yale", source="new", valid_from=clock.now).belief.value == "Yale"


@pytest.mark.parametrize(("source", "offset"), [("blog", -0.05), ("hr", 0.05)])
def test_suggests_threshold_reliability(make_disputed_store, source, offset):
    store = make_disputed_store()
    threshold = float(find_suggestion(store, rf'reliability of "{source}" at ([\d.]+) or')[1])
    store.trust(source, threshold + offset)
    assert store.read("e", "k").value != "Yale"
    store.trust(source, threshold)
    assert store.read("e", "k").value == "Yale"


def test_suggested_retraction_changes_belief(make_disputed_store):
    store = make_disputed_store()
    find_suggestion(store, '"hr" retracting')
    assert store.retract("e", "k", source="hr").belief.value == "Yale"


def test_ruled_fact_has_single_suggestion(make_disputed_store):
    store = make_disputed_store()
    store.write("e", "k", "Brown", source="judge", force=True)
    explanation = store.why("e", "k")
    assert (explanation.ruling.source, explanation.values[0].value, explanation.belief.decided_by) == (
        "judge",
        "Brown",
        "person",
    )
    assert len(explanation.would_change) == 1
