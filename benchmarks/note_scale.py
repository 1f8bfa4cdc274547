"""Measure how the CPU time of `note` and `context` grows with the number of notes in a namespace.

Usage: python benchmarks/note_scale.py [SIZE...] [--embedder none|random|local] [--db URL_OR_PATH]

Imports grow one store to each size. All notes are generated and have one source, which is also their entity.
Their words follow Zipf's law, and a third link two names. Each round writes a note and then
builds a context, as an agent does. `--embedder random` shows the cost of comparing vectors without a model's.
"""

import argparse
import random
import time
import zlib
from functools import cache
from itertools import accumulate
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np

from beliefkit import Store
from beliefkit.memory.core.notes import build_note_key

ROUND_COUNT = 30
VOCABULARY_SIZE, EMBEDDING_WIDTH = 20_000, 384
RELATIONS = ("manager", "landlord", "dentist", "employer", "neighbour", "coach", "supplier", "mentor")
OPENINGS = ("I saw the", "We talked about the", "I bought a", "I need a", "There was a", "I prefer the")
CUMULATIVE_WEIGHTS = list(accumulate(1 / (rank + 30) for rank in range(VOCABULARY_SIZE)))


def build_word(number):
    return "".join(
        "bdfgklmnprtvz"[(number // 65**n) % 13] + "aiouy"[(number // 65**n // 13) % 5] for n in range(3)
    )


def draw_words(rng, count):
    return [
        build_word(n) for n in rng.choices(range(VOCABULARY_SIZE), cum_weights=CUMULATIVE_WEIGHTS, k=count)
    ]


def draw_name(rng, note_count):
    return build_word(VOCABULARY_SIZE + rng.randrange(note_count // 10 + 10)).title()


def generate_note(rng, note_count):
    if rng.random() < 1 / 3:
        return f"The {rng.choice(RELATIONS)} of {draw_name(rng, note_count)} is {draw_name(rng, note_count)}."
    return "{} {} {} of the {} with {} {} in a {}.".format(rng.choice(OPENINGS), *draw_words(rng, 6))


def generate_question(rng, note_count, index):
    if index % 2:
        return "What did I say about the {} and the {} {}?".format(*draw_words(rng, 3))
    return "Who is the {} of the {} of {}?".format(*rng.sample(RELATIONS, 2), draw_name(rng, note_count // 2))


class RandomEmbedder:
    """Embeds a text as the sum of a random vector for each of its words."""

    def embed(self, texts):
        return [sum(map(get_word_vector, text.split())) for text in texts]


@cache
def get_word_vector(word):
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(EMBEDDING_WIDTH, np.float32)


def measure_milliseconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return 1000 * (time.process_time() - start)


def measure_rounds(store, rng, size):
    """Return the mean times of `note` and of `context`, after a call that embeds all the notes."""
    store.context("warm-up")
    rounds = [
        (
            measure_milliseconds(store.note, generate_note(rng, size), source="user"),
            measure_milliseconds(store.context, generate_question(rng, size, index)),
        )
        for index in range(ROUND_COUNT)
    ]
    return [mean(times) for times in zip(*rounds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[1_000, 100_000])
    parser.add_argument("--embedder", choices=("none", "random", "local"), default="none")
    parser.add_argument("--db", help="An empty database. By default, a temporary SQLite file.")
    arguments = parser.parse_args()
    rng, note_count, first_times = random.Random(0), 0, None
    embedder = RandomEmbedder() if arguments.embedder == "random" else None
    print("| Notes | `note`, ms | Ratio | `context`, ms | Ratio |\n|--:|--:|--:|--:|--:|")
    with (
        TemporaryDirectory() as directory,
        Store(arguments.db or Path(directory, "notes.db"), embedder=embedder, load_models=True) as store,
    ):
        if arguments.embedder == "local":
            store.config("text-models", "local")
        for size in sorted(arguments.sizes):
            texts = dict.fromkeys(generate_note(rng, index) for index in range(note_count, size))
            rows = [{"entity": "user", "key": build_note_key(text), "value": text} for text in texts]
            store.import_claims(rows, source="user")
            store.reconcile()
            times, note_count = measure_rounds(store, rng, size), size + ROUND_COUNT
            first_times = first_times or times
            cells = (
                f"{value:.1f} | {value / first:.2f}" for value, first in zip(times, first_times, strict=True)
            )
            print(f"| {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
