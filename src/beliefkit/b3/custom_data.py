"""Score the five policies on a user's claims against the user's ground truth."""

import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from beliefkit.api.results import Belief
from beliefkit.b3.baselines import POLICIES
from beliefkit.b3.harness import Document, Harness
from beliefkit.b3.scoring import Grade, summarize_policies
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core import validation
from beliefkit.memory.core.values import normalize_value
from beliefkit.memory.importers.claim_reader import parse_name_cell
from beliefkit.memory.store import Store
from beliefkit.tables import open_table

logger = logging.getLogger(__name__)

_COLUMNS = ("entity", "key", "value")

GroundTruth = dict[tuple[str, str], Any]


def read_ground_truth(path: Path) -> GroundTruth:
    """Read the true value of each (entity, key) from the table at `path`."""
    ground_truth: GroundTruth = {}
    with open_table(path, expect=_COLUMNS) as table:
        column_indices = [table.columns.index(column) for column in _COLUMNS]
        for row_number, cells in table:
            entity, key, value = row = [cells[index] for index in column_indices]
            try:
                if None in row:
                    blank_column = _COLUMNS[row.index(None)]
                    raise InvalidInput(f"The {blank_column} is blank. Enter a value, or delete the row.")
                validation.check_value(value)
                fact = parse_name_cell("entity", entity), parse_name_cell("key", key)
                if not _is_same_value(ground_truth.setdefault(fact, value), value):
                    raise InvalidInput(
                        f"{quote_value(key)} of {quote_value(entity)} is {quote_value(value)} here and "
                        f"{quote_value(ground_truth[fact])} in an earlier row. Keep one true value for each "
                        "fact."
                    )
            except InvalidInput as error:
                raise table.build_row_error(row_number, error) from error
    if not ground_truth:
        raise InvalidInput(f"{path} has no rows. Add a row for each fact: its entity, key and true value.")
    return ground_truth


def score_custom_data(harness: Harness, claims_path: Path, truth_path: Path) -> Document:
    """Score each policy. Facts without claims are counted separately, as no policy can get them right."""
    ground_truth, now = read_ground_truth(truth_path), datetime.now(UTC)
    beliefs_by_fact: dict[tuple[str, str], dict[str, Belief]] = {}
    for name, policy in POLICIES.items():
        with Store(":memory:", policy=policy, clock=lambda: now) as store:
            import_result = store.import_claims(claims_path)
            for fact in ground_truth:
                if belief := store.read(*fact):
                    beliefs_by_fact.setdefault(fact, {})[name] = belief
        if not beliefs_by_fact:
            entity, key = next(iter(ground_truth))
            raise InvalidInput(
                f"No fact in {truth_path} has a claim in {claims_path}: the first is {quote_value(key)} of "
                f"{quote_value(entity)}. Spell entities and keys identically in both files, letter case "
                "included."
            )
    unclaimed_count = len(ground_truth) - len(beliefs_by_fact)
    for warning in import_result.warnings:
        logger.warning("%s", warning)
    if unclaimed_count:
        logger.warning(
            "Skipped %d of the %d facts in %s, because they have no claim.",
            unclaimed_count,
            len(ground_truth),
            truth_path,
        )

    correctness = []
    for fact, beliefs in beliefs_by_fact.items():
        grades, outcomes = {}, {}
        for policy in POLICIES:
            value, is_contested = (
                (beliefs[policy].value, beliefs[policy].contested) if policy in beliefs else (None, False)
            )
            grades[policy] = Grade(_is_same_value(value, ground_truth[fact]), is_contested)
            outcomes[policy] = {
                "belief": value,
                "right": grades[policy].is_correct,
                "contested": is_contested,
            }
        harness.write_record(
            "own_data", entity=fact[0], key=fact[1], truth=ground_truth[fact], outcomes=outcomes
        )
        correctness.append(grades)
    return {
        "claims_file": claims_path.name,
        "truth_file": truth_path.name,
        "claims": import_result.claims,
        "facts": len(correctness),
        "unclaimed": unclaimed_count,
        **summarize_policies(correctness),
    }


def _is_same_value(first: Any, second: Any) -> bool:
    return normalize_value(first) == normalize_value(second)
