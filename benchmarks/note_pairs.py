"""Measure how often `note` finds a replacement, and how often it replaces a compatible note.

Usage: python benchmarks/note_pairs.py [FILE] [--levels LEVEL...] [--arbiter MODEL] [--failures]

FILE defaults to note_pairs.toml, whose pairs a model wrote and labelled. Each pair has an entity of its own,
in one namespace. The level `local` is `config text-models local`, and `chat` adds the arbiter.
"""

import argparse
import tomllib
from collections import Counter
from pathlib import Path

from beliefkit import Store


def classify_pairs(pairs, level, arbiter):
    """Return, for each pair, what became of its first note."""
    with Store(":memory:", load_models=True) as store:
        if level != "no-model":
            store.config("text-models", "local")
        if level == "chat":
            store.config("arbiter", arbiter)
        verdicts = []
        for index, (first, second) in enumerate(pairs):
            verdicts.append(store.note(first, source=f"user{index}", observed_at="2025-01-01"))
            store.note(second, source=f"user{index}", observed_at="2025-02-01")
        store.reconcile()
        explanations = [store.why(verdict.entity, verdict.key) for verdict in verdicts]
    return [
        explanation.rivals[0].relation if explanation.rivals else "unrelated" for explanation in explanations
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_suffix(".toml"))
    parser.add_argument(
        "--levels", nargs="+", choices=("no-model", "local", "chat"), default=["no-model", "local"]
    )
    parser.add_argument("--arbiter", default="hf/HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--failures", action="store_true", help="Print each pair that is not as labelled.")
    arguments = parser.parse_args()
    labelled = [
        (label, pair)
        for label, pairs in tomllib.loads(arguments.file.read_text(encoding="utf-8")).items()
        for pair in pairs
    ]
    print(
        "| Level | Pairs | Count | Replaced | Disputed | Repeat | Unrelated |\n|---|---|--:|--:|--:|--:|--:|"
    )
    for level in arguments.levels:
        outcomes = classify_pairs([pair for _, pair in labelled], level, arguments.arbiter)
        counts = {label: Counter() for label, _ in labelled}
        for (label, pair), outcome in zip(labelled, outcomes, strict=True):
            counts[label][outcome] += 1
            if arguments.failures and outcome != ("replaced" if label == "replacements" else "unrelated"):
                print(f"{level}, {label}, {outcome}: {pair}")
        for label, count in counts.items():
            cells = (count[outcome] for outcome in ("replaced", "doubtful", "repeat", "unrelated"))
            print(f"| {level} | {label} | {count.total()} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
