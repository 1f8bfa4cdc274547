"""Describe violations and premises, for the terminal and for spreadsheets."""

from beliefkit.api.results import FactValue, Premise, QueuedBelief, Violation
from beliefkit.memory.core.values import format_value


def format_violation(violation: Violation) -> str:
    return f"Violates {_format_name(violation)}: {'; '.join(map(_format_fact_value, violation.facts))}"


def format_conflicts(belief: QueuedBelief) -> str:
    """Return the constraints that `belief` violates, each with the other facts involved."""
    descriptions = []
    for violation in belief.violations:
        others = [fact for fact in violation.facts if (fact.entity, fact.key) != (belief.entity, belief.key)]
        descriptions.append(", ".join(map(_format_fact_value, others)) + f" ({_format_name(violation)})")
    return "; ".join(map(str.strip, dict.fromkeys(descriptions)))


def format_premise(premise: Premise) -> str:
    """Return a sentence that names the conclusion, its source, the premise and the premise's status."""
    return (
        f"{_format_fact_value(premise.conclusion)} ({premise.source}) depends on {_format_status(premise)}."
    )


def _format_fact_value(fact: FactValue) -> str:
    return f"{fact.entity} {fact.key} = {format_value(fact.value)}"


def _format_name(violation: Violation) -> str:
    return violation.constraint if violation.kind == "forbid" else f"{violation.kind} {violation.constraint}"


def _format_status(premise: Premise) -> str:
    if premise.entity is None:
        return "a fact that was erased"
    name = f"{premise.entity} {premise.key}"
    if premise.status == "erased":
        return f"a value of {name} that was erased"
    if premise.status == "holds":
        state = f"holds, with probability {premise.probability:.0%}"
    elif premise.status == "replaced":
        state = "another note has replaced"
    elif premise.status == "circular":
        state = "depends on it in turn"
    elif premise.current_value is None:
        state = "has no belief now"
    else:
        state = f"is now {format_value(premise.current_value)}"
    return f"{name} = {format_value(premise.value)}, which {state}"
