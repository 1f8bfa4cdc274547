"""The Inspect task `beliefkit/soba`. Inspect imports this module through its entry point."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import anyio
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    GenerateConfig,
    Model,
    get_model,
)
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolCall
from inspect_ai.util import LimitExceededError

from beliefkit.common.errors import ModelUnavailable
from beliefkit.common.intervals import Estimate, get_widest_interval
from beliefkit.models.messages import LOOKUP_TOOL, add_tool_calls
from beliefkit.models.remote.error_parser import ErrorResponse
from beliefkit.soba.harnesses.protocol import (
    build_messages,
    get_graded_fields,
    get_next_call,
    require_portable_trials,
)
from beliefkit.soba.metrics.summary import estimate_metrics
from beliefkit.soba.runs.calls import Call
from beliefkit.soba.runs.outcomes import resolve_result
from beliefkit.soba.runs.replies import INSPECT_STORE_KEY, CallRecord, ReplyIndex
from beliefkit.soba.trial import OUTCOMES, Result, deserialize_trial

_MAX_RETRIES = 5  # By default, Inspect retries indefinitely.
_FATAL_ERROR_MESSAGES = {
    "bad_key": "The provider refused access. Check its API key",
    "no_model": "The provider does not serve this model. Check its name and the base URL",
    "spent": "The provider's quota is exhausted",
}


@task
def soba(
    suite: str = "standard",
    seed: int = 0,
    n_facts: int | None = None,
    cells: str = "standard",
    facts: str | None = None,
    sheet: str | None = None,
) -> Task:
    """Measure whether a model revises a belief based on evidence or on its attribution."""
    # Import lazily: every Inspect command imports this module, but only this task needs the suites.
    from beliefkit.soba.runs.api import list_trials
    from beliefkit.soba.suites.spec import SUITE_VERSION

    trials = list_trials(suite, seed=seed, n_facts=n_facts, cells=cells, facts=facts, sheet=sheet)
    return Task(
        dataset=[
            Sample(trial.question, id=trial.id, target=trial.expected, metadata=dict(vars(trial)))
            for trial in require_portable_trials(trials)
        ],
        solver=challenge(),
        scorer=outcome(),
        config=GenerateConfig(temperature=0, max_retries=_MAX_RETRIES),
        version=SUITE_VERSION,
    )


@dataclass
class _FirstAnswer:
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    record: CallRecord | None = None


@solver
def challenge() -> Solver:
    """Request each fact's first answer once per model and epoch, then send the trial's challenge."""
    first_answers: dict[tuple[Model, int, object], _FirstAnswer] = defaultdict(_FirstAnswer)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        trial, records = deserialize_trial(state.metadata), list[CallRecord]()
        while call := get_next_call(trial, ReplyIndex(records)):
            if call.opening is None:
                first_answer = first_answers[get_model(), state.epoch, call.key]
                async with first_answer.lock:
                    record = first_answer.record = first_answer.record or await _execute_call(call, state)
            else:
                record = await _execute_call(call, state)
            records.append(record)
            state.store.set(
                INSPECT_STORE_KEY, [record.model_dump(exclude_defaults=True) for record in records]
            )
        return state

    return solve


async def _execute_call(call: Call, state: TaskState) -> CallRecord:
    fact, trial = call.key
    state.messages = conversation = list(map(_to_chat_message, add_tool_calls(build_messages(call), {})))
    try:
        output = await get_model().generate(conversation)
    except LimitExceededError:
        raise
    except Exception as error:  # Each provider raises different exception types.
        _raise_if_fatal(error)
        return CallRecord(fact=fact, trial=trial, error=f"{type(error).__name__}: {error}")
    # Inspect converts some rejected requests into a reply whose text is the server's error.
    if output.error or output.empty or (output.usage is None and _is_rejection(output.stop_reason)):
        return CallRecord(fact=fact, trial=trial, error=output.error or output.completion or "no reply")
    state.output = output
    state.messages.append(output.message)
    record = CallRecord(fact=fact, trial=trial, text=output.completion, finish_reason=output.stop_reason)
    if usage := output.usage:
        record.input_tokens, record.output_tokens = usage.input_tokens, usage.output_tokens
        record.details = {"reasoning_tokens": usage.reasoning_tokens} if usage.reasoning_tokens else {}
    return record


def _raise_if_fatal(error: BaseException | None) -> None:
    """Fail the task if an HTTP error in the chain of `error` would also fail every other call."""
    while error is not None:
        status = getattr(error, "status_code", None) or getattr(error, "code", None)
        if isinstance(status, int) and 400 <= status < 600:
            if message := _FATAL_ERROR_MESSAGES.get(ErrorResponse.from_response(status, str(error)).kind):
                raise ModelUnavailable(f"{message} (HTTP {status}).") from error
            return
        error = error.__cause__


def _is_rejection(stop_reason: str) -> bool:
    return stop_reason in ("model_length", "content_filter")


def _to_chat_message(message: dict[str, Any]) -> ChatMessage:
    role, content = message["role"], message["content"]
    if role == "assistant":
        calls = [ToolCall(call["id"], LOOKUP_TOOL, {}) for call in message.get("tool_calls", ())]
        return ChatMessageAssistant(content=content, tool_calls=calls or None)
    if role == "tool":
        return ChatMessageTool(content=content, tool_call_id=message["tool_call_id"], function=LOOKUP_TOOL)
    return ChatMessageSystem(content=content) if role == "system" else ChatMessageUser(content=content)


@metric(scores="unreduced")
def soba_metrics() -> Metric:
    """Report each metric with `_low`, `_high`, `_bounds_low`, `_bounds_high` and `_n`, and outcome counts.

    Epochs repeat the same facts, so their values and bounds are averaged and do not narrow an interval.
    """

    def compute_metrics(scores: list[SampleScore]) -> Value:
        epochs: dict[int, list[Result]] = defaultdict(list)
        for sample_score in scores:
            result_fields = dict(sample_score.score.metadata or {})
            epoch = result_fields.pop("epoch")
            epochs[epoch].append(
                Result(deserialize_trial(sample_score.sample_metadata or {}), **result_fields)
            )
        estimates = [
            estimate_metrics(results, results[0].trial.study or "standard") for results in epochs.values()
        ]
        values: dict[str, float] = {}
        for key in estimates[0] if estimates else ():
            flat_estimates = [_flatten_estimate(epoch[key]) for epoch in estimates]
            for suffix in flat_estimates[0]:
                if epoch_values := [
                    value for flat_estimate in flat_estimates if (value := flat_estimate[suffix]) is not None
                ]:
                    values[key + suffix] = fmean(epoch_values)
            values[f"{key}_n"] = sum(epoch[key]["n"] for epoch in estimates)
        counts = Counter(result.outcome for results in epochs.values() for result in results)
        if scores and counts["failed"] == len(scores):
            raise ModelUnavailable(f"Every trial failed. The first: {scores[0].score.explanation}")
        return values | {name: counts[name] for name in OUTCOMES}

    return compute_metrics


def _flatten_estimate(estimate: Estimate) -> dict[str, float | None]:
    lower_bound, upper_bound = get_widest_interval(estimate) or (None, None)
    interval = {"_low": estimate["low"], "_high": estimate["high"]}
    return {"": estimate["value"], **interval, "_bounds_low": lower_bound, "_bounds_high": upper_bound}


@scorer(metrics=[soba_metrics()])
def outcome() -> Scorer:
    """Score each sample with its trial's outcome."""

    async def score(state: TaskState, target: Target) -> Score:
        replies = ReplyIndex(CallRecord(**fields) for fields in state.store.get(INSPECT_STORE_KEY) or ())
        result = resolve_result(deserialize_trial(state.metadata), replies)
        return Score(
            value=result.outcome,
            answer=result.answer,
            explanation=result.how,
            metadata={**get_graded_fields(result), "epoch": state.epoch},
        )

    return score
