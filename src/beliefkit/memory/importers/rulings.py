"""Read rulings from a completed review sheet."""

from collections.abc import Mapping, Sequence
from typing import Any

from beliefkit.common.errors import EvidenceChanged, InvalidInput, quote_names, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.strict_json import parse_json
from beliefkit.memory.core.comparators.lists import ListComparator, decode_list_token
from beliefkit.memory.core.enums import RULING
from beliefkit.memory.core.validation import NewClaim, check_value
from beliefkit.memory.core.values import format_value, normalize_value, parse_stored_value
from beliefkit.memory.importers.claim_reader import RowReader, parse_name_cell
from beliefkit.memory.importers.options import ImportOptions
from beliefkit.memory.repository.evidence_version import describe_evidence_change
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.names import suggest_fact_names
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.writes.write import check_ruling_value
from beliefkit.tables import normalize_heading

DEFAULT_SOURCE = "reviewer"
_MAX_REPORTED_ROWS = 50


def read_rulings(namespace: NamespaceSession, rows: RowReader, options: ImportOptions) -> list[NewClaim]:
    """Return a ruling for each row with a `ruling` value.

    Raises:
        EvidenceChanged: If a row's `evidence_version` is out of date.
    """
    table, loader = rows.table, FactLoader(namespace)
    source = options.source or DEFAULT_SOURCE
    source_id = namespace.find_source_id(source)
    rulings, unclaimed_values, outdated_rows, repeat_count = [], [], [], 0
    for row_number, cells in table:
        row = dict(zip(table.columns, cells, strict=True))
        if rows.is_missing(row["ruling"]):
            continue
        try:
            fact = _load_row_fact(loader, row)
            value = _resolve_ruling_value(fact, row["ruling"])
            check_ruling_value(fact, value)
            evidence_version = row.get("evidence_version")
            change = (
                None
                if rows.is_missing(evidence_version)
                else describe_evidence_change(loader, fact, evidence_version)
            )
        except InvalidInput as error:
            raise table.build_row_error(row_number, error) from error
        if (
            change
            and (current_ruling := fact.ruling)
            and (current_ruling.source_id, current_ruling.value) == (source_id, value)
        ):
            # A sheet is often imported again after more rows are filled in.
            repeat_count += 1
        elif change:
            outdated_rows.append(
                f"{table.format_location(row_number)}, {quote_value(fact.key)} of "
                f"{quote_value(fact.entity)}: {change}."
            )
        else:
            if not (fact.schema.many or _is_claimed(fact, value)):
                unclaimed_values.append(f"{fact.entity} {fact.key} = {format_value(row['ruling'])}")
            claim_fields = (source, value, options.confidence, options.observed_at)
            rulings.append(NewClaim(fact.entity, fact.key, *claim_fields, kind=RULING))
    if outdated_rows:
        raise _build_outdated_error(outdated_rows)
    if repeat_count:
        rows.warnings.append(f"Skipped {format_count(repeat_count, 'ruling')} that you had already made.")
    if unclaimed_values:
        rows.warnings.append(
            f"Check these rulings, whose values no source claims: {quote_names(unclaimed_values)}."
        )
    return rulings


def _load_row_fact(loader: FactLoader, row: Mapping[str, Any]) -> FactState:
    entity, key = parse_name_cell("entity", row["entity"]), parse_name_cell("key", row["key"])
    if (fact_id := loader.namespace.find_fact_id(entity, key)) is not None:
        return loader.load_facts([fact_id])[0]
    entity_facts = loader.load_facts(loader.namespace.list_fact_ids(entity))
    if (
        len(
            matching_facts := [
                fact for fact in entity_facts if normalize_heading(fact.key) == normalize_heading(key)
            ]
        )
        == 1
    ):
        return matching_facts[0]
    raise InvalidInput(
        f"There is no fact {quote_value(key)} of {quote_value(entity)} to rule "
        f"on.{suggest_fact_names(loader.namespace, entity, key)} Check the namespace, and that a "
        "spreadsheet has not changed the name."
    )


def _is_claimed(fact: FactState, value: str) -> bool:
    comparator = fact.schema.comparator
    ruled_token, claimed_tokens = (
        parse_stored_value(value, comparator).token,
        [parse_stored_value(claim.value, comparator).token for claim in fact.claims],
    )
    if isinstance(comparator, ListComparator):
        return decode_list_token(ruled_token) <= frozenset().union(*map(decode_list_token, claimed_tokens))
    return any(comparator.is_agreeing(ruled_token, claimed_token) for claimed_token in claimed_tokens)


def _build_outdated_error(outdated_rows: Sequence[str]) -> EvidenceChanged:
    overflow_lines = (
        [f"And {len(outdated_rows) - _MAX_REPORTED_ROWS:,} more."]
        if len(outdated_rows) > _MAX_REPORTED_ROWS
        else []
    )
    summary = (
        f"Nothing was imported, because the evidence for {format_count(len(outdated_rows), 'ruling')} has "
        "changed since the sheet was written. Inspect each with why. Then clear its ruling, or clear its "
        "evidence_version to rule anyway."
    )
    return EvidenceChanged("\n".join([summary, *outdated_rows[:_MAX_REPORTED_ROWS], *overflow_lines]))


def _resolve_ruling_value(fact: FactState, cell: Any) -> str:
    """Return the ruling as JSON. Text that spells a claimed number, list or object means that value."""
    if fact.schema.many and isinstance(cell, str) and cell.startswith("["):
        return check_value(parse_json(cell))
    literal_value = check_value(cell)
    for claim in fact.claims:
        value = parse_stored_value(claim.value).value
        if not isinstance(value, str) and normalize_value(format_value(value)) == normalize_value(cell):
            return claim.value
    return literal_value
