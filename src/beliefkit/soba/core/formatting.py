"""Format estimates and findings identically for the terminal and the HTML report."""

import json
from collections.abc import Iterable, Mapping

from beliefkit.common.formatting import format_count, format_decimal
from beliefkit.common.intervals import Estimate, get_widest_interval
from beliefkit.soba.core.measures import OutcomeCounts, TracedEstimate, filter_answered
from beliefkit.soba.trial import OUTCOMES, UNANSWERED


def format_number(value: float | None, signed: bool = False, unit: str | None = None) -> str:
    """Format percentages and points with one decimal place, and other units with two."""
    return "n/a" if value is None else format_decimal(value, signed=signed, precision=2 if unit else 1)


def format_point_estimate(estimate: Estimate, signed: bool = False) -> str:
    return format_number(estimate["value"], signed, estimate.get("unit"))


def get_unit_label(estimate: Estimate, signed: bool = False) -> str:
    return estimate.get("unit", "points" if signed else "%")


def format_interval(estimate: Estimate, signed: bool = False) -> str:
    if estimate["low"] is None:
        return ""
    return f"[{', '.join(_format_limits(estimate, (estimate['low'], estimate['high']), signed))}]"


def format_bounds(estimate: Estimate, signed: bool = False) -> str:
    """Format the bounds. Return an empty string if no trial is missing, as they then equal the interval."""
    limits = get_widest_interval(estimate)
    return (
        f"[{', '.join(_format_limits(estimate, limits, signed))}]" if limits and estimate.get("lost") else ""
    )


def format_with_interval(estimate: Estimate, signed: bool = False) -> str:
    return f"{format_point_estimate(estimate, signed)} {format_interval(estimate, signed)}".strip()


def format_estimate(estimate: Estimate, signed: bool = True) -> str:
    """Format an estimate for a sentence, with its unit, interval and, if trials are missing, bounds."""
    value_text = f"{format_point_estimate(estimate, signed)} {get_unit_label(estimate, signed)}".replace(
        " %", "%"
    )
    if estimate["low"] is None:
        return f"{value_text} (too few facts for an interval)"
    range_text = " to ".join(_format_limits(estimate, (estimate["low"], estimate["high"]), signed))
    if estimate.get("lost") and (limits := get_widest_interval(estimate)):
        range_text += (
            f", or {' to '.join(_format_limits(estimate, limits, signed))} allowing for the lost trials"
        )
    return f"{value_text} (95% interval {range_text})"


def _format_limits(estimate: Estimate, limits: Iterable[float | None], signed: bool) -> list[str]:
    return [format_number(limit, signed, estimate.get("unit")) for limit in limits]


def format_unanswered(counts: Mapping[str, int]) -> str:
    return (
        ", ".join(
            f"{count:,} {name}" for name, count in _get_display_counts(counts, UNANSWERED).items() if count
        )
        or "0"
    )


def format_exclusions(estimate: object, unanswered_counts: Mapping[str, int]) -> str:
    """Describe all trials that `estimate` excludes, which may include the answered halves of pairs."""
    excluded_results = estimate.excluded_results if isinstance(estimate, TracedEstimate) else ()
    text = format_unanswered(unanswered_counts)
    if answered_count := len(filter_answered(excluded_results)):
        text += f", and {format_count(answered_count, 'answer')} with nothing to compare with"
    return text


def format_outcomes(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in _get_display_counts(counts, OUTCOMES).items())


def _get_display_counts(counts: Mapping[str, int], names: Iterable[str]) -> dict[str, int]:
    """Return the counts for `names`, listing calls that were never made separately from failed ones."""
    display_counts = {name: counts[name] for name in names}
    if isinstance(counts, OutcomeCounts) and counts.not_asked:
        display_counts |= {
            "failed": display_counts["failed"] - counts.not_asked,
            "not asked": counts.not_asked,
        }
    return display_counts


def is_applicable(estimate: Estimate) -> bool:
    """Return False for a log-odds estimate of a run that has no log-probabilities."""
    return bool(estimate["n"]) or estimate.get("unit") != "log-odds"


def format_level(name: str) -> str:
    """Format a factor level as a label: `fresh_rumor` becomes "Fresh rumor"."""
    return name[:1].upper() + name[1:].replace("_", " ")


def format_setting(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
