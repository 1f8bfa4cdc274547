"""Run cases against the real store, and record the outcome of each."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO, TypedDict

from beliefkit.api.results import Verdict
from beliefkit.b3.baselines import POLICIES
from beliefkit.b3.case import ENTITY, KEY, NOW, Case, ImportStep, ResetStep, TrustStep
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.store import Store
from beliefkit.models.protocol import Model

FORMAT_VERSION = 1
"""Format version of summary.json and of each line of cases.jsonl."""

Document = dict[str, Any]


class CaseOutcome(TypedDict):
    belief: Any
    right: bool
    contested: bool
    verdicts: list[Document]
    """One verdict per write."""


class Harness:
    """Run cases and write one JSON line per case to `output`."""

    def __init__(self, output: TextIO) -> None:
        self.output = output

    def write_record(self, section: str, **fields: object) -> None:
        self.output.write(encode_json({"format": FORMAT_VERSION, "section": section, **fields}) + "\n")

    def compare_policies(
        self, section: str, cases: list[Case], policies: Iterable[str] = POLICIES
    ) -> list[dict[str, CaseOutcome]]:
        """Run `cases` under each policy, and return each case's outcomes keyed by policy."""
        outcomes_by_policy = {policy: run_cases(cases, policy) for policy in policies}
        outcomes_by_case = [
            dict(zip(outcomes_by_policy, case_outcomes, strict=True))
            for case_outcomes in zip(*outcomes_by_policy.values(), strict=True)
        ]
        for case, outcomes in zip(cases, outcomes_by_case, strict=True):
            self.record_case(section, case, outcomes)
        return outcomes_by_case

    def record_case(
        self, section: str, case: Case, outcomes: Mapping[str, CaseOutcome], **extra_fields: object
    ) -> None:
        self.write_record(
            section, id=case.id, truth=case.truth, steps=case.steps, outcomes=outcomes, **extra_fields
        )


def run_cases(cases: Iterable[Case], policy: str, arbiter: Model | None = None) -> list[CaseOutcome]:
    """Run each case in a separate namespace of an in-memory store."""
    with Store(":memory:", policy=POLICIES[policy], clock=lambda: NOW, arbiter=arbiter) as store:
        return [_run_case(store.namespace(str(index)), case) for index, case in enumerate(cases)]


def _run_case(store: Store, case: Case) -> CaseOutcome:
    verdicts = []
    for step in case.steps:
        if isinstance(step, ImportStep):
            _import_history(store, step)
        elif isinstance(step, TrustStep):
            store.trust(step.source, step.reliability)
        elif isinstance(step, ResetStep):
            store.reset(ENTITY, KEY)
        else:
            options = {name: value for name, value in vars(step).items() if name != "step"}
            verdicts.append(_summarize_verdict(store.write(ENTITY, KEY, **options)))
    belief = store.read(ENTITY, KEY)
    assert belief, "every case ends with a claim standing"
    return CaseOutcome(
        belief=belief.value, right=belief.value == case.truth, contested=belief.contested, verdicts=verdicts
    )


def _import_history(store: Store, history: ImportStep) -> None:
    with TemporaryDirectory() as directory:
        path = Path(directory, "history.jsonl")
        rows = (
            {"entity": entity, "key": KEY, "value": value, "source": source}
            for entity, value, source in history.claims
        )
        path.write_text("\n".join(map(encode_json, rows)), encoding="utf-8")
        store.import_claims(path)


def _summarize_verdict(verdict: Verdict) -> Document:
    """Summarize `verdict` without source names, so that it is comparable with a renamed case's."""
    summary = {
        "action": verdict.action,
        "belief": verdict.belief and verdict.belief.value,
        "contested": verdict.contested,
        "decided_by": verdict.decided_by,
        "scores": {weight.value: weight.weight for weight in verdict.weights},
    }
    return summary | ({"warning": verdict.warning} if verdict.warning else {})
