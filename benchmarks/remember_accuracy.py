"""Measure the accuracy of `remember` with one model, on model-written, model-labelled sentences.

Usage: python benchmarks/remember_accuracy.py MODEL [--dtype bfloat16] [--sentences FILE] [--replies FILE]

Each sentence goes into a separate namespace with the same true beliefs, so that a wrong claim can replace
one. `--replies` caches the model's replies, and a later run requests only the missing ones.
"""

import argparse
import json
import re
import tomllib
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from beliefkit import ModelError, Store
from beliefkit.models.load import load_model
from beliefkit.models.protocol import BatchModel, Reply, implements_protocol

TODAY = datetime(2026, 6, 15, 12, tzinfo=UTC)


class DeferredModel:
    """Collect prompts that have no cached reply, so that a local model can answer them in one batch."""

    def __init__(self, name, dtype, path):
        self.runs_locally = name.startswith("hf/")
        self.name, self.dtype, self.path, self.model, self.pending_prompts = name, dtype, path, None, {}
        self.replies = json.loads(path.read_text(encoding="utf-8")) if path and path.exists() else {}

    def ask(self, prompt):
        key = json.dumps([self.name, prompt.messages])
        if key in self.replies:
            return Reply(*self.replies[key])
        self.pending_prompts[key] = prompt
        return Reply('{"facts": []}')

    def run_pending_prompts(self):
        model = self.model = self.model or load_model(self.name, dtype=self.dtype)
        keys, prompts = list(self.pending_prompts), list(self.pending_prompts.values())
        indexed_replies = (
            model.ask_many(prompts)
            if implements_protocol(model, BatchModel)
            else enumerate(map(model.ask, prompts))
        )
        for index, reply in indexed_replies:
            self.replies[keys[index]] = reply.text, reply.finish_reason
            if self.path:
                self.path.write_text(json.dumps(self.replies), encoding="utf-8")
        self.pending_prompts = {}


def is_labelled(claim, labels):
    claim_fields = claim["entity"], claim["key"].replace("_", " "), str(claim["value"])
    return any(
        all(re.search(pattern, text, re.I) for pattern, text in zip(label, claim_fields, strict=True))
        for label in labels.get("denies" if claim["kind"] == "denial" else "states", ())
    )


def score_sentence(store, model, known_facts, text, labels, counts):
    """Run `remember` on `text`, update `counts`, and yield one report line per claim."""
    for key, value in known_facts.items():
        store.write("sam", key, value, source="sam", observed_at="2026-01-05")
    yield text
    try:
        result = store.remember(
            [{"role": "user", "content": text}], user="sam", model=model, request_id="said", keep=False
        )
    except ModelError as error:
        counts["failed"] += 1
        yield f"  {error}"
        return
    rows = map(json.loads, store.export(claims=True).splitlines())
    claims = [row for row in rows if row.get("request_id")]
    changed_facts = {
        (change.entity, change.key) for change in (*result.replaced, *result.withdrawn, *result.forgotten)
    }
    for claim in claims:
        is_correct = is_labelled(claim, labels)
        replaces_belief = not is_correct and (claim["entity"], claim["key"]) in changed_facts
        counts.update(stored=1, wrong=not is_correct, replaces=replaces_belief)
        status = "right" if is_correct else "WRONG, and replaces a belief" if replaces_belief else "WRONG"
        yield f"  {status}: {claim['kind']} {claim['entity']} | {claim['key']} | {claim['value']}"
    counts.update(skipped=len(result.skipped), caught=any(is_labelled(claim, labels) for claim in claims))
    yield from (f"  {sentence}" for sentence in result.skipped)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--dtype")
    parser.add_argument("--sentences", type=Path, default=Path(__file__).with_name("everyday_sentences.toml"))
    parser.add_argument("--replies", type=Path)
    arguments = parser.parse_args()
    data = tomllib.loads(arguments.sentences.read_text(encoding="utf-8"))
    model = DeferredModel(arguments.model, arguments.dtype, arguments.replies)
    while True:
        counts, lines = Counter(), []
        with Store(":memory:", clock=lambda: TODAY) as store:
            for number, (text, labels) in enumerate(data["sentences"].items()):
                lines += score_sentence(
                    store.namespace(str(number)), model, data["known"], text, labels, counts
                )
        if not model.pending_prompts:
            break
        model.run_pending_prompts()
    print(*lines, sep="\n")
    print(f"\nClaims stored: {counts['stored']}, and skipped: {counts['skipped']}")
    print(f"Wrong: {counts['wrong']}, of which {counts['replaces']} replaced a true belief")
    print(f"Sentences with a right claim: {counts['caught']} of {sum(map(bool, data['sentences'].values()))}")
    print(f"Unusable replies: {counts['failed']}")


if __name__ == "__main__":
    main()
