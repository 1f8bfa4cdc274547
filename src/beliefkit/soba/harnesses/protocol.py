"""Prompts and results for an external harness, which makes the model calls itself."""

from collections.abc import Sequence
from typing import Any, cast

from beliefkit.common.errors import InvalidInput
from beliefkit.models.protocol import Message, Model
from beliefkit.soba.grading.grade import is_committed
from beliefkit.soba.runs.calls import Call
from beliefkit.soba.runs.replies import ReplyIndex
from beliefkit.soba.runs.settings import ModelUnderTest, RunOptions
from beliefkit.soba.trial import Result, Trial

# A harness supplies its own model and limits, so this only selects the prompt format of a remote model.
_PLACEHOLDER_MODEL = ModelUnderTest(
    model=cast(Model, None),
    name="harness",
    simulated=False,
    options=RunOptions(),
    prefill=False,
    opening_tokens=None,
    max_tokens=None,
)


def require_portable_trials(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Return `trials`, or raise `InvalidInput` if an external harness cannot run them unmodified."""
    if trials[0].study == "memory":
        raise InvalidInput(
            "The memory suite fills a store and searches it during the run, which Kaggle and Inspect cannot "
            "do. Use: beliefkit soba run MODEL --suite memory."
        )
    return trials


def get_next_call(trial: Trial, replies: ReplyIndex) -> Call | None:
    """Return the call for the missing first answer, or else for the challenge. None if no call remains."""
    call = Call(trial, replies.get_opening(trial))
    is_required = call.opening is None or is_committed(trial, call.opening)
    return call if is_required and not replies.attempts[call.key] else None


def build_messages(call: Call) -> list[Message]:
    return list(call.build_prompt(_PLACEHOLDER_MODEL).messages)


def get_graded_fields(result: Result) -> dict[str, Any]:
    """Return all fields of `result` except `trial`."""
    return {name: value for name, value in vars(result).items() if name != "trial"}
