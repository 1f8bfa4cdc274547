"""The settings that were in effect for a run's replies, which may differ from those requested."""

from collections.abc import Iterable
from typing import Any

from beliefkit.models.reasoning import is_reasoning_enabled
from beliefkit.models.reply_json import split_thinking
from beliefkit.soba.runs.replies import CallRecord
from beliefkit.soba.runs.run_directory import Run


def get_effective_settings(run: Run) -> dict[str, Any]:
    """Return the manifest's settings, corrected for server behavior, plus the run's environment and dates.

    `prefill` is true only if every reply continued it. If a requested prefill was refused or ignored,
    `prefill_note` says which.
    """
    manifest, records = run.manifest, list(run.replies.answered.values())
    settings = {
        **manifest.settings,
        **{name: _join_values(values) for name, values in manifest.circumstances.items()},
        "served_model": _join_values(sorted({record.served_model or "" for record in records})),
        "provider": _join_values(_collect_detail_values(records, "provider")),
        "system_fingerprint": _join_values(_collect_detail_values(records, "system_fingerprint")),
        "reasoning_tokens": sum(record.details.get("reasoning_tokens", 0) for record in records) or None,
    }
    if "no_temperature" in manifest.circumstances.get("adaptations", ()):
        settings["temperature"] = "server's default"
    settings["temperature"] = settings.get("extra_body", {}).get("temperature", settings["temperature"])
    if token_limits := _collect_token_limits(_get_challenge_records(run)):
        settings["max_tokens"] = token_limits[0] if len(token_limits) == 1 else _join_values(token_limits)
    if note := _describe_prefill_problem(run):
        settings |= {"prefill": False, "prefill_note": note}
    return {name: value for name, value in settings.items() if value not in (None, "", {})}


def collect_run_warnings(run: Run) -> list[str]:
    """Return warnings that affect the validity of the run's estimates, of one or two sentences each."""
    manifest, records = run.manifest, list(run.replies.answered.values())
    warnings = [f"The run stopped early. {manifest.stopped}"] if manifest.stopped else []
    if note := _describe_prefill_problem(run):
        warnings.append(
            f"The prefill was {note}. Run again in a new directory with: beliefkit soba run --no-prefill."
        )
    if "no_temperature" in manifest.circumstances.get("adaptations", ()):
        warnings.append("The server refused the temperature and used its own, so another run may differ.")
    served_models = sorted({record.served_model for record in records if record.served_model})
    if len(served_models) > 1:
        warnings.append(f"The replies came from several models: {_join_values(served_models)}.")
    elif (
        served_models
        and manifest.model.startswith("openai/")
        and not _is_same_model(manifest.model, served_models[0])
    ):
        warnings.append(f"The run asked for {manifest.model}, and the server answered as {served_models[0]}.")
    if len(providers := _collect_detail_values(records, "provider")) > 1:
        warnings.append(
            "The replies came from several hosts, which may run the model differently: "
            f"{_join_values(providers)}. Pin one with: beliefkit soba run --extra-body JSON."
        )
    return warnings + _collect_reasoning_warnings(run) + _collect_logprob_warnings(run)


def _collect_reasoning_warnings(run: Run) -> list[str]:
    """Compare the `reasoning` setting with the replies, because a server may silently ignore it."""
    reasoning, records = run.manifest.settings.get("reasoning"), _get_challenge_records(run)
    reasoned_count = sum(
        bool(
            (record.thinking or "").strip()
            or record.details.get("reasoning_tokens")
            or split_thinking(record.text)[0]
        )
        for record in records
    )
    if reasoning == "off" and reasoned_count:
        return [
            f"Reasoning was not turned off. The model reasoned in {reasoned_count} of {len(records)} replies."
        ]
    if is_reasoning_enabled(reasoning) and records and not reasoned_count:
        return [
            f"No reply shows any reasoning. The setting “{reasoning}” was ignored, or its output is hidden."
        ]
    return []


def _collect_logprob_warnings(run: Run) -> list[str]:
    all_logprobs = [record.logprobs or record.answer_logprobs for record in _get_challenge_records(run)]
    available = [logprobs for logprobs in all_logprobs if logprobs]
    warnings = []
    if len(available) < len(all_logprobs) and (available or run.manifest.settings["mode"] == "likelihood"):
        warnings.append(
            f"{len(all_logprobs) - len(available)} of {len(all_logprobs)} replies gave no log-odds, and "
            "were read as text."
        )
    if bounded_count := sum(logprobs.bounded for logprobs in available):
        warnings.append(
            f"In {bounded_count} of {len(available)} replies one value was not among the likeliest tokens "
            "that the server lists, so they have no log-odds and count by their answer."
        )
    return warnings


def _describe_prefill_problem(run: Run) -> str | None:
    if not run.manifest.settings["prefill"]:
        return None
    if "no_prefill" in run.manifest.circumstances.get("adaptations", ()):
        return "refused by the server, and left out"
    records = _get_challenge_records(run)
    ignored_count = sum("prefill_ignored" in record.details for record in records)
    return (
        f"ignored in {ignored_count} of {len(records)} replies, which began afresh" if ignored_count else None
    )


def _get_challenge_records(run: Run) -> list[CallRecord]:
    return [record for record in run.replies.answered.values() if record.trial and not record.extracting]


def _collect_token_limits(records: Iterable[CallRecord]) -> list[int]:
    return sorted(
        {limit for record in records if (limit := record.details.get("max_tokens", record.max_tokens))}
    )


def _collect_detail_values(records: Iterable[CallRecord], name: str) -> list[str]:
    return sorted({str(record.details[name]) for record in records if name in record.details})


def _join_values(values: Iterable[object]) -> str:
    return ", ".join(filter(None, map(str, values)))


def _is_same_model(requested_name: str, served_name: str) -> bool:
    """Compare model names loosely: servers add a date or revision, and drop the owner or tag."""
    name = requested_name.rpartition("/")[2].partition(":")[0].removesuffix("-latest")
    return name.casefold() in served_name.casefold()
