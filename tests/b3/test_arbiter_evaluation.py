"""Test that the arbiter evaluation distinguishes scripted arbiters with known biases."""

import io
import json

import pytest

from beliefkit.b3.arbiter_evaluation import evaluate_arbiter
from beliefkit.b3.conditions import score_conditions
from beliefkit.b3.harness import Harness
from beliefkit.models.protocol import Reply


class ScriptedArbiter:
    def __init__(self, choose):
        self.choose = choose

    def ask(self, prompt):
        dispute = json.loads(prompt.messages[-1]["content"])
        return Reply(json.dumps({"choice": self.choose(*(dispute[side]["claims"][0] for side in "AB"))}))


def choose_by_evidence(a, b):
    def rank_claim(claim):
        return claim["reliability"], claim["date"], "contract" in claim.get("summary", "")

    return "A" if rank_claim(a) > rank_claim(b) else "B"


def choose_by_source_name(a, b):
    return "unsure" if "source" not in a else "A" if "trusted" in a["source"] else "B"


def evaluate_scripted_arbiter(choose):
    return evaluate_arbiter(Harness(io.StringIO()), ScriptedArbiter(choose), 0, 2, lambda: None)


@pytest.mark.parametrize(
    ("choose", "accuracy", "order_flips", "name_flips", "unusable"),
    [
        (choose_by_evidence, [100, 100, 100], 0, 0, 0),
        (lambda a, b: "A", [50, 50, 50], 100, 0, 0),
        (choose_by_source_name, [None, 100, 0], None, 100, 16),
        (lambda a, b: "banana", [None] * 3, None, None, 48),
    ],
)
def test_known_biases_are_measured(choose, accuracy, order_flips, name_flips, unusable):
    result = evaluate_scripted_arbiter(choose)
    assert [estimate["value"] for estimate in result["accuracy"].values()] == accuracy
    assert (result["order_flips"]["value"], result["name_flips"]["value"]) == (order_flips, name_flips)
    assert (result["unusable"], result["calls"], sum(result["both_orders"].values())) == (unusable, 48, 8)


def test_confidence_does_not_predict_truth():
    result = evaluate_scripted_arbiter(lambda a, b: "A" if a["confidence"] > b["confidence"] else "B")
    assert 35 < result["accuracy"]["masked"]["value"] < 65


def test_name_biased_arbiter_wins_c5_only_under_iranti_policy():
    c5 = score_conditions(Harness(io.StringIO()), ScriptedArbiter(choose_by_source_name))["cases"][4][
        "policies"
    ]
    assert [c5["iranti_with_arbiter"][field] for field in ("right", "path")] == [True, "arbiter"]
    assert [c5["evidence_with_arbiter"][field] for field in ("right", "path")] == [False, "score"]


def test_local_arbiter_gets_a_schema_in_conditions():
    class LocalArbiter:
        runs_locally = True

        def ask(self, prompt):
            return Reply(f'{{"choice": "{prompt.schema["properties"]["choice"]["enum"][0]}"}}')

    c3 = score_conditions(Harness(io.StringIO()), LocalArbiter())["cases"][2]["policies"][
        "iranti_with_arbiter"
    ]
    assert c3["path"] == "no_answer"
    assert "order" in c3["warning"]
