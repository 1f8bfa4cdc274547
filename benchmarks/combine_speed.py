"""Measure the CPU time and memory of `combine` against a majority vote in pandas.

Usage: python benchmarks/combine_speed.py [ROWS [SHAPE ...]]

Each shape is a set of synthetic frames of 100,000 rows. Each method runs once per shape, in a new process.
"""

import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

from beliefkit import combine

Dataset = tuple[pd.DataFrame, dict[str, pd.DataFrame]]
MISSING_RATE = 0.03


def generate_firms(rng: np.random.Generator, row_count: int) -> pd.DataFrame:
    def generate_strings(prefix: str, cardinality: int) -> list[str]:
        return [f"{prefix}{number}" for number in rng.integers(cardinality, size=row_count)]

    return pd.DataFrame(
        {
            "name": generate_strings("Firm ", 10**9),
            "street": generate_strings("Road ", 20_000),
            "town": generate_strings("Town ", 1_000),
            "country": generate_strings("C", 200),
            "sector": generate_strings("Sector ", 10),
            "status": generate_strings("Status ", 3),
            "code": generate_strings("K-", 10**7),
            "year": rng.integers(1900, 2025, size=row_count),
            "staff": np.ceil(rng.lognormal(4, 1.5, size=row_count)),
            "revenue": rng.lognormal(12, 2, size=row_count).round(2),
        },
        index=pd.Index([f"e{number}" for number in range(row_count)], name="id"),
    )


def generate_accounts(rng: np.random.Generator, row_count: int) -> pd.DataFrame:
    def generate_dates(start: str, day_count: int) -> np.ndarray:
        return np.datetime64(start, "s") + rng.integers(day_count, size=row_count) * np.timedelta64(1, "D")

    return pd.DataFrame(
        {
            "born": generate_dates("1940-01-01", 22_000),
            "joined": generate_dates("2015-01-01", 3_650),
            "orders": rng.poisson(12, size=row_count),
            "points": rng.integers(100_000, size=row_count),
            "active": rng.choice(["yes", "no"], size=row_count, p=[0.8, 0.2]),
            "verified": rng.choice(["yes", "no"], size=row_count),
            "plan": rng.choice(["free", "basic", "team", "enterprise"], size=row_count),
        },
        index=pd.RangeIndex(1, row_count + 1, name="id"),
    )


def add_errors(
    generate: Callable[[np.random.Generator, int], pd.DataFrame], row_count: int, error_rates: Sequence[float]
) -> Dataset:
    """Return the true table, and one frame per error rate, in which some cells are random or missing."""
    rng = np.random.default_rng(0)
    truth = generate(rng, row_count)
    return truth, {
        f"source {index}": truth.mask(rng.random(truth.shape) < error_rate, generate(rng, row_count))
        .mask(rng.random(truth.shape) < MISSING_RATE)
        .reset_index()
        for index, error_rate in enumerate(error_rates)
    }


def build_firms(row_count: int) -> Dataset:
    """Three frames of names, codes, labels, counts and amounts."""
    return add_errors(generate_firms, row_count, (0.05, 0.02, 0.10))


def build_accounts(row_count: int) -> Dataset:
    """Four frames of dates, integers and yes/no columns. Each has 90% of the rows, in its own order."""
    truth, frames = add_errors(generate_accounts, row_count, (0.03, 0.08, 0.15, 0.25))
    return truth, {
        source: frame.sample(frac=0.9, random_state=index)
        for index, (source, frame) in enumerate(frames.items())
    }


def build_products(row_count: int) -> Dataset:
    """Five frames that write values differently: in upper case, as text, or slightly off."""

    def generate_products(rng: np.random.Generator, row_count: int) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "brand": [f"Brand {number}" for number in rng.zipf(1.3, size=row_count) % 5_000],
                "colour": rng.choice(["red", "green", "blue", "black", "white"], size=row_count),
                "price": rng.lognormal(3, 1, size=row_count).round(2),
                "grams": rng.integers(500, 20_000, size=row_count).astype(float),
            },
            index=pd.Index([f"SKU-{number}" for number in range(row_count)], name="id"),
        )

    truth, frames = add_errors(generate_products, row_count, (0.02, 0.05, 0.05, 0.1, 0.2))
    _, upper_case, as_text, noisy, _ = frames.values()
    upper_case["brand"] = upper_case["brand"].str.upper()
    as_text["price"] = as_text["price"].map("{:.2f}".format, na_action="ignore")
    noisy["grams"] += np.random.default_rng(1).integers(-3, 4, size=row_count)
    return truth, frames


def build_people(row_count: int) -> Dataset:
    """Three frames of accented names, addresses, dates as text, postcodes with leading zeros and booleans."""

    def generate_people(rng: np.random.Generator, row_count: int) -> pd.DataFrame:
        def generate_names(syllable_count: int) -> list[str]:
            syllables = ["ma", "rí", "jo", "sé", "an", "na", "lu", "ké", "to", "mül", "ler", "sen"]
            return ["".join(row).title() for row in rng.choice(syllables, size=(row_count, syllable_count))]

        days = np.datetime64("1950-01-01") + rng.integers(20_000, size=row_count)
        return pd.DataFrame(
            {
                "given_name": generate_names(3),
                "family_name": generate_names(4),
                "email": [f"user{number}@example.org" for number in rng.integers(10**8, size=row_count)],
                "born": pd.DatetimeIndex(days).strftime("%d/%m/%Y").tolist(),
                "postcode": [f"{number:05}" for number in rng.integers(30_000, size=row_count)],
                "subscribed": rng.random(row_count) < 0.3,
            },
            index=pd.Index([f"P{number:07}" for number in range(row_count)], name="id"),
        )

    truth, frames = add_errors(generate_people, row_count, (0.04, 0.07, 0.12))
    return truth.assign(born=pd.to_datetime(truth["born"], format="%d/%m/%Y")), frames


def build_catalog(row_count: int) -> Dataset:
    """Three frames of lists in any order, prices with a decimal comma in one, and weights in g or kg."""

    def generate_catalog(rng: np.random.Generator, row_count: int) -> pd.DataFrame:
        tags = np.sort(rng.integers(20, size=(row_count, 3)) * 3 + np.arange(3) + 100)
        return pd.DataFrame(
            {
                "tags": [";".join(f"tag{tag}" for tag in row) for row in tags.tolist()],
                "price": rng.lognormal(6, 1, size=row_count).round(2),
                "weight": rng.integers(500, 20_000, size=row_count).astype(float),
                "maker": [f"Maker {number}" for number in rng.integers(3_000, size=row_count)],
            },
            index=pd.Index([f"A{number}" for number in range(row_count)], name="id"),
        )

    truth, frames = add_errors(generate_catalog, row_count, (0.02, 0.05, 0.1))
    first, second, third = frames.values()
    first["weight"] = first["weight"].map("{:.0f} g".format, na_action="ignore")
    second["weight"] = (second["weight"] / 1000).map("{:g} kg".format, na_action="ignore")
    third["weight"] = third["weight"].map("{:.0f}g".format, na_action="ignore")
    swap = str.maketrans(".,", ",.")
    second["price"] = second["price"].map(lambda price: f"{price:,.2f}".translate(swap), na_action="ignore")
    third["tags"] = third["tags"].map(lambda text: ";".join(text.split(";")[:0:-1]), na_action="ignore")
    return truth, frames


def build_contacts(row_count: int) -> Dataset:
    """Three frames of addresses, countries and phone numbers, whose rows are dated within a month."""

    def generate_contacts(rng: np.random.Generator, row_count: int) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "street": [f"{n % 200 + 1} Road {n // 200}" for n in rng.integers(10**6, size=row_count)],
                "city": [f"Town {number}" for number in rng.integers(2_000, size=row_count)],
                "zip": [f"{number:05}" for number in rng.integers(40_000, size=row_count)],
                "country": rng.choice(["France", "Germany", "Spain", "Canada", "Japan"], size=row_count),
                "phone": [f"+4420794{number:05}" for number in rng.integers(10**5, size=row_count)],
            },
            index=pd.RangeIndex(1, row_count + 1, name="id"),
        )

    truth, frames = add_errors(generate_contacts, row_count, (0.02, 0.04, 0.08))
    for index, frame in enumerate(frames.values()):
        seconds = np.random.default_rng(index).integers(30 * 86_400, size=row_count)
        frame["updated_at"] = np.datetime64("2025-01-01", "s") + seconds
    return truth, frames


SHAPES = {
    "firms": build_firms,
    "accounts": build_accounts,
    "products": build_products,
    "people": build_people,
    "catalog": build_catalog,
    "contacts": build_contacts,
}


def run_majority_vote(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the most frequent value of each cell, for any number of frames."""
    concatenated, winners = pd.concat(frames.values()), {}
    for key in concatenated.columns.drop("id"):
        counts = (
            concatenated.groupby(["id", key], sort=False).size().sort_values(ascending=False, kind="stable")
        )
        winners[key] = counts.reset_index().drop_duplicates("id").set_index("id")[key]
    return pd.DataFrame(winners)


def run_combine(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    result = combine(frames, on="id")
    assert len(result.conflicts) and len(result.sources) == len(frames)
    return result.table.set_index("id")


def measure_method(method: str, shape: str, row_count: int) -> tuple[float, float, float]:
    """Return the CPU seconds, the process's peak megabytes and the cell accuracy."""
    truth, frames = SHAPES[shape](row_count)
    start = time.process_time()
    table = METHODS[method](frames)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    table = table.reindex_like(truth)
    if shape == "people":  # `combine` writes dates in ISO 8601, and the vote keeps them as typed.
        table["born"] = pd.to_datetime(
            table["born"], format="ISO8601" if METHODS[method] is run_combine else "%d/%m/%Y"
        )
    if shape == "catalog":  # The vote keeps each source's form, and gets the cells of the first right.
        table["weight"] = pd.to_numeric(table["weight"].astype(str).str.removesuffix(" g"), errors="coerce")
        table["price"] = pd.to_numeric(table["price"], errors="coerce")
    is_right = [
        table[key].str.lower() == column.str.lower()
        if pd.api.types.is_string_dtype(column)
        else table[key].astype(column.dtype if column.dtype.kind == "M" else float) == column
        for key, column in truth.items()
    ]
    return seconds, peak / 1024, float(np.mean(is_right))


METHODS = {"A pandas majority vote": run_majority_vote, "`combine`": run_combine}


def main() -> None:
    row_count = int(sys.argv[1]) if sys.argv[1:] else 100_000
    print("| Shape | Method | CPU seconds | Peak MB | Cells right |\n|---|---|--:|--:|--:|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for shape in sys.argv[2:] or SHAPES:
            results = [pool.submit(measure_method, method, shape, row_count).result() for method in METHODS]
            for method, (seconds, peak, accuracy) in zip(METHODS, results, strict=True):
                print(f"| {shape} | {method} | {seconds:.1f} | {peak:,.0f} | {accuracy:.2%} |")
            ratios = np.divide(results[1], results[0])
            print(f"| {shape} | Ratio | {ratios[0]:.1f} | {ratios[1]:.1f} | |", flush=True)


if __name__ == "__main__":
    main()
