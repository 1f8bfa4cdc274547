"""Invariant: what rests on one source that would not win a plain vote is contested, in any order."""

import json
import random
from collections import defaultdict
from datetime import timedelta

import pytest

from tests.memory.conftest import TODAY

SOURCES, VALUES = ("a", "b", "c", "d"), ("X", "Y", "Z")
KINDS = ("plain", "plain", "dated", "dated", "valid_from", "valid_until", "also", "deny", "edition")
CASE_COUNT = 30


def generate_claim(generator, source):
    """Return a claim as `(kind, arguments)`. Distinct confidences rule out ties, which arrival decides."""
    kind = generator.choice(KINDS)
    observed_at = TODAY - timedelta(days=0 if kind == "plain" else generator.choice([0, 3, 60, 400, 3000]))
    arguments = {
        "value": generator.choice(VALUES),
        "source": source,
        "confidence": generator.choice([5, 40, 60, 75, 80, 90, 99]) + generator.random(),
        "observed_at": observed_at,
    }
    if kind == "valid_from":
        arguments["valid_from"] = observed_at - timedelta(days=generator.choice([0, 30, 900]))
    elif kind == "valid_until":
        arguments["valid_until"] = max(
            observed_at + timedelta(days=1), TODAY + timedelta(generator.choice([-1, 9]))
        )
    elif kind == "also":
        arguments["also"] = True
    return kind, arguments


def record_claim(store, directory, kind, arguments):
    if kind == "deny":
        store.deny("e", "k", **arguments)
    elif kind == "edition":
        path = directory / f"{arguments['source']}.jsonl"
        earlier = {"value": "W", "observed_at": arguments["observed_at"] - timedelta(days=30)}
        for row in (arguments | earlier, arguments):
            path.write_text(json.dumps({"entity": "e", "key": "k", **row}, default=str))
            store.import_claims(path)
    else:
        store.write("e", "k", **arguments)


def has_ended(arguments):
    return "valid_until" in arguments and arguments["valid_until"] <= TODAY


def find_override(claims, believed):
    """Describe how one source overrode a plain vote on `claims`, or return None. All sources are new."""
    support, opposition, additions = defaultdict(list), defaultdict(list), set()
    for kind, arguments in claims:
        if kind == "deny":
            opposition[arguments["value"]].append(arguments["confidence"])
        elif not has_ended(arguments):
            support[arguments["value"]].append(arguments["confidence"])
            additions |= {arguments["source"]} if kind == "also" else set()
    stated = defaultdict(float)
    for kind, arguments in claims:
        if kind not in ("deny", "also") and not has_ended(arguments):
            stated[arguments["value"]] += arguments["confidence"]
    for value in believed:
        rivals = [total for rival, total in stated.items() if rival != value and rival not in opposition]
        if len(support[value]) == 1 and support[value][0] < max([*rivals, sum(opposition.get(value, []))]):
            return f"{value} is believed"
    for value, total in stated.items():
        against = [
            arguments["confidence"]
            for kind, arguments in claims
            if (arguments["value"] == value) == (kind == "deny" or has_ended(arguments))
        ]
        if value not in believed and len(against) == 1 and against[0] < total:
            return f"{value} is not believed"
    return None


def assert_dissent_is_in_context(store, belief):
    line = store.context("e k").text.splitlines()[2]
    has_rejected_member = any(not member.believed for member in belief.members)
    assert ("(but " in line) == bool(belief.alternatives or belief.denials or has_rejected_member), line
    assert ("denies" in line or "deny" in line) == bool(belief.denials), line


@pytest.mark.parametrize("seed", range(2))
def test_override_by_one_source_is_contested_in_any_order(make_store, tmp_path, seed):
    generator, override_count = random.Random(seed), 0
    for _ in range(CASE_COUNT):
        claims = [generate_claim(generator, source) for source in SOURCES[: generator.randint(2, 4)]]
        results = []
        for _ in range(2):
            store = make_store()
            for claim in generator.sample(claims, len(claims)):
                record_claim(store, tmp_path, *claim)
            belief = store.read("e", "k")
            values = [] if belief is None else belief.value if belief.members else [belief.value]
            is_flagged = any(queued.contested for queued in store.review())
            assert belief is None or belief.contested == is_flagged
            if belief:
                assert_dissent_is_in_context(store, belief)
            if override := find_override(claims, values):
                override_count += 1
                assert is_flagged, (override, claims)
            results.append((sorted(values), is_flagged))
        assert results[0] == results[1], claims
    assert override_count
