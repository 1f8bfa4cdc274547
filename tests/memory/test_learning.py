import csv
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import Store
from beliefkit.memory.core.reliability import (
    DEFAULT_PRIOR,
    build_default_row,
    compute_log_odds,
    compute_reliability,
    find_majority_value,
)
from beliefkit.memory.learning.learn import Votes, learn_from_votes


def build_votes(rows, rulings=None, confidence=None):
    """Build votes on one key from `(item, source, value)` rows.

    `rulings` maps an item to its ruled value, and `confidence` maps a source to its confidence.
    """
    item, source, value = np.array(sorted(rows), np.int64).reshape(-1, 3).T
    return Votes(
        item,
        np.zeros_like(item),
        source,
        value,
        np.array([(confidence or {}).get(source_id, 80.0) for source_id in source]),
        np.array([(rulings or {}).get(item_id, -1) for item_id in range(item.max(initial=-1) + 1)], np.int64),
    )


def compute_reliabilities(votes, learned):
    records = np.bincount(votes.source, learned.agreed), np.bincount(votes.source, learned.checked)
    return [compute_reliability(*record, learned.prior) for record in zip(*records, strict=True)]


def compute_accuracy(votes, scores, truth):
    """Return the fraction of items in `truth` whose true value has the highest total of `scores`."""
    totals = defaultdict(Counter)
    for item, value, score in zip(votes.item, votes.value, scores, strict=True):
        totals[item][value] += score
    correct_count = 0
    for item, value in truth.items():
        leaders = [
            candidate for candidate, score in totals[item].items() if score == max(totals[item].values())
        ]
        correct_count += (value in leaders) / len(leaders)
    return correct_count / len(truth)


def compute_gain_over_majority(rows, truth, directory):
    """Return the accuracy of the beliefs after importing `rows`, minus that of a majority vote."""
    lines = [f"{item},k,{value},s{source}\n" for item, source, value in rows]
    (directory / "claims.csv").write_text("entity,key,value,source\n" + "".join(lines))
    with Store(":memory:") as store:
        store.import_claims(directory / "claims.csv")
        correct_count = sum(store.read(str(item), "k").value == str(value) for item, value in truth.items())
    return correct_count / len(truth) - compute_accuracy(build_votes(rows), np.ones(len(rows)), truth)


def simulate_crowd(seed, matrices, item_count, voter_count, base_rates=None):
    """Simulate independent workers, each with a `[true][claimed]` confusion matrix."""
    rng = np.random.default_rng(seed)
    label_count = len(matrices[0])
    truth = dict(enumerate(rng.choice(label_count, item_count, p=base_rates)))
    rows = [
        (item, worker, rng.choice(label_count, p=matrices[worker][true_label]))
        for item, true_label in truth.items()
        for worker in rng.choice(len(matrices), voter_count, replace=False)
    ]
    return rows, truth


def make_confusion_matrix(accuracy, label_count):
    return np.where(np.eye(label_count), accuracy, (1 - accuracy) / (label_count - 1))


def test_formulas_match_documented_values():
    assert compute_reliability(0, 0) == pytest.approx(0.7)
    assert compute_reliability(30, 30) == compute_reliability(3000, 3000) == pytest.approx(32.8 / 34)
    assert compute_log_odds(0.7) == pytest.approx(1.5404, abs=1e-4)
    assert compute_log_odds(0.2) == pytest.approx(0.02)
    assert compute_log_odds(0) == 0


@given(st.lists(st.tuples(st.integers(0, 3), st.none() | st.integers(0, 2)), max_size=9))
def test_majority_requires_unique_leader_with_two_voter_groups(votes):
    voter_groups = [f"source {index}" if group is None else group for index, (_, group) in enumerate(votes)]
    values = [value for value, _ in votes]
    vote_counts = Counter(value for _, value in set(zip(voter_groups, values, strict=True)))
    (leader, max_count), (_, runner_up_count), *_ = [*vote_counts.most_common(), (None, 0), (None, 0)]
    assert find_majority_value(values, voter_groups) == (
        leader if max_count > max(1, runner_up_count) else None
    )


def test_source_without_confusion_matrix_uses_default_log_odds():
    assert build_default_row(2, 1, 0.7) == [0, compute_log_odds(0.7)]


def test_nothing_is_learned_from_zero_or_single_votes():
    assert learn_from_votes(build_votes([])).prior == DEFAULT_PRIOR
    assert learn_from_votes(build_votes([(0, 0, 0), (1, 0, 1)])).checked.tolist() == [0, 0]


def test_outvoted_source_gets_low_reliability_with_default_prior():
    votes = build_votes([(item, source, int(source == 0)) for item in range(20) for source in range(3)])
    learned = learn_from_votes(votes)
    assert (learned.prior, learned.groups, learned.confusions) == (DEFAULT_PRIOR, [], {})
    assert compute_reliabilities(votes, learned) == pytest.approx([2.8 / 24, 22.8 / 24, 22.8 / 24])


def test_ruling_grades_single_vote_and_overrides_majority():
    rows = [(0, 0, 1), (1, 0, 1), (2, 0, 1), (2, 1, 1), (2, 2, 0)]
    learned = learn_from_votes(build_votes(rows, rulings={0: 1, 1: 7, 2: 0}))
    assert learned.checked.tolist() == [1] * 5
    assert learned.agreed.tolist() == [1, 0, 0, 0, 1]


def test_accurate_minority_outweighs_inaccurate_majority():
    rows = [(item, source, 0 if source < 3 else source) for item in range(30) for source in range(7)]
    rows += [(30, source, int(source >= 3)) for source in range(7)]
    assert learn_from_votes(build_votes(rows)).agreed[-7:].tolist() == [1, 1, 1, 0, 0, 0, 0]


def test_confidence_does_not_affect_reliability():
    rows = [(item, source, source) for item in range(40) for source in range(2)]
    votes = build_votes(rows, confidence={0: 100.0, 1: 60.0})
    high_confidence_reliability, low_confidence_reliability = compute_reliabilities(
        votes, learn_from_votes(votes)
    )
    assert high_confidence_reliability == low_confidence_reliability


@pytest.mark.parametrize("same_values_everywhere", [False, True])
@pytest.mark.parametrize(("fact_count", "outnumbered_count"), [(20, 0), (24, 6), (30, 10)])
def test_copy_detection_excludes_independent_sources(fact_count, outnumbered_count, same_values_everywhere):
    rows = [
        (item, source, (0 if same_values_everywhere else 2 * item) + (source < 3))
        for item in range(fact_count)
        for source in range(5 if item < outnumbered_count else 8)
    ]
    votes = build_votes(rows)
    learned = learn_from_votes(votes)
    assert learned.groups == [[0, 1, 2]]
    assert max(compute_reliabilities(votes, learned)[:3]) < 0.2
    assert learn_from_votes(votes, find_copies=False).groups == []


@pytest.mark.parametrize(
    "matrix",
    [
        make_confusion_matrix(0.97, 2),
        make_confusion_matrix(0.6, 2),
        make_confusion_matrix(0.7, 5),
        np.array([[0.95, 0.05], [0.7, 0.3]]),
    ],
)
def test_independent_workers_are_not_copies(matrix):
    rows, _ = simulate_crowd(
        0, [matrix] * 6 + [make_confusion_matrix(0.9, len(matrix))] * 6, item_count=300, voter_count=12
    )
    assert learn_from_votes(build_votes(rows)).groups == []


@pytest.mark.parametrize(("copy_count", "independent_count"), [(4, 3), (6, 4), (5, 5)])
def test_copies_are_detected_when_they_are_the_majority(copy_count, independent_count):
    # The copies are wrong on one item in three. Each independent source is wrong alone on one in twelve.
    rows = [(item, copy, 3 * item + (item % 3 == 0)) for item in range(36) for copy in range(copy_count)]
    rows += [
        (item, copy_count + source, 3 * item + 2 * (item % 12 == source))
        for item in range(36)
        for source in range(independent_count)
    ]
    assert learn_from_votes(build_votes(rows)).groups == [list(range(copy_count))]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "matrices",
    [
        [make_confusion_matrix(0.98, 2)] * 4 + [make_confusion_matrix(0.6, 2)] * 3,
        [make_confusion_matrix(0.92, 2)] * 3 + [np.array([[0.92, 0.08], [0.72, 0.28]])] * 6,
    ],
    ids=["careless rivals", "biased rivals"],
)
def test_accurate_agreeing_sources_are_not_copies(matrices, seed):
    rows, _ = simulate_crowd(seed, matrices, item_count=200, voter_count=len(matrices))
    assert learn_from_votes(build_votes(rows)).groups == []


def test_equal_groups_are_copies_only_after_rulings():
    rows = [(item, source, 2 * item + (source < 3)) for item in range(30) for source in range(6)]
    assert learn_from_votes(build_votes(rows)).groups == []
    assert learn_from_votes(build_votes(rows, rulings={item: 2 * item for item in range(10)})).groups == [
        [0, 1, 2]
    ]


def test_copy_groups_are_not_transitive():
    # Source 1 copies source 0 on some items and source 2 on the others. Sources 0 and 2 share no item.
    rows = [(item, source, 2 * item) for item in range(70) for source in range(3, 8)]
    rows += [(item, source, 2 * item + 1) for item in range(70) for source in (1, 0 if item < 40 else 2)]
    assert learn_from_votes(build_votes(rows)).groups == [[0, 1]]


def test_confusion_matrices_are_learned_only_for_biased_workers(tmp_path):
    biased = [np.array([[0.97, 0.03], [0.6, 0.4]])] * 6 + [make_confusion_matrix(0.85, 2)] * 3
    rows, truth = simulate_crowd(1, biased, item_count=400, voter_count=7)
    assert compute_gain_over_majority(rows, truth, tmp_path) > 0.05
    matrices = np.array(list(learn_from_votes(build_votes(rows)).confusions[0].tables.values()))
    assert np.array_equal(matrices.max(2), matrices.diagonal(axis1=1, axis2=2))

    rows, _ = simulate_crowd(
        1,
        [make_confusion_matrix(rate, 3) for rate in np.linspace(0.5, 0.9, 9)],
        item_count=400,
        voter_count=5,
    )
    assert learn_from_votes(build_votes(rows)).confusions == {}


def test_sparse_sources_are_not_overfitted(tmp_path):
    rows, truth = simulate_crowd(2, [make_confusion_matrix(0.7, 2)] * 800, item_count=800, voter_count=5)
    assert learn_from_votes(build_votes(rows)).prior.checked > DEFAULT_PRIOR.checked
    assert compute_gain_over_majority(rows, truth, tmp_path) > -0.005


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([3, 40, 220]), st.integers(2, 5))
def test_learning_is_invariant_to_numbering_and_order(seed, item_count, label_count):
    rng = np.random.default_rng(seed)
    matrices = 0.5 * np.eye(label_count) + 0.5 * rng.dirichlet(np.ones(label_count) / 2, (9, label_count))
    rows, _ = simulate_crowd(
        seed, matrices, item_count, voter_count=6, base_rates=rng.dirichlet(np.ones(label_count))
    )
    rows += [(item, copy, value) for item, source, value in rows if source == 0 for copy in (9, 10)]
    votes = build_votes(rows, rulings={0: 1})
    votes = votes._replace(
        confidence=rng.uniform(0, 100, len(rows)),
    )
    item, source, value = rng.permutation(item_count), rng.permutation(11), rng.permutation(label_count)
    order = np.lexsort((rng.random(len(rows)), item[votes.item]))
    renamed = Votes(
        item[votes.item][order],
        votes.key,
        source[votes.source][order],
        value[votes.value][order],
        votes.confidence[order],
        np.where(votes.ruled < 0, -1, value[votes.ruled])[np.argsort(item)],
    )

    def flatten_confusion(confusion, source, value):
        names = value[confusion.values]
        return {
            (source[owner], names[claimed_label], names[true_label]): (
                evidence,
                confusion.log_prior[true_label],
            )
            for owner, table in confusion.tables.items()
            for (claimed_label, true_label), evidence in np.ndenumerate(table)
        }

    first, second = learn_from_votes(votes), learn_from_votes(renamed)
    assert np.array_equal(first.agreed[order], second.agreed)
    assert np.array_equal(first.checked[order], second.checked)
    assert (first.prior, first.dispersions) == (second.prior, second.dispersions)
    assert sorted(sorted(source[group]) for group in first.groups) == second.groups
    assert [flatten_confusion(confusion, source, value) for confusion in first.confusions.values()] == [
        flatten_confusion(confusion, np.arange(11), np.arange(label_count))
        for confusion in second.confusions.values()
    ]


@pytest.mark.parametrize("name", ["book", "flight", "population", "duck"])
def test_learning_beats_majority_vote_on_public_data(shared_data, name, tmp_path):
    items, sources, values = (defaultdict(iter(range(10**6)).__next__) for _ in range(3))

    def read_csv_rows(file_name):
        return csv.DictReader((shared_data / "truth" / name / file_name).read_text("utf-8").splitlines())

    rows = [
        (items[row["entity"], row["key"]], sources[row["source"]], values[row["value"]])
        for row in read_csv_rows("claims.csv")
    ]
    truth = {items[row["entity"], row["key"]]: values[row["value"]] for row in read_csv_rows("truth.csv")}
    assert compute_gain_over_majority(rows, truth, tmp_path) > 0.04
