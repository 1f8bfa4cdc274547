"""Measure the CPU time and memory of finding duplicates, by the number of rows.

Usage: python benchmarks/match_scale.py [COUNT ...] [--store]

It times `combine(match=True)` on two files, or `Store.match` after importing them.

Two synthetic lists of people share half of their rows, with typing errors. A few names and towns are
frequent, as in real data. Each size is matched in a new process.
"""

import argparse
import csv
import logging
import random
import resource
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate, combinations
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from beliefkit import Store, combine


def write_files(directory: Path, entity_count: int) -> list[Path]:
    rng, row_count = random.Random(0), entity_count // 2
    syllables = [a + b + c for a in "bcdfghjklmnprstvw" for b in "aeiou" for c in ("", "n", "r", "l", "s")]

    def sample_words(vocabulary_size: int) -> list[str]:
        vocabulary = ["".join(rng.choices(syllables, k=rng.randint(2, 3))) for _ in range(vocabulary_size)]
        cumulative_weights = list(accumulate(1 / (rank + 10) for rank in range(vocabulary_size)))
        return rng.choices(vocabulary, cum_weights=cumulative_weights, k=row_count * 3 // 2)

    def add_typo(text: str) -> str:
        index = rng.randrange(len(text))
        return text[:index] + text[index + 1 :] if rng.random() < 0.3 else text

    people = [
        (
            f"{first_name} {last_name}",
            f"{rng.randint(1, 200)} {street} road",
            town,
            str(rng.randrange(10**8, 10**9)),
        )
        for first_name, last_name, street, town in zip(
            sample_words(2000), sample_words(20_000), sample_words(5000), sample_words(1000), strict=True
        )
    ]
    paths = [directory / "a.csv", directory / "b.csv"]
    for path, start in zip(paths, (0, row_count // 2), strict=True):
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "name", "street", "town", "phone"])
            writer.writerows(
                [f"{path.stem}{n}", *map(add_typo, people[n])] for n in range(start, start + row_count)
            )
    return paths


def import_files(paths: list[Path]) -> None:
    with Store(paths[0].with_suffix(".db")) as store:
        for path in paths:
            store.import_claims(path, wide=True, entity_column="id", source=path.stem)


def match_in_store(paths: list[Path], _: int) -> list[tuple[int, int]]:
    with Store(paths[0].with_suffix(".db")) as store:
        return [(int(match.a[1:]), int(match.b[1:])) for match in store.match() if match.probability >= 0.5]


def match_with_combine(paths: list[Path], entity_count: int) -> list[tuple[int, int]]:
    people_by_entity = defaultdict(list)
    for link in combine(paths, on="id", match=True).links:
        people_by_entity[link["entity"]].append(link["row"] + (link["source"] == "b") * entity_count // 4)
    return [pair for people in people_by_entity.values() for pair in combinations(people, 2)]


def measure_match(paths: list[Path], entity_count: int, uses_store: bool) -> tuple[float, float, float]:
    """Return CPU seconds, peak megabytes and F1."""
    import beliefkit.memory.writes.match  # noqa: F401  Import time would lower the ratio.

    logging.disable(logging.WARNING)
    start = time.process_time()
    pairs = (match_in_store if uses_store else match_with_combine)(paths, entity_count)
    seconds = time.process_time() - start
    f1 = 200 * sum(first == second for first, second in pairs) / (len(pairs) + entity_count // 4)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, f1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--store", action="store_true")
    arguments, first_seconds = parser.parse_args(), None
    print("| Rows | CPU seconds | Ratio | Peak MB | F1 |\n|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for count in arguments.counts:
            with TemporaryDirectory() as directory:
                paths = pool.submit(write_files, Path(directory), count).result()
                if arguments.store:
                    pool.submit(import_files, paths).result()
                seconds, megabytes, f1 = pool.submit(measure_match, paths, count, arguments.store).result()
            first_seconds = first_seconds or seconds
            ratio = seconds / first_seconds
            print(f"| {count:,} | {seconds:.1f} | {ratio:.1f} | {megabytes:,.0f} | {f1:.1f} |", flush=True)


if __name__ == "__main__":
    main()
