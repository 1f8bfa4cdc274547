"""Compare `remember` with mem0 by the answers that one served model gives from each memory.

Usage: python benchmarks/chat_answers.py CASES.jsonl --model openai/NAME --embedding-model openai/NAME
       [--mem0-python PATH] [--cases N] [--answers FILE]

Each line of CASES.jsonl has `turns` (each with `at`, `role` and `text`), `asked_at`, `question` and `answer`.
All chats go into one memory, in time order. The model answers each question from 400 tokens of dated lines,
and is right if its reply has every word of `answer`. Calls and tokens are those of storing the chats.

Both products use the server at OPENAI_BASE_URL. Turn a model's reasoning off there, so that both get the same
setting. --mem0-python must have mem0ai[nlp,extras] installed.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from beliefkit import ModelError, Store
from beliefkit.common.intervals import estimate_paired_difference, estimate_rate
from beliefkit.memory.context.tokens import count_tokens
from beliefkit.models.load import load_embedder, load_model
from beliefkit.models.protocol import Prompt
from beliefkit.models.reply_json import strip_thinking

TOKEN_BUDGET = 400
MAX_REPLY_TOKENS = 2_000
TIMEOUT_SECONDS = 600
INSTRUCTIONS = "Answer the user's question from their memories, in a few words. Give only the current answer."


class MeteredModel:
    def __init__(self, model):
        self.model, self.usage = model, Counter()

    def ask(self, prompt):
        self.usage.update(calls=1)
        reply = self.model.ask(prompt)
        self.usage.update(input_tokens=reply.input_tokens or 0, output_tokens=reply.output_tokens or 0)
        return reply


def retrieve_with_beliefkit(turns, questions, model, embedder, *, keep):
    """Return one context per question, and the usage of the model."""
    model = MeteredModel(model)
    with Store(":memory:", embedder=embedder) as store:
        for turn in turns:
            message = {"role": turn["role"], "content": turn["text"]}
            try:
                store.remember(
                    [message],
                    user="user",
                    model=model,
                    observed_at=turn["at"],
                    keep=keep,
                    timeout=TIMEOUT_SECONDS,
                )
            except ModelError as error:
                model.usage.update(failures=1)
                print(error, file=sys.stderr)
        return [store.context(question, max_tokens=TOKEN_BUDGET).text for question in questions], model.usage


def retrieve_with_mem0(turns, questions, arguments, embedder, *, infer):
    job = {
        "infer": infer,
        "turns": turns,
        "questions": questions,
        "model": arguments.model.removeprefix("openai/"),
        "max_tokens": MAX_REPLY_TOKENS,
        "embedder": arguments.embedding_model.removeprefix("openai/"),
        "dimensions": len(embedder.embed(["size"])[0]),
    }
    with TemporaryDirectory() as output_directory:
        command = [arguments.mem0_python, Path(__file__).with_name("mem0_recall.py"), output_directory]
        subprocess.run(command, input=json.dumps(job), text=True, check=True)
        result = json.loads(Path(output_directory, "found.json").read_text(encoding="utf-8"))
    contexts = [
        "\n".join(
            line
            for line, token_total in zip(lines, accumulate(map(count_tokens, lines)), strict=True)
            if token_total <= TOKEN_BUDGET
        )
        for lines in result["memories"]
    ]
    return contexts, Counter(result["usage"])


def answer_question(model, case, context):
    """Return the model's answer, or None if the call failed or the reply was cut off."""
    content = f"Memories:\n{context}\n\nToday is {case['asked_at'][:10]}. {case['question']}"
    try:
        reply = model.ask(
            Prompt([{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": content}])
        )
    except ModelError as error:
        print(error, file=sys.stderr)
        return None
    return None if reply.finish_reason == "length" else strip_thinking(reply.text)


def is_correct(case, answer):
    expected_words, words = (set(re.findall(r"\w+", str(text).lower())) for text in (case["answer"], answer))
    return expected_words <= words


def format_estimate(estimate):
    return "{value:.0f} ({low:.0f} to {high:.0f})".format(**estimate) if estimate["n"] else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--embedding-model", required=True)
    parser.add_argument("--mem0-python")
    parser.add_argument("--cases", type=int, help="Use only the first N chats.")
    parser.add_argument("--answers", type=Path, help="Write each context and answer to this JSON Lines file.")
    arguments = parser.parse_args()
    if arguments.mem0_python and not all(
        name.startswith("openai/") for name in (arguments.model, arguments.embedding_model)
    ):
        parser.error("mem0 needs a served --model and --embedding-model, each named openai/NAME.")
    model = load_model(arguments.model, max_tokens=MAX_REPLY_TOKENS, timeout=TIMEOUT_SECONDS)
    embedder = load_embedder(arguments.embedding_model)
    cases = list(map(json.loads, arguments.path.read_text(encoding="utf-8").splitlines()))[: arguments.cases]
    turns = sorted((turn for case in cases for turn in case["turns"]), key=lambda turn: turn["at"])
    questions = [case["question"] for case in cases]
    run_beliefkit = partial(retrieve_with_beliefkit, turns, questions, model, embedder)
    run_mem0 = partial(retrieve_with_mem0, turns, questions, arguments, embedder)
    methods = {
        "`remember`": partial(run_beliefkit, keep=True),
        "`remember`, `keep=False`": partial(run_beliefkit, keep=False),
    }
    if arguments.mem0_python:
        methods |= {
            "mem0": partial(run_mem0, infer=True),
            "mem0, `infer=False`": partial(run_mem0, infer=False),
        }
    print(
        "| Memory | Answered | Right, % (95% interval) | Points above `remember` | Calls | Input tokens "
        f"| Output tokens | Failed turns |\n|---|{'--:|' * 7}"
    )
    baseline_scores, records = None, []
    for name, retrieve_contexts in methods.items():
        contexts, usage = retrieve_contexts()
        scores = {}
        for index, (case, context) in enumerate(zip(cases, contexts, strict=True)):
            if (answer := answer_question(model, case, context)) is not None:
                scores[index] = int(is_correct(case, answer))
            records.append({"memory": name, "expected": case["answer"], "answer": answer, "context": context})
        paired_indexes = scores.keys() & (baseline_scores or {})
        differences = [(scores[index] - baseline_scores[index], 1) for index in paired_indexes]
        baseline_scores = scores if baseline_scores is None else baseline_scores
        cells = (
            name,
            f"{len(scores)} of {len(cases)}",
            format_estimate(estimate_rate([(score, 1) for score in scores.values()])),
            format_estimate(estimate_paired_difference(differences)),
            *(f"{usage[field]:,}" for field in ("calls", "input_tokens", "output_tokens", "failures")),
        )
        print(f"| {' | '.join(cells)} |", flush=True)
        if arguments.answers:
            arguments.answers.write_text("".join(f"{json.dumps(row)}\n" for row in records), encoding="utf-8")


if __name__ == "__main__":
    main()
