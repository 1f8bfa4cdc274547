"""Suggest a schema from a key's disputes. The functions are pure and linear in the value count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from beliefkit.api.results import Schema, Suggestion
from beliefkit.common.number_parser import parse_amount
from beliefkit.memory.core.column_types.inference import infer_type_fields
from beliefkit.memory.core.comparators import Comparator, ListComparator, QuantityComparator
from beliefkit.memory.core.comparators.numbers import parse_amounts
from beliefkit.memory.core.schema import get_column_type, get_comparator, to_stored_fields, validate_schema
from beliefkit.memory.core.values import parse_stored_value

FactValues = Sequence[Sequence[str]]
"""For each fact, the JSON-encoded value of each standing claim."""
SchemaFields = dict[str, Any]

_SAMPLE_SIZE = 300
LIST_SEPARATORS = ",;|#\n"


class Disputes(Protocol):
    """The facts of one key that may be disputed, in entity name order."""

    def __len__(self) -> int: ...

    def filter_disputed(self, comparator: Comparator) -> "Disputes":
        """Return the facts whose values still differ under `comparator`."""

    def sample_facts(self, step: int) -> FactValues:
        """Return every `step`th fact."""


@dataclass(frozen=True)
class _StoredDisputes:
    facts: FactValues

    def __len__(self) -> int:
        return len(self.facts)

    def filter_disputed(self, comparator: Comparator) -> Disputes:
        return _StoredDisputes(
            [
                fact
                for fact in self.facts
                if _is_disputed([parse_stored_value(stored, comparator).token for stored in fact], comparator)
            ]
        )

    def sample_facts(self, step: int) -> FactValues:
        return self.facts[::step]


def suggest_schema(current: Schema, facts: FactValues) -> Suggestion | None:
    """Return the result of `suggest_from_disputes` for stored values."""
    return suggest_from_disputes(current, _StoredDisputes(facts))


def suggest_from_disputes(current: Schema, facts: Disputes) -> Suggestion | None:
    """Return `current` extended with the options that remove disputes, or None if no option does.

    Only a measurement gets an option that equates different values. `same` is never proposed, because it
    requires domain knowledge.
    """
    if current.many or current.exact:
        return None
    best_schema, remaining = current, facts.filter_disputed(get_comparator(current))
    dispute_count = len(remaining)
    sample = [
        parse_stored_value(stored).value
        for fact in _sample_facts(remaining)
        for stored in islice(dict.fromkeys(fact), 5)
    ]

    def apply_best_option(options: Iterator[SchemaFields]) -> None:
        """Apply the option that removes the most disputes. Ties go to the first."""
        nonlocal best_schema, remaining
        base_fields, disputed_before = to_stored_fields(best_schema), remaining
        for option in options:
            schema = validate_schema(current.key, base_fields | option)
            if len(unresolved := disputed_before.filter_disputed(get_comparator(schema))) < len(remaining):
                best_schema, remaining = schema, unresolved

    apply_best_option(_propose_list_options(best_schema, remaining, sample))
    if isinstance(comparator := get_comparator(best_schema), ListComparator):
        sample = [member for value in sample for member in comparator.split_members(value)]
    type_options = list(_propose_type_options(best_schema, sample))
    apply_best_option(iter(type_options))
    if type_options and not best_schema.type:
        # A type can end a split vote although a third value keeps the dispute open.
        typed_schema = validate_schema(current.key, to_stored_fields(best_schema) | type_options[0])
        sampled_facts = _sample_facts(remaining)
        if _count_tokens(sampled_facts, typed_schema) < _count_tokens(sampled_facts, best_schema):
            best_schema, remaining = typed_schema, remaining.filter_disputed(get_comparator(typed_schema))
    apply_best_option(_propose_ignore_options(best_schema))
    if best_schema is current:
        return None
    return Suggestion(
        key=best_schema.key,
        **to_stored_fields(best_schema),
        disputes=dispute_count,
        removed=dispute_count - len(remaining),
    )


def _sample_facts(facts: Disputes) -> FactValues:
    return facts.sample_facts(len(facts) // _SAMPLE_SIZE + 1)


def _count_tokens(facts: FactValues, schema: Schema) -> int:
    comparator = get_comparator(schema)
    return sum(len({parse_stored_value(stored, comparator).token for stored in fact}) for fact in facts)


def _is_disputed(tokens: list[str], comparator: Comparator) -> bool:
    distinct = list(dict.fromkeys(tokens))
    if (
        isinstance(comparator, QuantityComparator)
        and len(distinct) > 2
        and len(amount_by_token := parse_amounts(distinct)) == len(distinct)
    ):
        # The belief will be the median, so the tolerance is measured from it.
        median_token = sorted(tokens, key=lambda token: amount_by_token[token].number)[len(tokens) // 2]
        distinct.sort(key=median_token.__ne__)
    return len(distinct) > 1 and len(distinct) - len(comparator.group_tokens(distinct)) > 1


def _propose_list_options(schema: Schema, facts: Disputes, sample: Sequence[Any]) -> Iterator[SchemaFields]:
    if schema.list or schema.quantity:
        return
    texts = [value for value in sample if isinstance(value, str) and not parse_amount(value)]
    separators: list[str | None] = [char for char in LIST_SEPARATORS if any(char in text for text in texts)]
    if any(isinstance(value, list) for value in sample) or any(text.startswith("[") for text in texts):
        separators.insert(0, None)
    for separator in separators:
        if _has_list_values(_sample_facts(facts), ListComparator(get_comparator(schema), separator)):
            yield {"list": True, "split": separator}


def _has_list_values(facts: FactValues, comparator: ListComparator) -> bool:
    """Return whether competing values are mostly subsets of the longest one.

    Lists usually differ by order or by omissions, whereas in an address one part is replaced.
    """
    subset_flags = []
    for fact in facts:
        lists = [
            set(
                map(
                    comparator.member_comparator.to_token,
                    comparator.split_members(parse_stored_value(stored).value),
                )
            )
            for stored in set(fact)
        ]
        if len(longest := max(lists, key=len)) > 1:
            subset_flags.append(all(members <= longest for members in lists))
    return bool(subset_flags) and 2 * sum(subset_flags) >= len(subset_flags)


def _propose_type_options(schema: Schema, sample: Sequence[Any]) -> Iterator[SchemaFields]:
    if schema.type or get_column_type(schema) != "text":
        return
    fields = infer_type_fields(schema.key, sample)
    if fields.get("type") == "date" and not fields["dates"]:
        yield from ({"type": "date", "dates": order} for order in (None, "dmy", "mdy"))
    elif fields.get("type") == "measurement" and schema.list:
        yield {"type": "number"}
    elif fields:
        yield fields


def _propose_ignore_options(schema: Schema) -> Iterator[SchemaFields]:
    if get_column_type(schema) in ("text", "identifier"):
        for features in (["accents"], ["punctuation"], ["accents", "punctuation"]):
            yield {"ignore": sorted({*schema.ignore, *features})}
