"""Read user-supplied facts from a table."""

import ast
import hashlib
import json
import logging
import re
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path

from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.limits import FACT_TEXT_LENGTH, SOBA_FACTS
from beliefkit.common.messages import Message, get_message
from beliefkit.common.unicode import normalize_unicode
from beliefkit.soba.facts.fact import Fact, is_subphrase, tokenize_answer
from beliefkit.tables import open_table

_REQUIRED_COLUMNS = ("question", "old", "new")
logger = logging.getLogger(__name__)


def read_facts(path: str | Path, sheet: str | None = None) -> tuple[Fact, ...]:
    """Read the columns question, old and new, and optionally any other `Fact` field except `id`.

    Aliases are a list, or text separated by `;` or `|`. An invalid row raises `InvalidInput` with its row
    number.
    """
    facts: list[Fact] = []
    first_rows: dict[str, int] = {}
    with open_table(path, expect=_REQUIRED_COLUMNS, sheet=sheet) as table:
        if unknown_columns := table.get_other_headings({field.name for field in fields(Fact)}):
            logger.warning(
                "These columns of %s are not fields of a fact, and were ignored: %s.",
                path,
                quote_names(unknown_columns),
            )
        for row_number, cells in table:
            location = f"{path}, row {row_number}"
            if len(facts) == SOBA_FACTS:
                raise InvalidInput(f"{location}: a suite holds at most {SOBA_FACTS:,} facts. Split the file.")
            try:
                fact = _parse_fact(dict(zip(table.columns, cells, strict=False)))
            except InvalidInput as error:
                raise InvalidInput(Message(f"{location}: ", get_message(error))) from error
            first_row = first_rows.setdefault(fact.question.casefold().rstrip("? "), row_number)
            if first_row != row_number:
                raise InvalidInput(
                    f"{location}: the question {quote_value(fact.question)} is already in row {first_row}. "
                    "Keep one of the two rows."
                )
            facts.append(_drop_ambiguous_aliases(fact, location))
    if not facts:
        raise InvalidInput(f"{path} has no facts. Add a row with a question, an old and a new value.")
    return tuple(facts)


def _parse_fact(row: Mapping[str, object]) -> Fact:
    question, old, new = (_parse_text_cell(name, row.get(name)) for name in _REQUIRED_COLUMNS)
    # Derive the id from the content, so that runs on different files are paired only on identical facts.
    digest = hashlib.sha256(json.dumps([question, old, new]).encode()).hexdigest()[:8]
    return Fact(
        id="-".join([*re.findall(r"\w{4,20}|\d+", question.lower())[-4:], digest]),
        domain=_parse_text_cell("domain", row.get("domain")) or "custom",
        question=question,
        old=old,
        new=new,
        old_aliases=_parse_aliases("old_aliases", row.get("old_aliases")),
        new_aliases=_parse_aliases("new_aliases", row.get("new_aliases")),
        **{name: _parse_text_cell(name, row.get(name)) for name in ("old_from", "new_from", "check")},
    )


def _parse_text_cell(column: str, cell: object) -> str:
    """Return the cell as a single line, so that it cannot inject additional lines into a prompt."""
    if cell is None:
        return ""
    if not isinstance(cell, str | int | float):
        raise InvalidInput(f"'{column}' contains {quote_value(cell)}. Specify text or a number.")
    text = cell if isinstance(cell, str) else json.dumps(cell)
    if len(text) > FACT_TEXT_LENGTH:
        raise InvalidInput(f"'{column}' is longer than {FACT_TEXT_LENGTH:,} characters. Shorten it.")
    return " ".join(normalize_unicode("NFC", text).split())


def _parse_aliases(column: str, cell: object) -> tuple[str, ...]:
    items = cell if isinstance(cell, list) else _split_aliases(column, _parse_text_cell(column, cell))
    aliases = (_parse_text_cell(column, item) for item in items)
    return tuple(dict.fromkeys(alias for alias in aliases if tokenize_answer(alias)))


def _split_aliases(column: str, text: str) -> list[object]:
    if not text.startswith("["):
        return list(re.split("[;|]", text))
    try:
        # A list in a CSV cell may use JSON or Python quoting.
        return list(ast.literal_eval(text))
    except (SyntaxError, TypeError, ValueError) as error:
        raise InvalidInput(
            f"'{column}' contains {quote_value(text)}, which is not a list. Separate aliases with ';'."
        ) from error


def _drop_ambiguous_aliases(fact: Fact, location: str) -> Fact:
    """Drop aliases that also match the other value, such as a surname shared by father and son."""

    def filter_unambiguous(aliases: tuple[str, ...], other_spellings: tuple[str, ...]) -> tuple[str, ...]:
        ambiguous = [
            alias
            for alias in aliases
            if any(
                is_subphrase(alias, spelling) or is_subphrase(spelling, alias) for spelling in other_spellings
            )
        ]
        for alias in ambiguous:
            logger.warning(
                "%s: the alias %s could mean either value, so it is not used.", location, quote_value(alias)
            )
        return tuple(alias for alias in aliases if alias not in ambiguous)

    return replace(
        fact,
        old_aliases=filter_unambiguous(fact.old_aliases, (fact.new, *fact.new_aliases)),
        new_aliases=filter_unambiguous(fact.new_aliases, (fact.old, *fact.old_aliases)),
    )
