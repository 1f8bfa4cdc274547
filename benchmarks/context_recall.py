"""Measure the recall of `context` against a plain search with the same token budget.

Usage: python benchmarks/context_recall.py FOLDER [--embedding-model NAME] [--every N]

FOLDER contains updates/*/cases.jsonl (chains of edited facts) and chats/*/cases.jsonl (facts that change
during a chat). No chat model is used.
"""

import argparse
import json
import random
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from beliefkit import Store
from beliefkit.memory.context.doubts import ContextEntry
from beliefkit.memory.context.passages import WholeNote
from beliefkit.memory.context.renderer import render_context
from beliefkit.memory.core.tokenizer import extract_query_terms
from beliefkit.models.load import load_embedder

TOKEN_BUDGET = 400
DISTRACTORS_PER_ENTITY = 8
DISTRACTOR_KEYS = (
    "colour height motto website phone rating nickname mascot budget anniversary emblem postcode"
)
DISTRACTOR_GENERATORS = {
    "alone": lambda facts: [],
    "with 8 unrelated facts each": lambda facts: [
        (key, f"{key} {n}") for key in DISTRACTOR_KEYS.split() for n in range(9)
    ],
    "with 8 facts each that borrow the set's own keys and entities": lambda facts: [
        (key, value) for (_, key), value in facts.items()
    ],
}


def load_cases(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def import_edits(store, cases, generate_distractors):
    """Import the old facts, then the edits. `generate_distractors` returns extra keys and values."""
    old_facts = {tuple(hop["triple"][:2]): hop["triple"][2] for case in cases for hop in case["old_hops"]}
    edits = {(edit["entity"], edit["key"]): edit for case in cases for edit in case["edits"]}
    old_facts |= {fact: edit["old"] for fact, edit in edits.items()}
    rng, distractors = random.Random(0), generate_distractors(old_facts)
    for entity in sorted({entity for entity, _ in old_facts}) * DISTRACTORS_PER_ENTITY if distractors else ():
        key, value = rng.choice(
            [pair for pair in rng.sample(distractors, 60) if (entity, pair[0]) not in old_facts]
        )
        old_facts[entity, key] = value
    for facts, year in ((old_facts, "2020"), ({fact: edit["new"] for fact, edit in edits.items()}, "2024")):
        with TemporaryDirectory() as temporary_directory:
            path = Path(temporary_directory, "claims.jsonl")
            rows = ({"entity": entity, "key": key, "value": value} for (entity, key), value in facts.items())
            path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
            store.import_claims(path, source="wiki", observed_at=year)


def contains_chain(context, case):
    triples = {(belief.entity, belief.key, belief.value) for belief in context.beliefs}
    lines = context.text.splitlines()
    has_stale_value = any(
        f"{edit['entity']} {edit['key']}:" in line and edit["old"] in line.partition(": ")[2]
        for edit in case["edits"]
        for line in lines
        if edit["old"] not in edit["new"]
    )
    return not has_stale_value and all(tuple(hop["triple"]) in triples for hop in case["new_hops"])


def contains_latest_turn(context, case):
    """Return whether `context` has the complete latest turn on a dated line, before any earlier turn."""
    *earlier_turns, latest_turn = (" ".join(turn["text"].split()) for turn in case["turns"])
    lines = context.text.splitlines()
    line_index = next((n for n, line in enumerate(lines) if latest_turn in line), None)
    preceding_values = [belief.value for belief in context.beliefs[: (line_index or 2) - 2]]
    is_dated = line_index is not None and case["turns"][-1]["at"][:10] in lines[line_index]
    return is_dated and not any(" ".join(text.split()) in earlier_turns for text in preceding_values)


def print_recall_row(name, store, question_cases, is_recalled):
    def build_search_context(question):
        groups = ([ContextEntry(WholeNote(**dict(hit)))] for hit in store.search(question, limit=50))
        return render_context(groups, dict.fromkeys(extract_query_terms(question), 1), TOKEN_BUDGET)

    methods = (build_search_context, lambda question: store.context(question, max_tokens=TOKEN_BUDGET))
    scores = [
        100 * mean(is_recalled(method(question), case) for question, case in question_cases)
        for method in methods
    ]
    print(f"| {name} | {len(question_cases)} | {scores[0]:.1f} | {scores[1]:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embedding-model")
    parser.add_argument("--every", type=int, default=1, help="Ask only every Nth question on chains.")
    arguments = parser.parse_args()
    embedder = arguments.embedding_model and load_embedder(arguments.embedding_model)
    print("| Set | Questions | `search` | `context` |\n|---|--:|--:|--:|")
    for path in sorted(arguments.folder.glob("chats/*/cases.jsonl")):
        with Store(":memory:", embedder=embedder) as store:
            cases = load_cases(path)
            for turn in (turn for case in cases for turn in case["turns"]):
                store.note(turn["text"], about="user", source=turn["role"], observed_at=turn["at"])
            print_recall_row(
                path.parent.name, store, [(case["question"], case) for case in cases], contains_latest_turn
            )
    for path in sorted(arguments.folder.glob("updates/*/cases.jsonl")):
        cases = load_cases(path)
        question_cases = [(question, case) for case in cases for question in case["questions"]][
            :: arguments.every
        ]
        for name, generate_distractors in DISTRACTOR_GENERATORS.items():
            with Store(":memory:", embedder=embedder) as store:
                import_edits(store, cases, generate_distractors)
                print_recall_row(f"{path.parent.name}, {name}", store, question_cases, contains_chain)


if __name__ == "__main__":
    main()
