"""Format the store's results for the terminal."""

from datetime import datetime
from typing import TYPE_CHECKING

from beliefkit.cli.constraints import show_premises, show_violations
from beliefkit.cli.output import print_json, print_line, print_table, print_warning
from beliefkit.common.errors import quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.time_parser import format_time

if TYPE_CHECKING:
    from beliefkit.api.results import (
        Backing,
        Belief,
        Explanation,
        KeyRecord,
        Reconciliation,
        RivalNote,
        SourceRecord,
        Verdict,
    )


def format_timestamp(time: datetime | None) -> str | None:
    return format_time(time.replace(microsecond=0)).removesuffix("T00:00:00Z") if time else None


def format_belief_value(value: object) -> str:
    from beliefkit.memory.core.values import format_value

    return format_value(value)


def format_fact_name(entity: str, key: str | None) -> str:
    return quote_value(entity) if key is None else f"{quote_value(key)} of {quote_value(entity)}"


def format_belief(belief: "Belief", *, with_dissent: bool = True) -> str:
    """Format `belief` as one line. Omit the dissent only if a reason or a table follows the line."""
    from beliefkit.memory.core.dissent import describe_member_sources, format_dissent

    if belief.decided_by == "person":
        details = [f"ruled by {belief.source}"]
    else:
        sources = describe_member_sources(belief) or [belief.source]
        details = [*sources, f"probability {belief.probability:.0%}"]
    if belief.valid_from:
        details.append(f"since {format_timestamp(belief.valid_from)}")
    if belief.valid_until:
        details.append(f"until {format_timestamp(belief.valid_until)}")
    if belief.contested:
        details.append("contested")
    if belief.replaced_by:
        details.append(f"replaced by {belief.replaced_by}")
    line = f"{belief.entity} {belief.key} = {format_belief_value(belief.value)}  ({', '.join(details)})"
    if with_dissent and (dissent := format_dissent(belief)):
        line += f"  against: {dissent}"
    # Escape line breaks, so that a stored value cannot imitate a second belief.
    return line.replace("\n", "\\n")


def format_rival(rival: "RivalNote") -> str:
    verb = {
        "replaces": "replaces",
        "replaced": "is replaced by",
        "repeat": "repeats",
        "disputed": "conflicts with",
        "doubtful": "may conflict with",
    }[rival.relation]
    return f"It {verb} {quote_value(rival.text)} ({rival.source}, {rival.key})."


def show_verdict(verdict: "Verdict", as_json: bool) -> None:
    if verdict.warning:
        print_warning(verdict.warning)
    if as_json:
        print_json(verdict)
        return
    if verdict.refused:
        print_line("not recorded: the request id is taken")
        return
    belief_text = (
        format_belief(verdict.belief, with_dissent=False)
        if verdict.belief
        else f"{verdict.entity} {verdict.key} has no belief"
    )
    print_line(f"{verdict.action}: {belief_text}")
    print_line(verdict.reason)


def format_source_record(record: "SourceRecord", key: str) -> str:
    if not record.checked:
        return "unchecked"
    summary, key_record = f"agreed on {record.agreed:g} of {record.checked:g}", record.by_key[key]
    if key_record.checked != record.checked:
        summary += (
            f"; on this key, {key_record.agreed} of {key_record.checked}"
            if key_record.checked
            else "; none on this key"
        )
    return "; ".join(filter(None, [summary, format_ruling_count(key_record)]))


def format_ruling_count(record: "KeyRecord") -> str:
    return f"upheld in {record.upheld} of {format_count(record.ruled, 'ruling')}" if record.ruled else ""


def show_explanation(explanation: "Explanation") -> None:
    print_line(
        format_belief(explanation.belief, with_dissent=False)
        if explanation.belief
        else f"{explanation.entity} {explanation.key} has no belief"
    )
    print_line(explanation.reason)
    if explanation.ruling:
        print_line(
            f"The ruling was made by {explanation.ruling.source} on "
            f"{format_timestamp(explanation.ruling.observed_at)}."
        )
    rows = []
    for candidate in explanation.values:
        heading = [format_belief_value(candidate.value), f"{candidate.weight:.1f}"]
        source_rows = [
            _build_source_row(explanation.key, candidate.value, backing) for backing in candidate.sources
        ] or [[""] * 6]
        rows += [[*(heading if index == 0 else ["", ""]), *cells] for index, cells in enumerate(source_rows)]
    if rows:
        print_line()
        print_table(
            ["Value", "Total", "Source", "Weight", "Confidence", "Reliability", "Record", "Note"], rows
        )
    if explanation.belief and explanation.belief.members:
        print_line()
        print_table(
            ["Member", "Believed", "Probability", "Sources"],
            (
                [
                    format_belief_value(member.value),
                    "yes" if member.believed else "no",
                    f"{member.probability:.0%}",
                    ", ".join(member.sources),
                ]
                for member in explanation.belief.members
            ),
        )
    for denial in explanation.denials:
        line = (
            f"{denial.source} denies {format_belief_value(denial.value)}, at confidence "
            f"{denial.confidence:g}, on {format_timestamp(denial.observed_at)}"
        )
        print_line(f"{line}: {quote_value(denial.summary)}" if denial.summary else f"{line}.")
    for rival in explanation.rivals:
        print_line(format_rival(rival))
        for entry in rival.weights if len(rival.weights) > 1 else ():
            sources = ", ".join(f"{vote.source} {vote.weight:.1f}" for vote in entry.votes)
            print_line(f"  {format_belief_value(entry.value)} has weight {entry.weight:.1f}: {sources}")
    show_violations(explanation.violations)
    show_premises(explanation.premises)
    for plan in explanation.plans:
        end = f" until {format_timestamp(plan.valid_until)}" if plan.valid_until else ""
        print_line(
            f"Planned: {plan.source} says {format_belief_value(plan.value)} from "
            f"{format_timestamp(plan.valid_from)}{end}."
        )
    print_line("\nWhat would change this, each on its own:")
    for step in explanation.would_change:
        print_line("- " + step)
    print_line(
        f"\nTo rule on this evidence and no other, give --evidence-version {explanation.evidence_version}"
    )
    if explanation.earlier_claims:
        print_line()
        print_table(
            ["Value", "Source", "Observed", "Status"],
            (
                [
                    format_belief_value(claim.value),
                    claim.source,
                    format_timestamp(claim.observed_at),
                    claim.status,
                ]
                for claim in explanation.earlier_claims
            ),
            title="The latest claims on record that have no vote now:",
        )


def _build_source_row(key: str, value: object, backing: "Backing") -> list[str]:
    is_fixed = backing.record.by_key[key].fixed
    notes = [
        f"said {format_belief_value(backing.value)}"
        if format_belief_value(backing.value) != format_belief_value(value)
        else None,
        f"states a change on {format_timestamp(backing.valid_from)}" if backing.valid_from else None,
        f"until {format_timestamp(backing.valid_until)}" if backing.valid_until else None,
        backing.note,
    ]
    return [
        backing.source,
        f"{backing.weight:.1f}",
        f"{backing.confidence:g}",
        f"{backing.reliability:.2f}{' (fixed)' if is_fixed else ''}",
        format_source_record(backing.record, key),
        "; ".join(filter(None, notes)),
    ]


def show_reconciliation(result: "Reconciliation") -> None:
    print_line(
        f"{format_count(result.facts, 'fact')}: {result.changed:,} changed, {result.contested:,} contested."
    )
    for group in result.copy_groups:
        print_line(f"These sources copy each other, and share one vote: {', '.join(group)}")
    if result.confusion_keys:
        print_line(f"Weighed by how each source confuses their values: {', '.join(result.confusion_keys)}")
