"""Search for input on which the parsers, patterns and normalizers take superlinear time.

    python -m benchmarks.slow_inputs [TARGET ...]

Each target receives a prefix, one repeated fragment, and a suffix that prevents a match. A case is listed,
and the exit code is 1, if four times the input takes over eight times as long in two consecutive attempts.
"""

import io
import json
import logging
import random
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from time import process_time
from typing import get_args

from beliefkit import BeliefkitError, Store
from beliefkit.api.results import ColumnType
from beliefkit.common import limits, number_parser, strict_json, terms, time_parser
from beliefkit.memory.core import names, timestamps
from beliefkit.memory.core.column_types import get_comparator, infer_column_formats, infer_schema
from beliefkit.memory.core.comparators import Comparator, DateComparator, ListComparator, NumberComparator
from beliefkit.memory.core.schema import validate_schema
from beliefkit.memory.core.tokenizer import extract_index_terms, extract_query_terms
from beliefkit.models.reply_json import iter_json_objects
from beliefkit.tables import csv_writer
from beliefkit.tables.header import ExpectedColumns
from beliefkit.tables.reader import read_table

FRAGMENTS = [
    *"aA01 \n\t,.;:'\"-_/\\{[<(%#+东\u0301\u0323\ufdfa",
    *(
        "1,",
        "1.",
        "1 ",
        ",000",
        "a ",
        "aA",
        "a.",
        "a. B",
        "a, ",
        '"a',
        ' "a',
        "'\\",
        '{"a":',
        "{a:",
        "{a",
        "//",
        "< ",
    ),
    *(
        "<think>",
        "</think>",
        "\u0301\u0323",
        "not ",
        "my ",
        "I ",
        "is ",
        "and ",
        "live ",
        "work ",
        "forget my ",
    ),
    *(
        "Porto ",
        "not Porto ",
        "Porto and ",
        "jan ",
        "1 May ",
        "tomorrow ",
        "a\n",
        "a,b\n",
        '"\n',
        ",\n",
        "--a ",
        "ada ",
    ),
]
PREFIXES = ["1", '"', "{", '{"a": "', "<", "I "]
INPUT_LENGTH, TIMEOUT_SECONDS, MIN_SLOW_SECONDS = 20_000, 3, 0.03
STRUCTURAL_TARGETS = ("list", "object")
"""Targets whose cost depends on the member count, and hardly on the text."""


class TargetTimeout(BaseException):
    pass


def bind_store(operation: Callable[[Store, str], object]) -> Callable[[str], object]:
    store = Store(":memory:")
    store.write("ada", "city", "Porto", "hr")
    counter = iter(range(10**9))
    return lambda text: operation(store.namespace(f"n{next(counter)}"), text)


def make_remember_target(key: str, value: str) -> Callable[[Store, str], object]:
    def run_remember(store: Store, text: str) -> object:
        fact = {"entity": "I", "key": key, "value": value, "how": "set", "quote": value}
        reply = json.dumps({"facts": [fact], "stated": True})
        return store.remember(f"{text} I live in {value}", user="sam", model=lambda _: reply)

    return run_remember


def run_queries(store: Store, text: str) -> object:
    store.write("ada", "city", "Porto", "hr")
    return store.search(text, partial=True), store.context(text)


def excerpt_long_note(store: Store, text: str) -> object:
    store.note(f"I prefer Porto. {text}", source="ada")
    return store.context("Can you suggest Porto?")


def write_long_values(store: Store, text: str) -> object:
    store.write("ada", "city", f"Porto {text}", "hr")
    store.write("ada", "city", text, "web")
    return (
        store.context("ada Porto"),
        store.export(format="csv"),
        store.match(),
        store.forget("ada", mentions=True),
    )


def import_long_values(store: Store, text: str) -> object:
    rows = [{"entity": "a", "key": "k", "value": text + suffix, "source": suffix} for suffix in "xy"]
    return store.import_claims(rows, locale="de"), store.schema(suggest=True)


def make_distinct_strings(text: str) -> list[str]:
    return [f"{text[index : index + 4]}{index}" for index in range(0, len(text), 8)]


def write_long_lists(store: Store, text: str) -> object:
    store.schema("k", list=True)
    for source, members in (
        ("a", make_distinct_strings(text)),
        ("b", make_distinct_strings(text)[::2]),
        ("c", make_distinct_strings(text)[1:]),
    ):
        store.write("e", "k", members, source)
    return store.why("e", "k"), store.context("e k"), store.reconcile()


def write_large_object(store: Store, text: str) -> object:
    store.write(
        "e",
        "k",
        dict.fromkeys(make_distinct_strings(text), 1),
        "a",
        metadata=dict.fromkeys(make_distinct_strings(text), 1),
    )
    store.schema("k", same=dict(pairwise(make_distinct_strings(text))))
    return store.search(" ".join(make_distinct_strings(text))[: len(text) // 2]), store.forget(
        "e", "k", mentions=True
    )


def parse_table(text: str) -> object:
    return list(read_table(io.BytesIO(text.encode()), ExpectedColumns(["a"])))


def build_targets() -> dict[str, tuple[Callable[[str], object], int]]:
    kinds = [
        Comparator(ignore=("accents", "punctuation")),
        NumberComparator(3),
        DateComparator("dmy"),
        ListComparator(NumberComparator(), ","),
        *(get_comparator(validate_schema("k", {"type": name})) for name in get_args(ColumnType)),
    ]
    default_length_targets: dict[str, Callable[[str], object]] = {
        "kinds": lambda text: [(kind.to_token(text), kind.select_spelling([text, text])) for kind in kinds],
        "column type": lambda text: (infer_schema("k", [text]), infer_column_formats({"k": [text]})),
        "time": time_parser.parse_time,
        "span": timestamps.parse_days,
        "number": number_parser.parse_amount,
        "terms": lambda text: (extract_index_terms(text), extract_query_terms(text)),
        "name": names.normalize_name,
        "guard": lambda text: csv_writer.unescape_cell(csv_writer.escape_cell(text)),
        "message": terms.in_argument_terms,
        "json": strict_json.parse_json,
        "reply": lambda text: list(iter_json_objects(text)),
        "header": parse_table,
        "rows": lambda text: parse_table(f"a,b\n{text}"),
        "value": bind_store(write_long_values),
        "excerpt": bind_store(excerpt_long_note),
        "import": bind_store(import_long_values),
        "list": bind_store(write_long_lists),
        "object": bind_store(write_large_object),
    }
    message_length = limits.REMEMBER_LENGTH - 100
    return {name: (target, INPUT_LENGTH) for name, target in default_length_targets.items()} | {
        "query": (bind_store(run_queries), limits.QUERY_LENGTH - 100),
        "remember": (bind_store(make_remember_target("city", "Porto")), message_length),
        "remember-date": (bind_store(make_remember_target("start", "2025-05-01")), message_length),
    }


def measure_seconds(target: Callable[[str], object], text: str) -> float:
    start_time = process_time()
    with suppress(BeliefkitError, TargetTimeout):
        signal.setitimer(signal.ITIMER_VIRTUAL, TIMEOUT_SECONDS)
        try:
            target(text)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return process_time() - start_time


def find_slow_cases(target: Callable[[str], object], length: int, max_fragments: int | None) -> Iterator[str]:
    rng = random.Random(0)
    for fragment in [*FRAGMENTS, *("".join(rng.sample(FRAGMENTS, 2)) for _ in range(20))][:max_fragments]:
        for prefix in sorted({"", rng.choice(PREFIXES)}):
            long_input, short_input = (
                f"{prefix}{fragment * (size // len(fragment))}!x" for size in (length, length // 4)
            )
            for attempt in "ab":
                if (seconds := measure_seconds(target, long_input + attempt)) < MIN_SLOW_SECONDS:
                    break
                if seconds < 8 * measure_seconds(target, short_input + attempt) < 4 * TIMEOUT_SECONDS:
                    break
            else:
                yield f"{prefix!r} + {fragment!r} * {length // len(fragment)}: {seconds:.2f} s"
                break


def raise_timeout(*_: object) -> None:
    raise TargetTimeout


if __name__ == "__main__":
    logging.disable()
    signal.signal(signal.SIGVTALRM, raise_timeout)
    slow_count = 0
    for name, (target, length) in build_targets().items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            for case in find_slow_cases(target, length, 3 if name in STRUCTURAL_TARGETS else None):
                slow_count += 1
                print(f"{name}: {case}", flush=True)
    print(f"{slow_count} slow cases.")
    sys.exit(bool(slow_count))
