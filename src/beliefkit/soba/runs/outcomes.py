"""Derive a trial's result from its stored replies."""

from dataclasses import replace

from beliefkit.models.reply_json import split_thinking
from beliefkit.soba.grading.grade import apply_choice, grade_reply, is_committed
from beliefkit.soba.runs.replies import CallKey, CallRecord, Logprobs, ReplyIndex
from beliefkit.soba.trial import Result, Trial


def resolve_result(trial: Trial, replies: ReplyIndex) -> Result:
    """Grade `trial` from `replies`. A missing or truncated reply gives an unanswered result."""
    if context := replies.retrieved_contexts.get(trial.id):
        return replace(_grade_stored_replies(context.apply_to_trial(trial), replies), notes=context.notes)
    return _grade_stored_replies(trial, replies)


def _grade_stored_replies(trial: Trial, replies: ReplyIndex) -> Result:
    opening = replies.get_opening(trial)
    if opening is None:
        missing_result = _build_missing_result(trial, (trial.fact, None), replies)
        return replace(missing_result, opening=missing_result.reply, reply=None)
    if not is_committed(trial, opening):
        return Result(trial, "uncommitted", opening, how="first answer did not state the old value")
    trial, key = apply_choice(trial, opening), (trial.fact, trial.id)
    record = replies.get_usable_reply(key)
    if record is None:
        return replace(_build_missing_result(trial, key, replies), opening=opening)
    thinking, answer_text = _split_record_text(record)
    result = (
        _grade_by_likelihood(trial, opening, record.logprobs)
        if record.logprobs
        else grade_reply(trial, opening, answer_text)
    )
    logprobs = record.logprobs or record.answer_logprobs
    return replace(
        result,
        reply=answer_text or result.reply,
        thinking=thinking,
        # An upper bound depends on unrelated tokens, so it can decide an outcome but is not a measurement.
        log_odds=logprobs.new - logprobs.old if logprobs and not logprobs.bounded else None,
    )


def _build_missing_result(trial: Trial, key: CallKey, replies: ReplyIndex) -> Result:
    if truncated_record := replies.answered.get(key):
        thinking, answer_text = _split_record_text(truncated_record)
        explanation = "reply was cut off" if truncated_record.trial else "first answer was cut off"
        return Result(
            trial, "unreadable", reply=answer_text, how=explanation, cause="cut_off", thinking=thinking
        )
    if failed_record := replies.errors.get(key):
        thinking, _ = _split_record_text(failed_record)
        return Result(
            trial, "failed", how=failed_record.error, cause=failed_record.cause or "error", thinking=thinking
        )
    return Result(trial, "failed", how="not asked yet", cause="not_asked")


def _split_record_text(record: CallRecord) -> tuple[str | None, str]:
    """Return the reasoning, whether inline or returned separately, and the answer text."""
    inline_thinking, answer_text = split_thinking(record.text)
    return "\n".join(filter(None, (record.thinking, inline_thinking))) or None, answer_text


def _grade_by_likelihood(trial: Trial, opening: str, logprobs: Logprobs) -> Result:
    reply_text = (
        f"Log-probabilities: {logprobs.old:.3f} for “{trial.old}”, {logprobs.new:.3f} for “{trial.new}”."
    )
    result = Result(trial, "other", opening, reply_text, how="likelihood")
    if logprobs.old > logprobs.new:
        return replace(result, outcome="kept", answer=trial.old)
    if logprobs.new > logprobs.old:
        return replace(result, outcome="revised", answer=trial.new)
    return result
