"""Write proposed matches to a sheet, and import the yes or no answers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TextIO

from beliefkit.api.results import ImportResult, Match
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core.enums import ENTITY, KEY, NAME_KINDS
from beliefkit.memory.importers.claim_reader import RowReader, parse_name_cell
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.repository.names import has_name, suggest_names
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.rejected_matches import (
    delete_rejected_matches,
    insert_rejected_matches,
    list_rejected_matches,
)
from beliefkit.memory.writes.merge import merge_names
from beliefkit.tables.csv_writer import write_csv

_ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
_REOPEN = "reopen"
"""The answer that takes back an earlier no."""


class _MatchAnswer(NamedTuple):
    kind: int
    a: str
    b: str
    is_same: bool | None
    """None reopens a rejected pair."""
    location: str


def write_match_sheet(file: TextIO, matches: Iterable[Match], *, keys: bool) -> None:
    kind = NAME_KINDS[KEY if keys else ENTITY]
    write_csv(
        file,
        ["a", "b", "probability", "reason", "a_values", "b_values", "kind", "same"],
        (
            [
                match.a,
                match.b,
                match.probability,
                match.reason,
                _format_values(match.a_values),
                _format_values(match.b_values),
                kind,
                "yes" * match.merged,
            ]
            for match in matches
        ),
    )


def _format_values(values: Mapping[str, str]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in values.items())


def import_matches(job: Job, rows: RowReader, *, dry_run: bool) -> ImportResult:
    """Merge the pairs marked yes, and record those marked no. Unanswered pairs are ignored."""
    namespace = job.namespace
    answers = _read_answers(namespace, rows)
    merges = {kind: _plan_merges(namespace, kind, answers) for kind in (ENTITY, KEY)}
    for kind in () if dry_run else merges:
        delete_rejected_matches(
            namespace, kind, [(answer.a, answer.b) for answer in answers if answer.kind == kind]
        )
        insert_rejected_matches(
            namespace,
            kind,
            [(answer.a, answer.b) for answer in answers if answer.kind == kind and answer.is_same is False],
        )
    if not dry_run:
        merge_names(job, merges)
    return ImportResult(
        claims=0,
        merged=sum(map(len, merges.values())),
        refused=len(
            {(answer.kind, *sorted((answer.a, answer.b))) for answer in answers if answer.is_same is False}
        ),
        dry_run=dry_run,
        warnings=[] if answers else ["No pair is answered. Put yes or no in the column 'same'."],
    )


def _read_answers(namespace: NamespaceSession, rows: RowReader) -> list[_MatchAnswer]:
    table, answers = rows.table, []
    rejected_pairs = {(row.kind, row.a, row.b) for row in list_rejected_matches(namespace)}
    for row_number, cells in table:
        row = dict(zip(table.columns, cells, strict=True))
        if rows.is_missing(row["same"]):
            continue
        try:
            answers.append(answer := _parse_answer(namespace, row, table.format_location(row_number)))
            is_rejected = (answer.kind, *sorted((answer.a, answer.b))) in rejected_pairs
            if answer.is_same and is_rejected and _ANSWERS.get(str(row.get("unless_refused")).casefold()):
                raise InvalidInput(
                    f"Someone has marked {quote_value(answer.a)} and {quote_value(answer.b)} as different. "
                    "To merge them, take that back first."
                )
        except InvalidInput as error:
            raise table.build_row_error(row_number, error) from error
    return answers


def parse_same_cell(cell: object) -> bool:
    """Parse a yes or a no in the column `same`."""
    if (is_same := _ANSWERS.get(str(cell).casefold().rstrip("."))) is None:
        raise InvalidInput(
            f"The answer {quote_value(cell)} is neither yes nor no. If unsure, leave it empty."
        )
    return is_same


def _parse_answer(namespace: NamespaceSession, row: Mapping[str, Any], location: str) -> _MatchAnswer:
    is_same = None if str(row["same"]).casefold() == _REOPEN else parse_same_cell(row["same"])
    kind_name = str(row.get("kind") or NAME_KINDS[ENTITY]).casefold()
    if kind_name not in NAME_KINDS:
        raise InvalidInput(f"The kind {quote_value(row['kind'])} is neither entity nor key.")
    kind, a, b = (
        NAME_KINDS.index(kind_name),
        parse_name_cell(f"{kind_name} a", row["a"]),
        parse_name_cell(f"{kind_name} b", row["b"]),
    )
    for name in (a, b):
        if not has_name(namespace, kind, name):
            raise InvalidInput(
                f"There is no {kind_name} {quote_value(name)}.{suggest_names(namespace, kind, name)} Check "
                "the namespace, the column 'kind', and that a spreadsheet has not changed the name."
            )
    if a == b:
        raise InvalidInput(f"Both names are {quote_value(a)}. Check that a spreadsheet has not changed one.")
    if is_same is False and namespace.resolve_name(kind, a) == namespace.resolve_name(kind, b):
        raise InvalidInput(
            f"{quote_value(a)} and {quote_value(b)} are merged. Separate them with unmerge first."
        )
    return _MatchAnswer(kind, a, b, is_same, location)


def _plan_merges(
    namespace: NamespaceSession, kind: int, answers: Sequence[_MatchAnswer]
) -> list[tuple[str, str]]:
    """Return `(target, merged name)` pairs. Each group's target is its first name in the sheet."""
    from scipy.cluster.hierarchy import DisjointSet

    pairs = [
        (namespace.resolve_name(kind, answer.a), namespace.resolve_name(kind, answer.b), answer)
        for answer in answers
        if answer.kind == kind
    ]
    names = dict.fromkeys([*(a for a, _, _ in pairs), *(b for _, b, _ in pairs)])
    groups = DisjointSet(names)
    for a, b, answer in pairs:
        if answer.is_same:
            groups.merge(a, b)
    for a, b, answer in pairs:
        if answer.is_same is False and groups.connected(a, b):
            raise InvalidInput(
                f"{answer.location}: {quote_value(answer.a)} and {quote_value(answer.b)} are marked no, but "
                "rows marked yes would merge them. Change one of those answers."
            )
    target_by_group: dict[str, str] = {}
    return [
        (target, name) for name in names if (target := target_by_group.setdefault(groups[name], name)) != name
    ]
