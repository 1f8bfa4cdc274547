"""The order, filters and counts of `review`."""

import pytest

pytestmark = pytest.mark.through_clients


def create_dispute(store, entity, key, sources, confidence=80):
    store.write(entity, key, "X", sources[0])
    store.write(entity, key, "Y", sources[1], confidence=confidence)


def get_entities(beliefs):
    return [belief.entity for belief in beliefs]


def test_least_certain_fact_is_first_and_ruled_fact_last(store):
    for entity, confidence in [("a", 10), ("b", 75), ("c", 80), ("d", 80)]:
        create_dispute(store, entity, "k", [f"{entity}1", f"{entity}2"], confidence)
    store.write("c", "k", "X", "ann", force=True)
    assert get_entities(store.review()) == ["d", "b"]
    assert get_entities(store.review(disputed=True)) == ["d", "b", "a", "c"]
    assert [
        queued.model_dump(exclude={"evidence_version", "violations", "premises"}) for queued in store.review()
    ] == [store.read(entity, "k").model_dump() for entity in "db"]


def test_high_impact_disputes_come_first_interleaved_by_key(store):
    create_dispute(store, "alone", "k", "pq")
    for number in range(8):
        create_dispute(store, f"city{number}", "city", "ab")
        create_dispute(store, f"staff{number}", "staff", "ab")
    store.reconcile()
    queue = get_entities(store.review())
    assert queue[:4] == ["city0", "staff0", "city1", "staff1"]
    assert [name for start in (0, 9) for name in get_entities(store.review(limit=9, offset=start))] == queue


def test_filters_and_counts_agree(store):
    for entity, key, sources in [("e1", "city", "ab"), ("e2", "staff", "ab"), ("e3", "staff", "ac")]:
        create_dispute(store, entity, key, sources)
    for source in "abc":
        store.trust(source, 0.7)
    for filters, entities, counts in [
        ({}, ["e1", "e2", "e3"], [("staff", 2), ("city", 1)]),
        ({"key": "staff"}, ["e2", "e3"], [("staff", 2)]),
        ({"source": "B"}, ["e1", "e2"], [("city", 1), ("staff", 1)]),
        ({"key": "city", "source": "c"}, [], []),
    ]:
        assert sorted(get_entities(store.review(**filters))) == entities
        assert [(key_count.key, key_count.facts) for key_count in store.review_counts(**filters)] == counts


def test_misspelled_filter_suggests_similar_name(store, caplog):
    create_dispute(store, "e", "City", ["survey", "register"])
    assert store.review(key="city", source="servey") == []
    assert "mean 'City'?" in caplog.text
    assert "mean 'survey'?" in caplog.text


def test_review_command_shows_probabilities_and_counts(cli):
    for key in ("city", "staff"):
        cli("write", "e", key, "X", "--source", "a")
        cli("write", "e", key, "Y", "--source", "b")
    output = cli("review", "--limit", 1).out
    assert output.count(f"{cli('review', '--json').json[0]['probability']:.0%}") == 2
    assert "2 contested facts" in output
    assert cli("review", "--counts", "--key", "city", "--format", "csv").out.split() == [
        "key,facts",
        "city,1",
    ]
