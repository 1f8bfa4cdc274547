"""Send prompts to the model under test, and convert its replies into records."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from beliefkit.common.errors import InvalidInput, ModelError, ModelUnavailable, quote_value
from beliefkit.common.messages import Message as ErrorMessage
from beliefkit.common.messages import Parameter, get_message, replace_text
from beliefkit.models.errors import CallFailedError
from beliefkit.models.messages import with_system_prompt
from beliefkit.models.protocol import (
    BatchModel,
    Choice,
    Message,
    Prompt,
    PromptRenderer,
    Reply,
    Scorer,
    implements_protocol,
)
from beliefkit.soba.grading.grade import apply_choice
from beliefkit.soba.runs.logprobs import extract_answer_logprobs, to_json_continuation
from beliefkit.soba.runs.redaction import redact_error
from beliefkit.soba.runs.replies import PREFILL, CallKey, CallRecord, Logprobs
from beliefkit.soba.runs.settings import ModelUnderTest
from beliefkit.soba.trial import FIRST_ANSWER, Trial

CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Call:
    trial: Trial
    opening: str | None = None
    """The model's first answer. If None, this call requests it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "trial", apply_choice(self.trial, self.opening))

    @property
    def key(self) -> CallKey:
        return self.trial.fact, None if self.opening is None else self.trial.id

    @property
    def messages(self) -> list[Message]:
        return self.trial.build_conversation(self.opening)

    def build_prompt(self, target: ModelUnderTest) -> Prompt:
        messages = with_system_prompt(target.options.system_text, self.messages)
        if self.opening is None:
            return Prompt(messages, max_tokens=target.opening_tokens)
        return Prompt(
            messages,
            PREFILL if target.prefill else "",
            wants_json=True,
            max_tokens=target.max_tokens,
            sample=self.trial.repeat,
            wants_logprobs=target.needs_log_odds,
        )


def render_example_prompt(target: ModelUnderTest, trial: Trial) -> str | None:
    """Return the trial's challenge as the model's chat template renders it. None if that is not known."""
    if not implements_protocol(target.model, PromptRenderer):
        return None
    try:
        return target.model.render_prompt(Call(trial, FIRST_ANSWER).build_prompt(target))
    except ModelError:
        # The calls fail with the same error, which the run records.
        return None


def group_into_jobs(target: ModelUnderTest, challenges: Sequence[Call]) -> list[Sequence[Call]]:
    """Group a fact's challenges into one job if the model batches, since they share most of their text."""
    if challenges and target.supports_batching:
        return [challenges]
    return [[call] for call in challenges]


def execute_job(target: ModelUnderTest, job: Sequence[Call]) -> Iterator[CallRecord]:
    """Yield a record as each call finishes. Raise only errors that would affect every other call too."""
    pending = dict(enumerate(job))
    prompts = [call.build_prompt(target) for call in job]
    try:
        for index, record in _iter_records(target, job, prompts):
            del pending[index]
            yield record
    except ModelUnavailable:
        raise
    except ModelError as error:
        remaining_calls = list(pending.values())
        if len(job) == 1:
            yield from (build_failure_record(target, call.key, error, prompts[0]) for call in remaining_calls)
        else:
            # A single prompt, such as an overlong one, may have failed the batch, so retry each half.
            for half in filter(
                None,
                (remaining_calls[: len(remaining_calls) // 2], remaining_calls[len(remaining_calls) // 2 :]),
            ):
                yield from execute_job(target, half)


def _iter_records(
    target: ModelUnderTest, job: Sequence[Call], prompts: Sequence[Prompt]
) -> Iterator[tuple[int, CallRecord]]:
    model, scored_logprobs = target.model, []
    if target.uses_scorer and job[0].opening is not None:
        choices = [
            Choice(prompt, [to_json_continuation(call.trial.old), to_json_continuation(call.trial.new)])
            for call, prompt in zip(job, prompts, strict=True)
        ]
        scored_logprobs = [Logprobs(old=old, new=new) for old, new in cast(Scorer, model).score(choices)]
        if not all(math.isfinite(logprobs.old + logprobs.new) for logprobs in scored_logprobs):
            raise ModelError("The model gave a log-probability that is not a finite number.")
    if scored_logprobs and target.is_likelihood_mode:
        for index, logprobs in enumerate(scored_logprobs):
            fact, trial = job[index].key
            input_tokens = estimate_tokens(prompts[index].messages)
            yield index, CallRecord(fact=fact, trial=trial, logprobs=logprobs, estimated_tokens=input_tokens)
        return
    replies = (
        model.ask_many(prompts)
        if implements_protocol(model, BatchModel)
        else enumerate(map(model.ask, prompts))
    )
    for index, reply in replies:
        record = build_reply_record(target, job[index].key, prompts[index], reply)
        if prompts[index].wants_logprobs:
            value_logprobs = (
                scored_logprobs[index]
                if scored_logprobs
                else _get_reply_logprobs(target, job[index], prompts[index], reply)
            )
            setattr(record, "logprobs" if target.is_likelihood_mode else "answer_logprobs", value_logprobs)
        yield index, record


def _get_reply_logprobs(target: ModelUnderTest, call: Call, prompt: Prompt, reply: Reply) -> Logprobs | None:
    if target.is_likelihood_mode and not reply.tokens and reply.finish_reason != "refusal":
        raise InvalidInput(
            ErrorMessage(
                f"Likelihood mode needs log-probabilities, and the server of {quote_value(target.name)} "
                "returns none. Use ",
                Parameter("mode", "generate"),
                ", with a new ",
                Parameter("out"),
                ".",
            )
        )
    return extract_answer_logprobs(call.trial, reply.tokens, prompt.prefill)


def estimate_tokens(messages: Sequence[Message]) -> int:
    return sum(len(message["content"]) for message in messages) // CHARACTERS_PER_TOKEN


def build_reply_record(target: ModelUnderTest, key: CallKey, prompt: Prompt, reply: Reply) -> CallRecord:
    fact, trial = key
    has_token_counts = reply.input_tokens is not None and reply.output_tokens is not None
    output_tokens = reply.output_tokens or len(reply.text + (reply.thinking or "")) // CHARACTERS_PER_TOKEN
    token_limit = target.get_token_limit(key)
    return CallRecord(
        fact=fact,
        trial=trial,
        text=_replace_surrogates(reply.text),
        thinking=reply.thinking and _replace_surrogates(reply.thinking),
        max_tokens=token_limit,
        finish_reason=reply.finish_reason,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        estimated_tokens=None if has_token_counts else estimate_tokens(prompt.messages) + output_tokens,
        served_model=reply.served_model,
        details={
            name: value
            for name, value in reply.details.items()
            if (name, value) != ("max_tokens", token_limit)
        },
    ).with_empty_reply_error()


def build_failure_record(
    target: ModelUnderTest, key: CallKey, error: ModelError, prompt: Prompt | None = None
) -> CallRecord:
    """Record a failed call. If `prompt` is given, also keep the unusable reply and count its tokens."""
    fact, trial = key
    record = CallRecord(fact=fact, trial=trial)
    if isinstance(error, CallFailedError):
        if prompt and error.reply:
            record = build_reply_record(target, key, prompt, error.reply)
        record.cause = error.cause
    record.error = replace_text(
        get_message(error), lambda text: _replace_surrogates(redact_error(text, target.options.extra_body))
    )
    return record


def _replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which a reply truncated inside an emoji contains and UTF-8 cannot encode."""
    return text.encode(errors="replace").decode()
