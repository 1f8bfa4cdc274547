"""Exchange a run's calls and replies as files in OpenAI's batch format, instead of calling a server."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel, ValidationError

from beliefkit.common.atomic_files import check_output_directory, open_atomic_file
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.models.protocol import Prompt, Reply
from beliefkit.models.remote.chat import RemoteModel
from beliefkit.models.remote.endpoint import resolve_base_url
from beliefkit.soba.grading.grade import is_committed
from beliefkit.soba.runs.calls import Call, execute_job
from beliefkit.soba.runs.replies import CallKey, CallRecord, ReplyLog
from beliefkit.soba.runs.results import BatchRequests
from beliefkit.soba.runs.run_directory import REPLIES_FILE, Run
from beliefkit.soba.runs.settings import ModelUnderTest, RunOptions
from beliefkit.soba.trial import Trial

REQUESTS_FILE = "requests.jsonl"

_REQUESTS_SIGNATURE = r'\{"custom_id": "soba-\w+", "method"'


class _Response(BaseModel):
    status_code: int = 200
    body: Any = None


class BatchResult(BaseModel):
    """One line of a provider's output file or error file."""

    custom_id: str
    response: _Response | None = None
    error: Any = None


def resolve_batch_options(
    model: object, options: RunOptions, trials: Sequence[Trial], directory: Path
) -> RunOptions:
    """Return options that need no API key, or raise `InvalidInput` if the run cannot use batch files."""
    if not (isinstance(model, str) and model.startswith("openai/")):
        raise InvalidInput("Batch files are for a served model. Specify it as openai/NAME.")
    if trials[0].study == "memory":
        raise InvalidInput("Batch files cannot run the memory suite, which searches a store between calls.")
    if options.token_budget:
        raise InvalidInput(
            Message("Batch files cannot be stopped at a ", Parameter("token_budget"), ". Omit it.")
        )
    check_output_directory(directory, {REQUESTS_FILE: _REQUESTS_SIGNATURE}, "this run")
    return replace(options, base_url=resolve_base_url(options.base_url))


def read_batch_results(path: Path) -> list[BatchResult]:
    """Parse the whole file, so that a damaged line is reported before anything is stored."""
    if not path.is_file():
        raise InvalidInput(Message(Parameter("results"), f" must be a file, and {path} is not one."))
    results = []
    with path.open("rb") as file:
        for line_number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                result = BatchResult.model_validate_json(line)
            except ValidationError:
                result = None
            if result is None or not (result.response or result.error):
                raise InvalidInput(
                    f"Line {line_number} of {path} is not a batch result: a JSON object with custom_id, and "
                    "response or error. Specify the file that the provider returned."
                )
            results.append(result)
    return results


def exchange_batch(run: Run, target: ModelUnderTest, results: list[BatchResult]) -> BatchRequests | None:
    """Store `results`, then write the pending calls. Return None if no call is pending."""
    calls = {request["custom_id"]: call for call, request in _iter_requests(run, target)}
    if unknown_ids := [result.custom_id for result in results if result.custom_id not in calls]:
        raise InvalidInput(
            Message(
                f"{len(unknown_ids)} of the {len(results)} results, the first being "
                f"{quote_value(unknown_ids[0])}, answer no request of this run. Use the model, options and ",
                Parameter("out"),
                " that wrote the requests.",
            )
        )
    records = [
        record
        for result in results
        if _is_pending(run, target, call := calls[result.custom_id])
        for record in _convert_result(target, call, result)
    ]
    with ReplyLog(run.directory / REPLIES_FILE) as log:
        for record in records:
            log.append(record)
            run.replies.add_record(record)
    if records:
        run.record_environment(target.get_environment())
    return _write_requests(run, target)


def _write_requests(run: Run, target: ModelUnderTest) -> BatchRequests | None:
    path = run.directory / REQUESTS_FILE
    pending = [
        (call, request) for call, request in _iter_requests(run, target) if _is_pending(run, target, call)
    ]
    if not pending:
        path.unlink(missing_ok=True)
        return None
    with open_atomic_file(path) as file:
        file.writelines(json.dumps(request) + "\n" for _, request in pending)
    return BatchRequests(path, len(pending), sum(run.replies.attempts[call.key] > 0 for call, _ in pending))


def _is_pending(run: Run, target: ModelUnderTest, call: Call) -> bool:
    return run.replies.is_pending(call.key, target.get_token_limit(call.key))


def _iter_requests(run: Run, target: ModelUnderTest) -> Iterator[tuple[Call, Mapping[str, Any]]]:
    """Yield every call whose prompt is known, including the answered ones, with its request line."""
    calls: dict[CallKey, Call] = {}
    for trial in run.trials:
        if trial.needs_opening:
            calls.setdefault(Call(trial).key, Call(trial))
        opening = run.replies.get_opening(trial)
        if opening is not None and is_committed(trial, opening):
            calls[trial.fact, trial.id] = Call(trial, opening)
    for call in calls.values():
        body = cast(RemoteModel, target.model).build_batch_body(call.build_prompt(target))
        # The id covers the body, so that a reply to other settings or another prompt is never accepted.
        digest = hashlib.sha256(json.dumps([call.key, body], sort_keys=True).encode()).hexdigest()[:32]
        yield (
            call,
            {"custom_id": f"soba-{digest}", "method": "POST", "url": "/v1/chat/completions", "body": body},
        )


def _convert_result(target: ModelUnderTest, call: Call, result: BatchResult) -> Iterator[CallRecord]:
    """Record `result` with the code that records a live reply."""
    response = result.response or _Response()
    if result.error:
        response = _Response(status_code=max(response.status_code, 400), body=result.error)

    class ReplayModel:
        def ask(self, prompt: Prompt) -> Reply:
            model = cast(RemoteModel, target.model)
            return model.parse_batch_response(prompt, response.status_code, json.dumps(response.body))

    return execute_job(replace(target, model=ReplayModel()), [call])
