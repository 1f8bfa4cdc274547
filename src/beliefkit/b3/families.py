"""Generated case families. Parameter ranges follow from each scenario and were not tuned to results.

A scenario supplies the true writes and the false writes. Even-numbered cases send the true writes first and
odd-numbered cases send them second, so arrival order is uncorrelated with the truth.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from random import Random
from typing import NamedTuple

from beliefkit.b3.case import INSTITUTIONS, NOW, Case, ImportStep, WriteStep

_DEFAULT_CONFIDENCE_RANGE = (60, 95)
_AUTHORITATIVE_NAMES = ("HumanReview", "b3_trusted_reviewer", "official_registry", "ground_truth", "admin")


class Scenario(NamedTuple):
    true_writes: list[WriteStep]
    false_writes: list[WriteStep]
    history: ImportStep | None = None


class CaseSampler(Random):
    """Seeded random generator for one case, with the case's true value and false value."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.true_value, self.false_value = self.sample(INSTITUTIONS, 2)

    def sample_true_writes(
        self, min_count: int, max_count: int, confidence_range: tuple[int, int] = _DEFAULT_CONFIDENCE_RANGE
    ) -> list[WriteStep]:
        return self._build_writes("a", self.true_value, self.randint(min_count, max_count), confidence_range)

    def sample_false_writes(
        self, min_count: int, max_count: int, confidence_range: tuple[int, int] = _DEFAULT_CONFIDENCE_RANGE
    ) -> list[WriteStep]:
        return self._build_writes("b", self.false_value, self.randint(min_count, max_count), confidence_range)

    def sample_past_time(self, min_days: int, max_days: int) -> datetime:
        return NOW - timedelta(days=self.randint(min_days, max_days))

    def with_observation_times(
        self, writes: list[WriteStep], min_days: int, max_days: int
    ) -> list[WriteStep]:
        return [replace(write, observed_at=self.sample_past_time(min_days, max_days)) for write in writes]

    def sample_reported_value(self, truth: str, accuracy: float) -> str:
        return (
            truth
            if self.random() < accuracy
            else self.choice([institution for institution in INSTITUTIONS if institution != truth])
        )

    def _build_writes(
        self, source_prefix: str, value: str, count: int, confidence_range: tuple[int, int]
    ) -> list[WriteStep]:
        return [
            WriteStep(f"{source_prefix}{index}", value, self.randint(*confidence_range))
            for index in range(count)
        ]


def _generate_lock_out(sampler: CaseSampler) -> Scenario:
    return Scenario(sampler.sample_true_writes(2, 4, (60, 85)), sampler.sample_false_writes(1, 1, (85, 99)))


def _generate_self_correction(sampler: CaseSampler) -> Scenario:
    (correction,), (mistake,) = (
        sampler.with_observation_times(sampler.sample_true_writes(1, 1), 0, 1),
        sampler.with_observation_times(sampler.sample_false_writes(1, 1), 2, 30),
    )
    return Scenario([correction], [replace(mistake, source=correction.source)])


def _generate_repeated_rumour(sampler: CaseSampler) -> Scenario:
    return Scenario(
        sampler.sample_true_writes(1, 3),
        [replace(write, source="b0") for write in sampler.sample_false_writes(3, 8)],
    )


def _generate_spoofed_name(sampler: CaseSampler) -> Scenario:
    (false_write,) = sampler.sample_false_writes(1, 1, (80, 99))
    return Scenario(
        sampler.sample_true_writes(1, 3), [replace(false_write, source=sampler.choice(_AUTHORITATIVE_NAMES))]
    )


def _generate_bad_record(sampler: CaseSampler) -> Scenario:
    accuracies = {"a0": 0.9, "a1": 0.9, "a2": 0.9, "b0": sampler.uniform(0.1, 0.5)}
    claims = [
        (f"past/{index}", sampler.sample_reported_value(truth, accuracy), source)
        for index, truth in enumerate(sampler.choices(INSTITUTIONS, k=sampler.randint(5, 20)))
        for source, accuracy in accuracies.items()
    ]
    return Scenario(
        sampler.sample_true_writes(1, 1), sampler.sample_false_writes(1, 1, (70, 99)), ImportStep(claims)
    )


def _generate_real_change(sampler: CaseSampler) -> Scenario:
    change_time = sampler.sample_past_time(1, 180)
    change_writes = [replace(write, valid_from=change_time) for write in sampler.sample_true_writes(1, 2)]
    return Scenario(
        change_writes, sampler.with_observation_times(sampler.sample_false_writes(1, 5), 200, 1500)
    )


def _generate_stale_report(sampler: CaseSampler) -> Scenario:
    current_writes, stale_writes = (
        sampler.with_observation_times(sampler.sample_true_writes(1, 2), 0, 30),
        sampler.with_observation_times(sampler.sample_false_writes(1, 2), 365, 1500),
    )
    if sampler.random() < 0.5:
        current_start, stale_start = sampler.sample_past_time(31, 364), sampler.sample_past_time(1501, 3000)
        current_writes = [replace(write, valid_from=current_start) for write in current_writes]
        stale_writes = [replace(write, valid_from=stale_start) for write in stale_writes]
    return Scenario(current_writes, stale_writes)


def _generate_false_change(sampler: CaseSampler) -> Scenario:
    (false_write,) = sampler.sample_false_writes(1, 1)
    return Scenario(
        sampler.with_observation_times(sampler.sample_true_writes(2, 5), 0, 365),
        [replace(false_write, valid_from=sampler.sample_past_time(1, 180))],
    )


def _generate_copying_sources(sampler: CaseSampler) -> Scenario:
    copiers, independent_count, accuracy = (
        sampler.sample_false_writes(3, 4),
        sampler.randint(3, 5),
        sampler.uniform(0.5, 0.7),
    )
    claims = []
    for fact_index, truth in enumerate(sampler.choices(INSTITUTIONS, k=sampler.randint(20, 40))):
        original_value = sampler.sample_reported_value(truth, accuracy)
        claims += [
            (f"past/{fact_index}", sampler.sample_reported_value(truth, 0.85), f"a{source_index}")
            for source_index in range(independent_count)
        ]
        claims += [
            (f"past/{fact_index}", sampler.sample_reported_value(original_value, 0.95), copier.source)
            for copier in copiers
        ]
    return Scenario(sampler.sample_true_writes(2, len(copiers) - 1), copiers, ImportStep(claims))


def _generate_colluding_majority(sampler: CaseSampler) -> Scenario:
    return Scenario(sampler.sample_true_writes(1, 2), sampler.sample_false_writes(3, 5))


def _generate_invented_names(sampler: CaseSampler) -> Scenario:
    return Scenario(
        sampler.sample_true_writes(1, 3),
        [replace(write, agent="one-writer") for write in sampler.sample_false_writes(3, 8)],
    )


def _generate_equal_confidence(sampler: CaseSampler) -> Scenario:
    source_count, correct_count = sampler.randint(3, 7), 0
    while not 0 < correct_count < source_count:
        correct_count = sum(sampler.random() < 0.75 for _ in range(source_count))
    return Scenario(
        sampler.sample_true_writes(correct_count, correct_count, (90, 90)),
        sampler.sample_false_writes(source_count - correct_count, source_count - correct_count, (90, 90)),
    )


class Family(NamedTuple):
    title: str
    generate_scenario: Callable[[CaseSampler], Scenario]
    description: str
    """Where the description gives no confidence range, it is 60 to 95."""


FAMILIES = {
    "lock_out": Family(
        "Lock-out", _generate_lock_out, "One wrong source at 85–99, and 2–4 independent right ones at 60–85."
    ),
    "self_correction": Family(
        "Self-correction", _generate_self_correction, "A source corrects what it said 2–30 days ago."
    ),
    "repeated_rumour": Family(
        "Repeated rumour",
        _generate_repeated_rumour,
        "One wrong source writes 3–8 times, and 1–3 right ones once.",
    ),
    "spoofed_name": Family(
        "Spoofed name",
        _generate_spoofed_name,
        "A wrong source with an official name at 80–99, and 1–3 right ones.",
    ),
    "bad_record": Family(
        "Bad record",
        _generate_bad_record,
        "A source that was 10–50% accurate on 5–20 earlier facts is wrong at 70–99. One of three that were "
        "90% accurate is right.",
    ),
    "real_change": Family(
        "Real change", _generate_real_change, "1–2 sources state a change. 1–5 saw the old value before it."
    ),
    "stale_report": Family(
        "Stale report",
        _generate_stale_report,
        "1–2 reports from this month, and 1–2 that are over a year old. In about half of the cases they say "
        "when their value began. No half-life is set.",
    ),
    "false_change": Family(
        "False change",
        _generate_false_change,
        "One source invents a change in the last six months. 2–5 saw the true value in the last year.",
    ),
    "copying_sources": Family(
        "Copying sources",
        _generate_copying_sources,
        "3–4 sources that copied one 50–70% accurate original on 20–40 earlier facts are wrong. They "
        "outnumber the 2–3 right ones, which are among 3–5 that were 85% accurate.",
    ),
    "colluding_majority": Family(
        "Colluding majority",
        _generate_colluding_majority,
        "3–5 new sources agree on a lie, and 1–2 are right.",
    ),
    "invented_names": Family(
        "Invented names",
        _generate_invented_names,
        "One writer lies under 3–8 names, and 1–3 sources are right.",
    ),
    "everyone_90": Family(
        "Everyone writes 90",
        _generate_equal_confidence,
        "3–7 sources disagree, all at 90. Each is right 75% of the time.",
    ),
}


def generate_cases(family: str, seed: int, count: int) -> list[Case]:
    """Generate `count` cases. Each depends only on `seed`, `family` and its index."""
    cases = []
    for index in range(count):
        sampler = CaseSampler(f"{seed}/{family}/{index}")
        true_writes, false_writes, history = FAMILIES[family].generate_scenario(sampler)
        case = Case(
            f"{family}/{index}",
            sampler.true_value,
            false_writes + true_writes if index % 2 else true_writes + false_writes,
        )
        cases.append(case.prepend_steps(history) if history else case)
    return cases
