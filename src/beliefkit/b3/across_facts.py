"""Generated conflicts between facts, each with a consistent twin that differs in one value.

No fact has two values here, so no policy can see a conflict. The figures measure the declared constraints.
"""

from collections.abc import Callable
from datetime import timedelta
from random import Random
from typing import Any, NamedTuple

from beliefkit.b3.case import NOW
from beliefkit.b3.harness import Document, Harness
from beliefkit.memory.store import Store

_Fact = tuple[str, str, Any]
_DATE_FORMATS = ("%Y-%m-%d", "%d %B %Y", "%b %d, %Y")
_MAX_CASES = 120
"""Each case takes tens of transactions, and more cases would repeat the same few structures."""


class _Scenario(NamedTuple):
    true_facts: list[_Fact]
    false_fact: _Fact
    consistent_value: Any
    """A value for the last fact with which nothing conflicts."""


def _generate_date(random: Random) -> _Scenario:
    offset, date_format = timedelta(days=random.randint(1, 900)), random.choice(_DATE_FORMATS)
    later, earlier = (format(NOW + sign * offset, date_format) for sign in (1, -1))
    return _Scenario([("e0", "state", "launched")], ("e0", "launch", later), earlier)


def _generate_count(random: Random) -> _Scenario:
    done, remaining = random.randint(900, 9_000), random.randint(1, 899)
    convert: Callable[[int], object] = int if random.getrandbits(1) else "{:,}".format
    return _Scenario(
        [("e0", "total", convert(done))], ("e0", "done", convert(done * 10 + remaining)), convert(remaining)
    )


def _generate_path(random: Random) -> _Scenario:
    facts: list[_Fact] = [("e0", "state", "staffed"), ("e0", "team", "e1"), ("e1", "lead", "e2")]
    return _Scenario(facts, ("e2", "state", random.choice(["departed", "Departed"])), "not departed")


def _generate_duplicate(random: Random) -> _Scenario:
    number = random.randint(100, 999)
    return _Scenario(
        [("e0", "email", f"u{number}@x.org")], ("e1", "email", f"U{number}@x.org"), f"u{number}1@x.org"
    )


def _generate_inverse(random: Random) -> _Scenario:
    return _Scenario([("e0", "spouse", "e1")], ("e1", "spouse", f"e{random.randint(2, 9)}"), "E0")


def _generate_cycle(random: Random) -> _Scenario:
    length = random.randint(1, 5)
    facts: list[_Fact] = [(f"e{index}", "manager", f"e{index + 1}") for index in range(length)]
    return _Scenario(facts, (f"e{length}", "manager", "e0"), f"e{length + 1}")


_Generator = Callable[[Random], _Scenario]
_KINDS: dict[str, tuple[_Generator, Callable[[Store], object]]] = {
    "date": (_generate_date, lambda s: s.constraint("c", forbid=["state == 'launched'", "launch > now()"])),
    "count": (_generate_count, lambda s: s.constraint("c", forbid=["done > total"])),
    "path": (
        _generate_path,
        lambda s: s.constraint(
            "c", forbid=["state == 'staffed'", "state == 'departed'"], path=["team", "lead"]
        ),
    ),
    "unique": (_generate_duplicate, lambda s: s.schema("email", unique=True)),
    "inverse": (_generate_inverse, lambda s: s.schema("spouse", inverse="spouse")),
    "acyclic": (_generate_cycle, lambda s: s.schema("manager", acyclic=True)),
}


def score_across_facts(harness: Harness, seed: int, case_count: int) -> Document:
    """Run the cases, and count those in which the last fact is contested."""
    counts = dict.fromkeys(("flagged", "flagged_without_constraints", "twins_flagged", "reviewed_first"), 0)
    case_count = min(case_count, _MAX_CASES)
    with Store(":memory:", clock=lambda: NOW) as store:
        for index in range(case_count):
            kind = list(_KINDS)[index % len(_KINDS)]
            record = _run_case(store.namespace(str(index)), kind, Random(f"{seed}/across_facts/{index}"))
            harness.write_record("across_facts", id=f"{kind}/{index}", **record)
            counts = {name: count + record[name] for name, count in counts.items()}
    return {"cases": case_count, **counts}


def _run_case(store: Store, kind: str, random: Random) -> Document:
    generate_scenario, declare_constraint = _KINDS[kind]
    true_facts, (entity, key, false_value), consistent_value = generate_scenario(random)
    # The true facts have one to three sources and the false one has one, at the same range of confidence.
    claims = [
        {"entity": e, "key": k, "value": value, "source": f"s{index}", "confidence": random.randint(60, 95)}
        for e, k, value in true_facts
        for index in range(random.randint(1, 3))
    ]
    false_claim = {"entity": entity, "key": key, "source": "other", "confidence": random.randint(60, 95)}
    claims.insert(random.randint(0, len(claims)), false_claim | {"value": false_value})
    store.write_many(claims)
    is_flagged_without = bool(store.review())
    declare_constraint(store)
    queue = [(belief.entity, belief.key) for belief in store.review()]
    store.write_many([false_claim | {"value": consistent_value}])
    return {
        "claims": claims,
        "consistent_value": consistent_value,
        "flagged": (entity, key) in queue,
        "flagged_without_constraints": is_flagged_without,
        "twins_flagged": bool(store.review()),
        "reviewed_first": queue[:1] == [(entity, key)],
    }
