"""Ties between tables, and probabilities on keys whose sources have only each other's agreement."""

from random import Random
from statistics import mean

import pytest

import beliefkit

TABLES = {
    "a": "id,country,revenue\nA,USA,\nB,France,500\n",
    "b": "id,country,revenue\nA,US,\nB,France,300\n",
    "c": "id,country,revenue\nA,US,\nB,France,\n",
}


def import_rows(store, write_table, rows):
    lines = "".join(
        f"e{n},k,{value},s{source}\n" for n, row in enumerate(rows) for source, value in enumerate(row)
    )
    store.import_claims(write_table(f"entity,key,value,source\n{lines}"))


@pytest.mark.parametrize("is_quantity", [False, True])
@pytest.mark.parametrize(("order", "expected"), [("abc", "500"), ("bac", "300"), ("cab", "500")])
def test_first_table_wins_tie_despite_records_on_other_keys(store, write_table, order, expected, is_quantity):
    if is_quantity:
        store.schema("revenue", quantity=True)
    for source in order:
        store.import_claims(write_table(TABLES[source]), wide=True, entity_column="id", source=source)
    explanation = store.why("B", "revenue")
    assert (explanation.belief.value, explanation.belief.contested) == (expected, True)
    assert "other keys do not break a tie" in explanation.reason


@pytest.mark.parametrize(("order", "expected"), [("abc", "500"), ("bac", "300")])
def test_first_table_wins_tie_in_combine(tmp_path, order, expected):
    for source, text in TABLES.items():
        (tmp_path / f"{source}.csv").write_text(text)
    beliefkit.combine([tmp_path / f"{source}.csv" for source in order], on="id", out=tmp_path / "out.csv")
    assert f"B,France,{expected}" in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize(
    ("record_key", "confidences", "expected"),
    [("other", (80, 80), ("X", True)), ("k", (80, 80), ("Y", False)), ("k", (90, 70), ("Y", False))],
)
def test_only_record_on_same_key_breaks_tie(store, record_key, confidences, expected):
    for n in range(20):
        for source, value in ("aX", "bY", "cY"):
            store.write(f"e{n}", record_key, value, source)
    store.write("e", "k", "X", "a", confidence=confidences[0])
    belief = store.write("e", "k", "Y", "b", confidence=confidences[1]).belief
    assert (belief.value, belief.contested) == expected


def test_pair_that_never_differs_counts_as_one_source_until_rulings(store, write_table):
    import_rows(store, write_table, [(f"x{n}", f"x{n}", f"y{n}") for n in range(100)])
    explanation = store.why("e0", "k")
    belief = explanation.belief
    assert (belief.value, belief.contested) == ("x0", False)
    assert belief.alternatives[0].probability <= belief.probability < 0.55
    assert "may share an origin" in explanation.reason

    rulings = "".join(f"e{n},k,x{n}\n" for n in range(80, 100))
    store.import_claims(write_table(f"entity,key,ruling\n{rulings}"), rulings=True)
    assert store.read("e0", "k").probability > 0.75


def test_majority_keeps_its_probability_if_each_source_is_sometimes_outvoted(store, write_table):
    rows = [[f"y{n}" if source == max(0, n % 10 - 7) else f"x{n}" for source in range(3)] for n in range(100)]
    import_rows(store, write_table, rows)
    assert store.read("e0", "k").probability > 0.6


def test_dispute_on_key_with_few_values_is_calibrated(store, write_table):
    rng = Random(0)
    truth = [rng.randrange(5) for _ in range(150)]
    rows = [
        [value if rng.random() < 0.6 else (value + rng.randrange(1, 5)) % 5 for _ in "ab"] for value in truth
    ]
    import_rows(store, write_table, rows)
    disputed = [store.read(f"e{n}", "k") for n, (first, second) in enumerate(rows) if first != second]
    # Either claimed value has likelihood 0.6 * 0.1, and each of the other three has 0.1 * 0.1.
    assert mean(belief.probability for belief in disputed) == pytest.approx(0.06 / 0.15, abs=0.03)


def test_confusion_tables_of_three_sources_do_not_give_certainty(store, write_table):
    """Two sources share a bias toward "yes", which the tables cannot tell from accuracy."""
    rng = Random(0)
    truth = [rng.random() < 0.3 for _ in range(200)]
    rows = []
    for value in truth:
        is_misleading = rng.random() < 0.3
        rows.append([value or is_misleading or rng.random() < rate for rate in (0.1, 0.3)] + [value])
    import_rows(store, write_table, rows)
    assert store.reconcile().confusion_keys == ["k"]
    disputed = [store.read(f"e{n}", "k") for n, row in enumerate(rows) if len(set(row)) > 1]
    assert max(belief.probability for belief in disputed) < 0.75
