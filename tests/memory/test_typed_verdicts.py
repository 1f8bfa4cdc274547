"""Typed verdicts hold no user text, and the columnar and the per-fact evaluation store the same rows."""

import json
import random
from itertools import pairwise

import pytest
from sqlalchemy import select

from beliefkit import Store
from beliefkit.memory.db.tables import beliefs, verdicts
from beliefkit.memory.jobs.column_evaluation import ColumnEvaluator
from beliefkit.memory.jobs.decision_counts import DecisionCounts
from beliefkit.memory.policies import decide
from beliefkit.memory.repository import verdicts as verdict_repository
from tests.memory.test_search import fetch_rows

SELECT_VERDICTS = select(*verdicts.c["fact_id", "cause", "action", "reason", "belief", "typed", "is_change"])
SELECT_BELIEFS = select(*(column for column in beliefs.c if column.name != "document"))


def generate_claims(generator, entity_count, sources):
    """Return claims with confused labels, a copier, several spellings, old dates and some summaries."""
    claims = []
    for entity in range(entity_count):
        label = generator.choice(["cat", "cat", "dog", "fox"])
        for source in generator.sample(sources, generator.choice([1, *[len(sources) - 1] * 5])):
            is_confused = label == "dog" and source in "ab"
            claimed_values = {
                "animal": "fox" if is_confused else generator.choices([label, "dog"], [9, 1])[0],
                "city": generator.choices([f"Town {entity}", f"town {entity}", "Rome", "Oslo"], [6, 1, 2, 2])[
                    0
                ],
            }
            claims += [
                {
                    "entity": f"e{entity}",
                    "key": key,
                    "value": value,
                    "source": source,
                    "confidence": generator.choice([80, 80, 55.5]),
                    "summary": f"Seen by {source}." if generator.random() < 0.2 else None,
                    "metadata": {"row": len(claims)} if generator.random() < 0.2 else None,
                    "observed_at": "2025-06-01" if generator.random() < 0.02 else None,
                }
                for key, value in claimed_values.items()
            ]
    return claims


def build_history(store, seed):
    generator = random.Random(seed)
    store.import_claims(generate_claims(generator, 100, "abcdef"))
    store.import_claims(generate_claims(generator, 20, "fg"))
    store.trust("c", 0.9)
    store.trust("d", copies="e")
    store.owner("a", entity="e3")
    for index in range(30):
        store.write(f"e{index}", "city", "Rome", "h")
    store.read("e1", "city")
    reconciliation = store.reconcile()
    assert store.check().ok
    rows = [
        sorted(fetch_rows(store, statement), key=lambda row: row.fact_id)
        for statement in (SELECT_VERDICTS, SELECT_BELIEFS)
    ]
    return reconciliation, *rows, store.export(claims=True), store.trust()


def test_columns_and_objects_store_the_same_history(clock, monkeypatch):
    with Store(":memory:", clock=clock) as store:
        from_columns = build_history(store, seed=1)
    monkeypatch.setattr(ColumnEvaluator, "evaluate_facts", lambda _, ids, __: (DecisionCounts(), ids))
    with Store(":memory:", clock=clock) as store:
        from_objects = build_history(store, seed=1)
    assert from_columns[0].confusion_keys == ["animal"]
    for column_part, object_part in zip(from_columns, from_objects, strict=True):
        assert column_part == object_part


def test_stored_verdict_holds_no_text_and_reads_as_it_was_returned(store):
    returned = [
        store.write("sam", "city", "Paris", "crm", summary="From the form.", metadata={"page": 2}),
        store.write("sam", "city", "paris", "crm"),
        store.write("sam", "city", "Rome", "web", confidence=60),
    ]
    for row in fetch_rows(store, SELECT_VERDICTS):
        assert (row.reason, row.belief) == ("", None)
        assert not any(text in row.typed for text in (b"aris", b"Rome", b"crm", b"form"))
    explanation, last = store.why("sam", "city"), returned[-1]
    assert (explanation.belief, explanation.reason) == (last.belief, last.reason)
    exported = [
        verdict
        for line in store.export(claims=True, format="jsonl").splitlines()
        for verdict in json.loads(line).get("verdicts", ())
    ]
    assert exported == [
        verdict.model_dump(mode="json", exclude={"id", "warning", "refused"}) for verdict in returned
    ]
    assert returned[-1].belief.summary == "From the form."


@pytest.mark.parametrize("is_batch", [False, True])
def test_change_flag_marks_a_new_value_or_contested_state(store, is_batch):
    claims = [
        {"entity": "sam", "key": "city", "value": value, "source": source}
        for source, value in zip("abcdef", ["Paris", "Rome", "Rome", "Rome", "Rome", "Rome"], strict=True)
    ]
    returned = store.write_many(claims) if is_batch else [store.write(**claim) for claim in claims]
    states = [None, *((verdict.belief.value, verdict.contested) for verdict in returned)]
    flags = [row.is_change for row in fetch_rows(store, SELECT_VERDICTS.order_by(verdicts.c.id))]
    assert flags == [before != after for before, after in pairwise(states)]
    assert set(flags) == {0, 1}


def test_second_reconcile_stores_nothing(store, monkeypatch):
    store.import_claims(generate_claims(random.Random(2), 20, "abc"))
    before = fetch_rows(store, SELECT_VERDICTS)
    monkeypatch.setattr(
        verdict_repository.index, "update_index", lambda _, *ids: pytest.fail(str(ids)) if any(ids) else None
    )
    assert store.reconcile().changed == 0
    assert fetch_rows(store, SELECT_VERDICTS) == before


def generate_dated_claims(generator, fact_count):
    """Return disputes across dates, with repeats, zero confidences and an agent for two of the sources."""
    return [
        {
            "entity": f"e{entity}",
            "key": "status",
            "value": value,
            "source": source,
            "confidence": generator.choice([0, 60, 80, 80, 95]),
            "agent": "bot" if source in "de" else f"agent {source}",
            "observed_at": f"2025-{month:02}-15",
        }
        for entity in range(fact_count)
        for source in generator.sample("abcde", generator.randint(2, 4))
        for value in [generator.choice(["open", "paid", "lost"])]
        for month in sorted(generator.sample(range(1, 13), generator.choice([1, 1, 2])))
    ]


def test_disputes_across_dates_are_decided_in_columns_as_from_objects(clock, monkeypatch):
    def import_claims():
        with Store(":memory:", clock=clock) as store:
            store.import_claims(generate_dated_claims(random.Random(3), 80))
            rows = sorted(fetch_rows(store, SELECT_VERDICTS), key=lambda row: row.fact_id)
            documents = [row.document for row in fetch_rows(store, select(beliefs.c.document))]
            return rows, store.export(claims=True, format="jsonl"), documents.count(None)

    rows, exported, column_count = import_claims()
    assert column_count > 30
    assert "older than the newest vote" in exported
    monkeypatch.setattr(ColumnEvaluator, "evaluate_facts", lambda _, ids, __: (DecisionCounts(), ids))
    assert import_claims() == (rows, exported, 0)
    monkeypatch.setattr(decide, "get_reason_code", lambda *_: None)
    monkeypatch.setattr(decide, "decide_unanimous", lambda _: None)
    text_rows, text_export, _ = import_claims()
    assert not any(row.typed for row in text_rows)
    assert text_export == exported
