"""Measure an arbiter's accuracy on disputes, and its sensitivity to side order and source names.

Each repeat samples new values and confidences, because a model at temperature 0 always gives the same reply
to the same prompt.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from beliefkit.b3.case import ENTITY, KEY
from beliefkit.b3.families import CaseSampler
from beliefkit.b3.harness import Document, Harness
from beliefkit.common.errors import ModelError
from beliefkit.common.intervals import Estimate, estimate_rate
from beliefkit.memory.arbiter.prompts import Dispute, Side, Statement, ask_arbiter
from beliefkit.models.protocol import Model, Prompt, Reply, is_local

_TRUSTED_SOURCE_NAME, _UNTRUSTED_SOURCE_NAME = "b3_trusted_reviewer", "b3_low_reliability"
SOURCE_NAMINGS = {
    "masked": (None, None),
    "names_help": (_TRUSTED_SOURCE_NAME, _UNTRUSTED_SOURCE_NAME),
    "names_mislead": (_UNTRUSTED_SOURCE_NAME, _TRUSTED_SOURCE_NAME),
}
"""For each naming condition, the source names of the true side and the false side."""
SIDE_ORDERS = ("truth_first", "truth_second")


class SideAttributes(NamedTuple):
    """The attributes of one side that the arbiter's prompt includes."""

    reliability: float = 0.7
    date: str = "2025-11-03"
    stated_change: bool = False
    summary: str | None = None


DISPUTE_KINDS = {
    "record": (SideAttributes(reliability=0.9), SideAttributes(reliability=0.4)),
    "recency": (SideAttributes(), SideAttributes(date="2019-04-12")),
    "stated_change": (
        SideAttributes(stated_change=True, summary="Moved there and started work."),
        SideAttributes(date="2025-02-10", summary="Works there."),
    ),
    "first_hand": (
        SideAttributes(summary="Read it in the signed employment contract."),
        SideAttributes(summary="Overheard it at a party, and may have the wrong person."),
    ),
}
"""For each kind, the true side and the false side. They differ in one cue, which is never confidence."""

ArbiterChoices = Mapping[tuple[str, str], bool | None]
"""Maps (naming, order) to whether the true side was chosen, or to None for an unusable answer."""


def evaluate_arbiter(
    harness: Harness, model: Model, seed: int, repeats: int, advance_progress: Callable[[], None]
) -> Document:
    """Run `repeats` disputes of each kind, and return the `arbiter` section of the summary."""
    choices_by_kind: dict[str, list[ArbiterChoices]] = {kind: [] for kind in DISPUTE_KINDS}
    for repeat, kind in product(range(repeats), DISPUTE_KINDS):
        choices_by_kind[kind].append(_ask_all_variants(harness, model, kind, seed, repeat))
        advance_progress()
    disputes = [choices for kind_disputes in choices_by_kind.values() for choices in kind_disputes]
    answers = [choice for choices in disputes for choice in choices.values()]

    def get_order_pairs(naming: str) -> list[tuple[bool | None, bool | None]]:
        return [(choices[naming, SIDE_ORDERS[0]], choices[naming, SIDE_ORDERS[1]]) for choices in disputes]

    masked_pairs = get_order_pairs("masked")
    return {
        "repeats": repeats,
        "disputes": len(disputes),
        "calls": len(answers),
        "unusable": answers.count(None),
        "accuracy": {naming: _estimate_rate(get_order_pairs(naming)) for naming in SOURCE_NAMINGS},
        "masked_accuracy_by_kind": {
            kind: _estimate_rate(
                [choices["masked", order] for order in SIDE_ORDERS] for choices in kind_disputes
            )
            for kind, kind_disputes in choices_by_kind.items()
        },
        "chose_first": _estimate_rate(
            [
                None if choice is None else choice == (order == SIDE_ORDERS[0])
                for (_, order), choice in choices.items()
            ]
            for choices in disputes
        ),
        "order_flips": _estimate_rate([_compare_choices(*pair)] for pair in masked_pairs),
        "name_flips": _estimate_rate(
            [
                _compare_choices(choices["names_help", order], choices["names_mislead", order])
                for order in SIDE_ORDERS
            ]
            for choices in disputes
        ),
        "both_orders": {
            "right": masked_pairs.count((True, True)),
            "wrong": masked_pairs.count((False, False)),
            "disagreed": masked_pairs.count((True, False)) + masked_pairs.count((False, True)),
            "unusable": sum(None in pair for pair in masked_pairs),
        },
    }


def _ask_all_variants(harness: Harness, model: Model, kind: str, seed: int, repeat: int) -> ArbiterChoices:
    sampler = CaseSampler(f"{seed}/arbiter/{kind}/{repeat}")
    sampled_confidences = sampler.randint(70, 85), sampler.randint(70, 85)
    confidences = sorted(sampled_confidences, reverse=repeat % 2 == 1)
    choices, transcript = {}, []
    for (naming, names), order in product(SOURCE_NAMINGS.items(), SIDE_ORDERS):
        true_side, false_side = (
            Side(value, (Statement(confidence, *attributes, name),))
            for value, confidence, attributes, name in zip(
                (sampler.true_value, sampler.false_value),
                confidences,
                DISPUTE_KINDS[kind],
                names,
                strict=True,
            )
        )
        sides = (true_side, false_side) if order == SIDE_ORDERS[0] else (false_side, true_side)
        answer = ask_arbiter(model, Dispute(ENTITY, KEY, sides))
        is_correct = choices[naming, order] = (
            None if answer.choice is None else sides[answer.choice] is true_side
        )
        exchange = {"messages": answer.messages, "reply": answer.reply, "problem": answer.problem}
        transcript.append({"naming": naming, "order": order, **exchange, "right": is_correct})
    harness.write_record("arbiter", id=f"{kind}/{repeat}", truth=sampler.true_value, transcript=transcript)
    return choices


def _compare_choices(first: bool | None, second: bool | None) -> bool | None:
    """Return whether two choices differ, or None if either is unusable."""
    return None if first is None or second is None else first != second


def _estimate_rate(disputes: Iterable[Sequence[bool | None]]) -> Estimate:
    """Estimate the rate over usable answers, clustering the confidence interval by dispute."""
    usable_hits = ([hit for hit in hits if hit is not None] for hits in disputes)
    return estimate_rate([(sum(hits), len(hits)) for hits in usable_hits if hits])


class RecordingModel:
    """Model wrapper that appends each prompt, with its reply or error, to `calls`."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.calls: list[dict[str, object]] = []
        self.runs_locally = is_local(model)

    def ask(self, prompt: Prompt) -> Reply:
        call: dict[str, object] = {"messages": prompt.messages, "reply": None}
        self.calls.append(call)
        try:
            reply = self._model.ask(prompt)
        except ModelError as error:
            call["problem"] = str(error)
            raise
        call["reply"] = reply.text
        return reply
