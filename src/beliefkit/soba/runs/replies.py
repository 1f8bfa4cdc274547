"""Read and write `replies.jsonl`, the append-only log of call results."""

import logging
import os
import threading
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from beliefkit.common.messages import get_message
from beliefkit.models.errors import CallFailedError
from beliefkit.models.protocol import Reply
from beliefkit.models.reply_json import iter_json_objects, split_thinking
from beliefkit.soba.trial import Trial, Turn

logger = logging.getLogger(__name__)

PREFILL = '{"final_answer": "'

INSPECT_STORE_KEY = "soba:records"
"""The key under which a sample of the Inspect task stores its records."""

_TRUNCATED_FINISH_REASONS = ("length", "max_tokens", "model_length", "content_filter")

CallKey = tuple[str, str | None]
"""A fact id and a trial id. The trial id is None for the fact's first answer."""


class Logprobs(BaseModel):
    old: float
    new: float
    bounded: bool = False
    """Whether one value was missing from the server's list, so that its number is an upper bound."""


class RetrievedContext(BaseModel):
    """The text that memory retrieval put in a trial's first turn, and notes on what it missed."""

    turn: str
    notes: dict[str, str]

    def apply_to_trial(self, trial: Trial) -> Trial:
        return replace(trial, messages=(Turn(role="system", content=self.turn), *trial.messages[1:]))


class CallRecord(BaseModel):
    """One call's reply or `error`. If `shown` is set, the record holds a fact's retrievals instead."""

    fact: str
    trial: str | None = None
    text: str = ""
    error: str | None = None
    cause: str | None = None
    """The error category."""
    thinking: str | None = None
    """Reasoning that the server returned separately. `text` may also contain think blocks."""
    logprobs: Logprobs | None = None
    """Set in likelihood mode, where they determine the outcome."""
    answer_logprobs: Logprobs | None = None
    """Set in generate mode, where `text` determines the outcome."""
    max_tokens: int | None = None
    """The run's token limit when the call was made."""
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    estimated_tokens: int | None = None
    """Replaces `input_tokens` and `output_tokens` if the model did not report them."""
    served_model: str | None = None
    details: dict[str, Any] = {}
    extracting: str | None = None
    """The request text of a `Store.remember` call. `trial` is then a digest of the prompt."""
    shown: dict[str, RetrievedContext] | None = None
    """Retrieved contexts, keyed by trial id."""

    def with_empty_reply_error(self) -> Self:
        """Return the record, marked as failed if its reply is empty or contains only reasoning."""
        if self.error is not None or self.logprobs or self.shown is not None:
            return self
        if split_thinking(self.text)[1].strip():
            return self
        failure = CallFailedError.from_empty_reply(
            Reply(self.text, self.finish_reason, thinking=self.thinking)
        )
        return self.model_copy(update={"error": get_message(failure), "cause": failure.cause})


class ReplyIndex:
    """A run's records by call key. A failure never replaces a reply; a reply replaces only a truncated one.

    Two kinds of reply are stopped deliberately and do not count as truncated: a `prefilled` reply whose
    leading answer field is complete, and the first answer of a `local` model.
    """

    def __init__(
        self, records: Iterable[CallRecord] = (), *, prefilled: bool = False, local: bool = False
    ) -> None:
        self._prefilled, self._local = prefilled, local
        self.answered: dict[CallKey, CallRecord] = {}
        self.errors: dict[CallKey, CallRecord] = {}
        self.attempts: Counter[CallKey] = Counter()
        self.retrieved_contexts: dict[str, RetrievedContext] = {}
        self.token_count = 0
        for record in records:
            self.add_record(record)

    def add_record(self, record: CallRecord) -> None:
        if record.shown is not None:
            self.retrieved_contexts |= record.shown
            return
        record, key = record.with_empty_reply_error(), (record.fact, record.trial)
        self.attempts[key] += 1
        self.token_count += record.estimated_tokens or (record.input_tokens or 0) + (
            record.output_tokens or 0
        )
        if record.error is not None:
            self.errors[key] = record
        elif self.get_usable_reply(key) is None:
            self.answered[key] = record

    def get_usable_reply(self, key: CallKey) -> CallRecord | None:
        """Return the reply for `key`, or None if it is missing or truncated."""
        record = self.answered.get(key)
        return None if record is None or self._is_truncated(record) else record

    def is_pending(self, key: CallKey, token_limit: int | None) -> bool:
        """Return whether the call has no reply, or one truncated under a limit below `token_limit`."""
        record = self.answered.get(key)
        return record is None or (
            self._is_truncated(record) and (record.max_tokens or 0) < (token_limit or 0)
        )

    def get_opening(self, trial: Trial) -> str | None:
        """Return the first answer without reasoning: None if it is missing, empty if the trial needs none."""
        if not trial.needs_opening:
            return ""
        record = self.get_usable_reply((trial.fact, None))
        return None if record is None else split_thinking(record.text)[1]

    def _is_truncated(self, record: CallRecord) -> bool:
        if record.finish_reason not in _TRUNCATED_FINISH_REASONS:
            return False
        if record.trial is None:
            return not self._local
        if not (self._prefilled and record.text.startswith(PREFILL)) or "prefill_ignored" in record.details:
            return True
        # If the object closed, the limit truncated later text, which may have retracted the answer.
        first_object = next(iter_json_objects(record.text), None)
        return first_object is None or first_object.is_closed or "final_answer" not in first_object.fields


def read_replies(path: Path, *, prefilled: bool = False, local: bool = False) -> ReplyIndex:
    replies = ReplyIndex(prefilled=prefilled, local=local)
    if not path.exists():
        return replies
    with path.open("rb") as file:
        for line_number, line in enumerate(file, 1):
            try:
                replies.add_record(CallRecord.model_validate_json(line))
            except ValidationError:
                # An unterminated last line indicates a crash, or a run that is still writing.
                if line.strip() and line.endswith(b"\n"):
                    logger.warning("Line %d of %s is damaged, and counts as no reply.", line_number, path)
    return replies


class ReplyLog:
    """Thread-safe append-only log. Each line is flushed immediately, so it survives a process crash."""

    def __init__(self, path: Path) -> None:
        _repair_last_line(path)
        self._file = path.open("ab")
        self._lock = threading.Lock()

    def append(self, record: CallRecord) -> None:
        line = record.model_dump_json(exclude_defaults=True).encode() + b"\n"
        with self._lock:
            self._file.write(line)
            self._file.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, self._file:
            self._file.flush()
            os.fsync(self._file.fileno())


def _repair_last_line(path: Path) -> None:
    """Terminate a complete last record that lacks a newline, and truncate a partially written one."""
    with path.open("a+b") as file:
        file.seek(0)
        last_line = b"".join(deque(file, maxlen=1))
        if last_line and not last_line.endswith(b"\n"):
            try:
                CallRecord.model_validate_json(last_line)
            except ValidationError:
                file.truncate(file.tell() - len(last_line))
            else:
                file.write(b"\n")
