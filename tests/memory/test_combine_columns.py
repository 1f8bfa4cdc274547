"""`combine` works on columns: fixed results, and agreement with the code that works on rows and objects."""

import random
import re
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from beliefkit import InvalidInput, Store, combine
from beliefkit.memory.core.comparators import NumberComparator, QuantityComparator, Tolerance
from beliefkit.memory.jobs.quantity_columns import (
    NumberVotes,
    check_quantities,
    find_group_leaders,
    parse_number_tokens,
)
from beliefkit.memory.policies.base import Evidence, Vote
from beliefkit.memory.policies.credit import compute_partial_credit
from beliefkit.memory.policies.evidence import count_votes
from beliefkit.memory.policies.quantities import compute_exact_match_rate
from beliefkit.memory.policies.value_groups import build_token_groups
from beliefkit.memory.policies.vote_table import build_vote_table
from beliefkit.tables.columns import read_frame_columns
from beliefkit.tables.frames import extract_frame_columns
from beliefkit.tables.header import ExpectedColumns
from tests.memory.test_combine import combine_with_store, load_sheets

ONE_PERCENT = QuantityComparator(Tolerance.from_option("1%"))


def build_rows(**columns):
    return [
        {"id": f"e{index}"} | dict(zip(columns, row, strict=True))
        for index, row in enumerate(zip(*columns.values(), strict=True))
    ]


def test_each_column_type_has_fixed_result():
    tables = {
        "a": build_rows(town=["York", "Leeds"], area=[1000, 70], day=["2024-03-25", None], open=[True, True]),
        "b": build_rows(
            town=["YORK", "Hull"], area=[1004, 500], day=["25/03/2024", None], open=[True, False]
        ),
        "c": build_rows(
            town=["Bath", "Hull"], area=[1008, 500], day=[None, "2020-01-02"], open=[None, False]
        ),
    }
    result = combine(tables, on="id")
    assert result.table == [
        {"id": "e0", "town": "YORK", "area": 1004, "day": "2024-03-25", "open": True},
        {"id": "e1", "town": "Hull", "area": 500, "day": "2020-01-02", "open": False},
    ]
    assert sorted((row["entity"], row["key"], row["value"], row["sources"]) for row in result.conflicts) == [
        ("e0", "town", "YORK", "a, b"),
        ("e1", "area", "500", "b, c"),
        ("e1", "open", "false", "b, c"),
        ("e1", "town", "Hull", "b, c"),
    ]
    counts = [(row["source"], row["values"], row["outvoted"]) for row in result.sources]
    assert counts == [("a", 7, 3), ("b", 7, 0), ("c", 6, 1)]


def test_equal_values_of_different_types_stay_apart():
    rows = build_rows(value=[1, True, "x", [1], [True]])
    assert [row["value"] for row in combine([rows, rows], on="id").table] == [
        "1",
        "true",
        "x",
        "[1]",
        "[true]",
    ]


def test_each_row_of_repeated_key_is_entity():
    rows = [
        {"id": "A", "v": "x", "w": "p"},
        {"id": 7, "v": "q"},
        {"id": "A", "v": "y"},
        {"id": "7", "v": "r"},
    ]
    assert combine([rows, rows], on="id").table == [
        {"id": "A", "v": "x", "w": "p"},
        {"id": "7", "v": "q", "w": None},
        {"id": "A", "v": "y", "w": None},
        {"id": "7", "v": "r", "w": None},
    ]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("v", "a\0b", "row 3, column 'v': The value contains a NUL"),
        ("v", "a\ud800", "row 3, column 'v': The value contains a lone surrogate"),
        ("v", {1, 2}, "row 3, column 'v': The value contains a set"),
        ("n", float("inf"), "row 3, column 'n': The value contains inf"),
        ("id", "x" * 1001, "row 3, column 'id': The entity"),
    ],
    ids=["nul", "surrogate", "set", "infinity", "long_name"],
)
def test_invalid_cell_error_names_first_row_and_column(column, cell, message):
    columns = {"id": list("ABCD"), "v": list("aaaa"), "n": [1.5] * 4}
    valid_frame = pd.DataFrame(columns)
    columns[column][2:] = [cell, cell]
    with pytest.raises(InvalidInput, match=f"Source 'b': The frame, {message}"):
        combine({"a": valid_frame, "b": pd.DataFrame(columns, dtype=object)}, on="id")


@pytest.mark.parametrize("is_frame", [True, False])
def test_skipped_rows_are_reported(is_frame, tmp_path):
    table = pd.DataFrame({"id": ["A", None, "B", "-"], "code": ["DE", "x", "FR", "y"]})
    if not is_frame:
        table.to_csv(tmp_path / "a.csv", index=False)
        table = tmp_path / "a.csv"
    (warning,) = combine({"a": table, "b": [{"id": "A", "code": "DE"}]}, on="id").warnings
    assert warning.startswith("a: Skipped 2 rows with no entity")


def test_frame_columns_equal_cells_of_row_reader():
    pandas_frame = pd.DataFrame(
        {
            "text": [" a ", None, ""],
            "nullable_text": pd.array(["a", None, "a"], "string"),
            "category": pd.Categorical(["x", None, "y"]),
            "integer": pd.array([2**60 + 1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "single": np.array([0.1, np.nan, 2], np.float32),
            "day": pd.to_datetime(["2024-03-01", None, "1960-01-02"]),
            "time": pd.to_datetime(["2024-03-01 10:00", None, "2024-03-02 00:00"]),
            "zoned": pd.to_datetime(["2024-03-01", None, "2024-03-02"], utc=True),
            "mixed": [1, True, 1.0],
            "decimal": [Decimal("1.0"), Decimal("1.00"), None],
            "date": [date(2024, 3, 1), None, date(2024, 3, 1)],
            "empty": [np.nan] * 3,
        }
    )
    polars_frame = pl.DataFrame(
        {
            "integer": [2**60 + 1, None, 3],
            "float": [0.5, None, float("nan")],
            "day": [date(2024, 3, 1), None, date(1, 1, 2)],
            "zoned": [datetime(2024, 3, 1, tzinfo=UTC), None, None],
            "list": [[1], None, []],
            "decimal": [Decimal("1.50"), None, Decimal("2.00")],
        }
    )
    for frame in (pandas_frame, polars_frame):
        columns = read_frame_columns(frame, ExpectedColumns([], {}, "")).columns
        decoded = [[cells[code] for code in codes] for codes, cells in columns]
        assert repr(decoded) == repr(extract_frame_columns(frame)[1])


def generate_number_votes(seed, comparator):
    rng = random.Random(seed)
    values = [0, 99, 100, 100.5, 101, 102, 0.3, 0.303, -100, 10**17, 10**17 + 1, "$101", "€100", "tbd"]
    facts = [
        [comparator.to_token(rng.choice(choices)) for _ in range(rng.randint(1, 7))]
        for choices in (rng.sample(values, rng.randint(1, 5)) for _ in range(400))
    ]
    tokens = sorted({token for fact in facts for token in fact})
    rows = np.array([(index, tokens.index(token)) for index, fact in enumerate(facts) for token in fact])
    return facts, NumberVotes(*rows.T, parse_number_tokens(tokens))


@pytest.mark.parametrize(
    "comparator", [NumberComparator(), ONE_PERCENT, QuantityComparator(Tolerance.from_option(1))]
)
def test_array_groups_equal_scalar_groups(comparator):
    facts, votes = generate_number_votes(0, comparator)
    for lead_tokens in (None, votes.token[votes.get_bounds()[:-1]]):
        leaders = find_group_leaders(votes, comparator, lead_tokens)
        assert [votes.numbers.tokens[leader] for leader in leaders] == [
            build_token_groups(fact, comparator, [] if lead_tokens is None else fact[:1]).get(token, token)
            for fact in facts
            for token in fact
        ]


def test_array_credits_equal_scalar_credits():
    facts, votes = generate_number_votes(1, ONE_PERCENT)
    voters = np.random.default_rng(0).integers(5, size=len(votes.fact))
    checks = check_quantities(votes, voters, find_group_leaders(votes, ONE_PERCENT), ONE_PERCENT)
    voter_iterator = iter(voters.tolist())
    claims = [[(next(voter_iterator), token) for token in fact] for fact in facts]
    assert np.nan_to_num(checks.credit, nan=-1).tolist() == [
        compute_partial_credit(fact, None, ONE_PERCENT).get(token, -1) for fact in claims for _, token in fact
    ]
    rates = [rate for rate in map(compute_exact_match_rate, claims) if rate is not None]
    assert checks.match_rates.tolist() == rates


def test_confusion_tables_and_estimates_match_store_result(tmp_path, monkeypatch):
    monkeypatch.setattr("beliefkit.memory.fusion.learning.MIN_Z_SCORE", 0)
    rng = random.Random(0)
    labels, sizes = rng.choices("abc", [8, 2, 1], k=150), [rng.uniform(50, 90) for _ in range(150)]
    tables = {
        f"s{index}": build_rows(
            label=[rng.choice("aab") if rng.random() < 0.1 * (index + 1) else label for label in labels],
            height=[round(size * rng.gauss(1, 0.005 * (index + 1)), 3) for size in sizes],
        )[5 * index :]
        for index in range(4)
    }
    with Store(":memory:") as store:
        for source, rows in tables.items():
            store.import_claims(rows, wide=True, entity_column="id", source=source)
        assert store.reconcile().confusion_keys == ["label"]
    combine(tables, on="id", out=tmp_path / "combined.xlsx")
    assert load_sheets(tmp_path / "combined.xlsx") == combine_with_store(tables, tmp_path)


def test_array_ages_equal_scalar_ages():
    rng, hour = random.Random(0), 3_600_000_000
    evidences = [
        Evidence(
            [
                Vote(n, n, rng.choice("xyz"), "", rng.choice([40, 80]), rng.randrange(scale) * hour, None, n)
                for n in range(rng.randint(1, 8))
            ],
            half_life=rng.choice([None, 240 * hour]),
        )
        for scale in [10, 100, 5_000, 50_000] * 50
    ]
    table = build_vote_table(evidences)
    expected, actual = (count_votes(item).weights for item in (table, replace(table, votes=())))
    assert (expected < count_votes(table, uses_dates=False).weights).mean() > 0.3
    assert abs(actual - expected).max() <= 2


def test_conflict_lists_rivals_in_order_of_support():
    tables = {name: build_rows(town=[town]) for name, town in zip("abcdef", "XYYYZZ", strict=True)}
    (conflict,) = combine(tables, on="id").conflicts
    assert (conflict["value"], conflict["sources"]) == ("Y", "b, c, d")
    assert re.fullmatch(r"Z \(\d+%: e, f\); X \(\d+%: a\)", conflict["alternatives"])


@pytest.mark.parametrize(
    "table", [[{"id": "A"}], [{"id": "A", "v": None}], pd.DataFrame({"id": [], "v": []})]
)
def test_table_without_values_is_rejected(table):
    with pytest.raises(InvalidInput, match=r"Source 'b'.* contains no values"):
        combine({"a": build_rows(v=[1]), "b": table}, on="id")
