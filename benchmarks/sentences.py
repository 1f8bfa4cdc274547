"""Measure `context` on sentences that replace and contradict each other, against BM25 and MiniLM.

Usage: python benchmarks/sentences.py DIRECTORY [--sets NAME...] [--methods NAME...] [--half even|odd]
       [--cache DIRECTORY] [--reuse-stores] [--failures]

DIRECTORY contains factconsolidation/{6k,32k}.jsonl and beam/cases.jsonl. Each line is one memory: `notes`
holds [time, source, text], and each of its `questions` has a `kind`, `need` (the indexes of the notes that
answer it; an inner list means any of them) and `stale` (the indexes of notes that a later one replaced).

Each cell is the percentage of 400-token blocks that contain every needed note, whole or as an excerpt, and no
replaced one. The figure in brackets ignores the replaced notes.
"""

import argparse
import json
import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import contextmanager
from functools import cached_property
from math import log
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np

from beliefkit import Store
from beliefkit.memory.context.renderer import BLOCK_FOOTER, BLOCK_HEADER
from beliefkit.memory.context.tokens import count_tokens
from beliefkit.models.defaults import LOCAL_TEXT_EMBEDDER
from beliefkit.models.load import load_embedder

TOKEN_BUDGET = 400
BM25_K1, BM25_B = 1.5, 0.75
SET_PATHS = {
    "6k": "factconsolidation/6k.jsonl",
    "32k": "factconsolidation/32k.jsonl",
    "beam": "beam/cases.jsonl",
}
ROW_NAMES = {
    "single-hop, edited": "one hop",
    "multi-hop": "several hops",
    "knowledge_update": "updates",
    "contradiction_resolution": "contradictions",
    "preference_following": "preferences",
    "instruction_following": "standing instructions",
}
METHODS = ("bm25", "minilm", "no-model", "local")


class CachedEmbedder:
    """Stores each text's vector in a SQLite file, and loads the model only for a text that is missing."""

    def __init__(self, path):
        self.connection = sqlite3.connect(path, timeout=60)
        self.connection.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")

    @cached_property
    def model(self):
        return load_embedder(LOCAL_TEXT_EMBEDDER)

    def embed(self, texts):
        if missing_texts := [text for text in dict.fromkeys(texts) if self.load_vector(text) is None]:
            vectors = np.array(self.model.embed(missing_texts), np.float32)
            with self.connection:
                rows = zip(missing_texts, map(bytes, vectors), strict=True)
                self.connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        return [self.load_vector(text) for text in texts]

    def load_vector(self, text):
        row = self.connection.execute("SELECT vector FROM vectors WHERE text = ?", [text]).fetchone()
        return row and np.frombuffer(row[0], np.float32)


def create_bm25_scorer(texts):
    def split_words(text):
        return re.findall(r"\w+", text.lower())

    word_counts = [Counter(split_words(text)) for text in texts]
    lengths = np.array([counts.total() for counts in word_counts])
    saturation = BM25_K1 * (1 - BM25_B + BM25_B * lengths / lengths.mean())

    def score_word(word):
        frequencies = np.array([counts[word] for counts in word_counts])
        note_count = np.count_nonzero(frequencies)
        weight = log(1 + (len(texts) - note_count + 0.5) / (note_count + 0.5))
        return weight * frequencies * (BM25_K1 + 1) / (frequencies + saturation)

    return lambda question: sum(map(score_word, split_words(question)))


def create_embedding_scorer(texts, embedder):
    vectors = np.array(embedder.embed(texts))
    return lambda question: vectors @ embedder.embed([question])[0]


def fill_block(notes, scores):
    """Return the texts of the best notes that fit in the block. A long note is cut to half of the block."""
    remaining_tokens = TOKEN_BUDGET - count_tokens(f"{BLOCK_HEADER}\n{BLOCK_FOOTER}")
    max_line_tokens, texts = remaining_tokens // 2, []
    for index in np.argsort(-scores, kind="stable"):
        time, source, text = notes[index]
        cost = min(count_tokens(f"[{source}, {time[:10]}] {source}: {text}\n"), max_line_tokens)
        if remaining_tokens < min(cost, 30):
            break
        texts.append(text)
        remaining_tokens -= cost
    return texts


@contextmanager
def open_retriever(method, notes, embedder, store_path, reuse_store):
    """Yield a function that returns the texts of the notes in a question's block."""
    texts = [text for _, _, text in notes]
    if method in ("bm25", "minilm"):
        score = create_bm25_scorer(texts) if method == "bm25" else create_embedding_scorer(texts, embedder)
        yield lambda question: fill_block(notes, score(question))
        return
    options = {"embedder": embedder, "load_models": True} if method == "local" else {}
    is_filled = reuse_store and store_path.exists()
    with Store(store_path if reuse_store else ":memory:", **options) as store:
        if not is_filled:
            if method == "local":
                store.config("text-models", "local")
            for time, source, text in notes:
                store.note(text, source=source, observed_at=time)
            store.reconcile()
        yield lambda question: [
            belief.value for belief in store.context(question, max_tokens=TOKEN_BUDGET).beliefs
        ]


def score_block(block_texts, notes, question):
    """Return whether the block has every needed note and no replaced one, and whether it has the former."""

    def contains_any(indexes):
        return any(notes[index][2] in block_texts for index in np.atleast_1d(indexes))

    is_complete = all(map(contains_any, question["need"]))
    return is_complete and not any(map(contains_any, question["stale"])), is_complete


def load_memories(path, half):
    """Yield each memory's number, notes and questions. A set of one memory is halved by its questions."""
    memories = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    selection = slice(None) if half is None else slice(half == "odd", None, 2)
    for number, memory in list(enumerate(memories))[selection if len(memories) > 1 else slice(None)]:
        questions = memory["questions"][selection if len(memories) == 1 else slice(None)]
        yield number, memory["notes"], [question for question in questions if question["kind"] in ROW_NAMES]


def print_set_rows(set_name, arguments, cache_directory):
    embedder = CachedEmbedder(cache_directory / "vectors.db")
    results = {kind: defaultdict(list) for kind in ROW_NAMES}
    for number, notes, questions in load_memories(arguments.directory / SET_PATHS[set_name], arguments.half):
        for method in arguments.methods:
            store_path = cache_directory / f"store-{set_name}-{number}-{method}.db"
            with open_retriever(method, notes, embedder, store_path, arguments.reuse_stores) as retrieve:
                for question in questions:
                    is_clean, is_complete = score_block(retrieve(question["question"]), notes, question)
                    results[question["kind"]][method].append((is_clean, is_complete))
                    if arguments.failures and not is_clean:
                        print(f"{method}, {number}, {'stale' if is_complete else 'missing'}: {question}")
    for kind, results_by_method in results.items():
        if columns := list(results_by_method.values()):
            cells = (
                "{:.1f} ({:.1f})".format(*(100 * mean(outcomes) for outcomes in zip(*column, strict=True)))
                for column in columns
            )
            print(f"| {set_name}, {ROW_NAMES[kind]} | {len(columns[0])} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SET_PATHS, default=list(SET_PATHS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--half", choices=("even", "odd"), help="Use every second chat, or question.")
    parser.add_argument("--cache", type=Path, help="Keep the embeddings in this directory.")
    parser.add_argument("--reuse-stores", action="store_true", help="Also keep the stores in the cache.")
    parser.add_argument("--failures", action="store_true", help="Print each question whose block fails.")
    arguments = parser.parse_args()
    print(
        f"| Set | Questions | {' | '.join(arguments.methods)} |\n|---|--:|{'--:|' * len(arguments.methods)}"
    )
    with TemporaryDirectory() as temporary_directory:
        cache_directory = arguments.cache or Path(temporary_directory)
        cache_directory.mkdir(parents=True, exist_ok=True)
        for set_name in arguments.sets:
            print_set_rows(set_name, arguments, cache_directory)


if __name__ == "__main__":
    main()
