"""Properties of `decide_facts` that hold for every stage."""

import random
from dataclasses import replace

import pytest

from beliefkit.api.results import Schema
from beliefkit.memory.core.probability import Dispersion
from beliefkit.memory.core.ruling_calibration import PATTERN_COUNT, KeyCalibration
from beliefkit.memory.core.schema import KeySchema, get_comparator
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY
from beliefkit.memory.policies.base import Evidence, FactCase, Vote
from beliefkit.memory.policies.decide import decide_facts
from beliefkit.memory.policies.pipeline import run_policy
from beliefkit.memory.policies.reasons import build_decision, render_reason
from beliefkit.memory.policies.registry import get_policy
from beliefkit.memory.policies.unanimous import decide_unanimous
from beliefkit.memory.policies.vote_table import build_vote_table

TEXT_VALUES = ["a", "b", "c", "d"]
SCHEMAS_AND_VALUES = [
    *[(KeySchema(), TEXT_VALUES)] * 4,
    (KeySchema(many=True), TEXT_VALUES),
    (KeySchema(comparator=get_comparator(Schema(key="k", number=True))), [1, "$1", 2, "$2"]),
    (
        KeySchema(comparator=get_comparator(Schema(key="k", quantity=True, within="1%"))),
        [100, 100.5, 120, 140, 7],
    ),
    (KeySchema(comparator=get_comparator(Schema(key="k", list=True))), [["a"], ["a", "b"], ["b", "c"]]),
]


def generate_case(rng):
    """Return a fact with a random selection of the features that the stages act on."""
    schema, values = rng.choice(SCHEMAS_AND_VALUES)
    tokens = [schema.comparator.to_token(value) for value in values]
    has_confusion, has_changes, has_copies, is_dated = (rng.random() < 0.3 for _ in range(4))

    def generate_vote(id):
        token = rng.choice(tokens)
        date = rng.choice([0, 10, 400, 900]) * MICROSECONDS_PER_DAY if is_dated or has_changes else 0
        is_revision = is_dated and rng.random() < 0.2
        return Vote(
            id=id,
            source=id,
            value=token,
            label=token,
            confidence=rng.choice([40, 80, 80, 95]),
            date=date,
            changed_at=date if has_changes and rng.random() < 0.4 else None,
            arrived=id,
            reliability=rng.choice([0.2, 0.55, 0.7, 0.7, 0.9]),
            fixed=rng.random() < 0.05,
            group=rng.choice([None, 1, 2]) if has_copies else None,
            likelihoods={other: rng.uniform(-3, 0) for other in tokens} if has_confusion else None,
            checks=rng.choice([2, 5, 30]),
            rulings=rng.choice([0, 2]),
            revised=is_dated and rng.random() < 0.2,
            key_reliability=rng.choice([None, 0.7, 0.8]),
            is_addition=(is_addition := schema.many and rng.random() < 0.3),
            is_member=is_addition,
            repeat_span=rng.choice([0, 0, 200]) * MICROSECONDS_PER_DAY * is_dated,
            replaced_value=rng.choice(tokens) if is_revision else None,
            replaced_date=date - 50 * MICROSECONDS_PER_DAY if is_revision else None,
        )

    votes = [generate_vote(id) for id in range(1, rng.randint(2, 9))]
    evidence = Evidence(
        votes,
        held=rng.choice(tokens),
        ruling=generate_vote(20) if rng.random() < 0.05 else None,
        arbitrated=rng.choice([None, None, tokens[0]]),
        half_life=rng.choice([None, None, 100 * MICROSECONDS_PER_DAY]),
        base_rates={token: rng.uniform(-3, 0) for token in tokens} if has_confusion else None,
        sequence=votes.copy,
        owners=[2] if rng.random() < 0.1 else (),
        spread=Dispersion(
            rng.choice([0.1, 0.2, 0.6]),
            rng.choice([None, 5]),
            estimates=rng.random() < 0.3,
            common_origin=rng.choice([0, 0.6]),
        ),
        calibration=rng.choice([None, None, KeyCalibration(0.2, [-0.3] * PATTERN_COUNT)]),
        denials=[generate_vote(30)] if values is TEXT_VALUES and rng.random() < 0.1 else (),
    )
    return FactCase(evidence, schema)


@pytest.mark.parametrize("policy_name", ["evidence", "iranti"])
@pytest.mark.parametrize("batch_size", [2, 5, 150])
def test_batch_equals_each_fact_alone(policy_name, batch_size):
    rng, policy = random.Random(batch_size), get_policy(policy_name)
    for _ in range(150 // batch_size):
        cases = [generate_case(rng) for _ in range(batch_size)]
        expected = [run_policy(policy, [case])[0].decision for case in cases]
        assert [result.decision for result in run_policy(policy, cases)] == expected


def test_decision_table_has_one_row_per_fact():
    def build_evidence(values):
        return Evidence([Vote(n, n, value, value, 80, 0, None, n) for n, value in enumerate(values)])

    table = build_vote_table([build_evidence("xyy"), build_evidence("z"), build_evidence("yx")])
    decisions = decide_facts(table)
    assert [table.tokens[slot] for slot in decisions.winner] == ["y", "z", "y"]
    assert decisions.contested.tolist() == [False, False, True]
    assert render_reason(decisions, 0).startswith("y outweighs x, 246.5 to 123.2.")


def test_empty_batch_has_no_results():
    assert run_policy(get_policy("evidence"), []) == []


def test_unanimous_shortcut_equals_the_column_stages():
    rng, compared_count = random.Random(5), 0
    for _ in range(300):
        evidence = generate_case(rng).evidence
        evidence.votes = [replace(vote, value="a") for vote in evidence.votes]
        if decision := decide_unanimous(evidence):
            assert decision == build_decision(decide_facts(build_vote_table([evidence])), 0)
            compared_count += 1
    assert compared_count > 200
