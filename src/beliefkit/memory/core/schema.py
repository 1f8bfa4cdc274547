"""Parsing and validation of key schemas."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json

from beliefkit.api.results import ColumnType, Schema
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.comparators import (
    TEXT_COMPARATOR,
    Comparator,
    DateComparator,
    ExactComparator,
    ListComparator,
    NumberComparator,
    QuantityComparator,
    Tolerance,
)
from beliefkit.memory.core.comparators.amounts import (
    CoordinateComparator,
    MeasurementComparator,
    MoneyComparator,
    PlainNumberComparator,
    check_unit,
)
from beliefkit.memory.core.comparators.categories import BooleanComparator, CountryComparator
from beliefkit.memory.core.comparators.identifiers import (
    EmailComparator,
    IdentifierComparator,
    PhoneComparator,
    UrlComparator,
    check_phone_region,
)
from beliefkit.memory.core.probability import DEFAULT_DISPERSION, Dispersion
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY
from beliefkit.memory.core.timing import DEFAULT_HALF_LIFE, to_days
from beliefkit.memory.core.validation import check_name, check_optional_name, check_text
from beliefkit.memory.core.values import encode_json

DEFAULT_TOLERANCE = "1%"
_IGNORE_OPTIONS = ("accents", "punctuation")
_NUMBER_COMPARATORS: dict[str, type[NumberComparator]] = {
    "number": PlainNumberComparator,
    "money": MoneyComparator,
    "coordinate": CoordinateComparator,
}
_TEXT_COMPARATORS: dict[str, type[Comparator]] = {
    "identifier": IdentifierComparator,
    "boolean": BooleanComparator,
    "country": CountryComparator,
    "email": EmailComparator,
    "url": UrlComparator,
}
TYPE_FLAGS = {"measurement": "quantity", "date": "dates", "text": "exact"} | dict.fromkeys(
    _NUMBER_COMPARATORS, "number"
)
"""The only one of `exact`, `number`, `quantity` and `dates` that each type can be combined with."""
_TYPE_DESCRIPTIONS = {
    "identifier": "identifiers",
    "money": "monetary amounts",
    "coordinate": "coordinates",
    "boolean": "booleans",
    "country": "countries",
    "phone": "phone numbers",
    "email": "e-mail addresses",
    "url": "URLs",
    "number": "numbers",
    "date": "dates",
}


class KeySchema(NamedTuple):
    """A key's parsed schema, with the statistics learned for the key."""

    many: bool = False
    half_life: int | None = None
    comparator: Comparator = TEXT_COMPARATOR
    log_priors: dict[str, float] | None = None
    """If confusion tables were learned, each value's log prior by `hash_value_token`, in table order."""
    spread: Dispersion = DEFAULT_DISPERSION
    added: bool = False
    """True, together with `many`, for a single fact on which a source has made an addition."""
    learned_half_life: int | None = None

    def get_believed_tokens(self, value: Any) -> set[str]:
        """Return the token of a belief's `value`, or the tokens of its members if `many` is set."""
        members = value if self.many and isinstance(value, list) else []
        # If no addition is believed, the belief remains a single value, which may itself be a list.
        whole = [value] if self.added or not self.many else []
        return set(map(self.comparator.to_token, [*members, *whole]))


DEFAULT_SCHEMA = KeySchema()


def parse_key_schema(
    schema_json: str | None,
    confusion_json: str | None,
    dispersion_json: str | None = None,
    learned_half_life: int | None = None,
) -> KeySchema:
    return _parse_declared_schema(schema_json or "{}")._replace(
        log_priors=from_json(confusion_json) if confusion_json else None,
        spread=Dispersion(*from_json(dispersion_json)) if dispersion_json else DEFAULT_DISPERSION,
        learned_half_life=learned_half_life,
    )


def get_comparator(schema: Schema) -> Comparator:
    return _parse_declared_schema(encode_json(to_stored_fields(schema))).comparator


@lru_cache(maxsize=256)
def _parse_declared_schema(schema_json: str) -> KeySchema:
    """Parse a schema. It is cached so that equal schemas share a comparator and its value cache."""
    fields: dict[str, Any] = from_json(schema_json)
    comparator = _create_comparator(fields)
    if fields.get("list"):
        comparator = ListComparator(comparator, fields.get("split"))
    days = fields.get("half_life_days")
    return KeySchema(
        fields.get("many", False), round(days * MICROSECONDS_PER_DAY) if days else None, comparator
    )


def _create_comparator(fields: Mapping[str, Any]) -> Comparator:
    text_options = {name: fields[name] for name in ("ignore", "same") if name in fields}
    column_type = fields.get("type", "")
    if column_type == "measurement":
        return MeasurementComparator(
            Tolerance.from_option(fields["within"]), fields.get("unit"), **text_options
        )
    if fields.get("quantity"):
        return QuantityComparator(Tolerance.from_option(fields["within"]), **text_options)
    if fields.get("number"):
        return _NUMBER_COMPARATORS.get(column_type, NumberComparator)(fields.get("digits"), **text_options)
    if column_type == "date" or fields.get("dates"):
        return DateComparator(fields.get("dates"), **text_options)
    if column_type == "phone":
        return PhoneComparator(fields.get("region"), **text_options)
    if column_type in _TEXT_COMPARATORS:
        return _TEXT_COMPARATORS[column_type](**text_options)
    if fields.get("exact"):
        return ExactComparator(**text_options)
    return Comparator(**text_options) if text_options else TEXT_COMPARATOR


def get_column_type(schema: Schema) -> ColumnType:
    """Return the type of `schema`, which may be set through `number`, `quantity` or `dates`."""
    return schema.type or (
        "measurement"
        if schema.quantity
        else "number"
        if schema.number
        else "date"
        if schema.dates
        else "text"
    )


def hash_value_token(value_token: str) -> str:
    """Hash a token for use in learned statistics, which must not retain values after `forget`."""
    return blake2b(value_token.encode(), digest_size=8).hexdigest()


def validate_schema(key: str, fields: object) -> Schema:
    try:
        schema = Schema.model_validate({**fields, "key": key} if isinstance(fields, Mapping) else fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidInput(
            f"The schema's {' '.join(map(str, problem['loc']))} is invalid: {problem['msg']}."
        ) from error
    if (flag := TYPE_FLAGS.get(schema.type or "")) in ("number", "quantity"):
        schema = schema.model_copy(update={flag: True})
    if conflict := next(_find_option_conflicts(schema), None):
        raise InvalidInput(conflict)
    check_text("separator", schema.split or "")
    for spelling in (*schema.same, *schema.same.values(), *(schema.placeholders or ())):
        check_name("spelling", spelling)
    within = str(Tolerance.from_option(schema.within or DEFAULT_TOLERANCE)) if schema.quantity else None
    unit, region = (
        schema.unit and check_unit(schema.unit),
        schema.region and check_phone_region(schema.region),
    )
    return schema.model_copy(
        update={
            "within": within,
            "unit": unit,
            "region": region,
            "inverse": check_optional_name("inverse key", schema.inverse),
            "warning": None,
        }
    )


def _find_option_conflicts(schema: Schema) -> Iterator[str]:
    for flag in ("exact", "number", "quantity", "dates"):
        if schema.type and getattr(schema, flag) and TYPE_FLAGS.get(schema.type) != flag:
            yield Message(Parameter("type", schema.type), " cannot be combined with ", Parameter(flag), ".")
    for option, column_type in (("unit", "measurement"), ("region", "phone")):
        if getattr(schema, option) and schema.type != column_type:
            yield Message(Parameter(option), " needs ", Parameter("type", column_type), ".")
    if schema.exact + schema.number + schema.quantity + bool(schema.dates) > 1:
        yield (
            Message(
                "Only one of ",
                Parameter("exact", True),
                ", ",
                Parameter("number", True),
                ", ",
                Parameter("quantity", True),
                " and ",
                Parameter("dates"),
                " can be set. Turn one off with ",
                Parameter("exact", False),
                ", ",
                Parameter("number", False),
                ", ",
                Parameter("quantity", False),
                " or ",
                Parameter("dates", "none"),
                ".",
            )
        )
    if schema.many + schema.list + schema.quantity > 1:
        yield (
            Message(
                "Only one of ",
                Parameter("many", True),
                ", ",
                Parameter("list", True),
                " and ",
                Parameter("quantity", True),
                " can be set. Turn one off with ",
                Parameter("many", False),
                ", ",
                Parameter("list", False),
                " or ",
                Parameter("quantity", False),
                ".",
            )
        )
    if schema.digits and not schema.number:
        yield Message(Parameter("digits"), " rounds numbers, so it needs ", Parameter("number", True), ".")
    if schema.within and not schema.quantity:
        yield Message(
            Parameter("within"), " is a quantity's tolerance, so it needs ", Parameter("quantity", True), "."
        )
    if schema.split and not schema.list:
        yield Message(
            Parameter("split"), " separates the members of a list, so it needs ", Parameter("list", True), "."
        )
    if schema.ignore and schema.exact:
        yield Message(
            Parameter("exact", True),
            " cannot be combined with ",
            Parameter("ignore"),
            ". Turn it off with ",
            Parameter("exact", False),
            ", or set ",
            Parameter("ignore", "none"),
            ".",
        )
    if unknown_options := [option for option in schema.ignore if option not in _IGNORE_OPTIONS]:
        yield Message(
            Parameter("ignore"),
            f" accepts accents, punctuation or none, and not {quote_value(unknown_options[0])}.",
        )
    if len(schema.same) > limits.SAME_PAIRS:
        yield Message(
            Parameter("same"),
            f" is over its limit of {limits.SAME_PAIRS:,} pairs. Correct the spellings in the files.",
        )


def to_stored_fields(schema: Schema) -> dict[str, Any]:
    """Return the non-default fields of `schema` that are stored."""
    return schema.model_dump(
        include=Schema.model_fields.keys() - {"key", "warning", "learned_half_life_days"},
        exclude_defaults=True,
    )


def describe_schema(schema: Schema) -> str:
    if schema.half_life_days:
        aging_clause = f"have a half-life of {schema.half_life_days:g} days"
    elif schema.learned_half_life_days:
        aging_clause = f"have a learned half-life of {schema.learned_half_life_days:g} days"
    else:
        aging_clause = f"have the default half-life of {to_days(DEFAULT_HALF_LIFE):g} days"
    synonyms = "".join(
        f" {quote_value(variant)} is {quote_value(canonical)}." for variant, canonical in schema.same.items()
    )
    if schema.placeholders is not None:
        synonyms += f" Placeholders: {quote_names(schema.placeholders) if schema.placeholders else 'none'}."
    return (
        f"{schema.key}: values {_describe_cardinality(schema)}, and compare "
        f"{_describe_comparison(schema)}.{synonyms} Claims {aging_clause}.{_describe_constraints(schema)}"
    )


def _describe_constraints(schema: Schema) -> str:
    return (
        " No two entities may share a value." * schema.unique
        + f" Its inverse is {quote_value(schema.inverse)}." * bool(schema.inverse)
        + " Values may not form a cycle." * schema.acyclic
    )


def describe_suggested_schema(schema: Schema) -> str:
    """Describe a suggested schema, which specifies only how values compare."""
    list_clause = f"{_describe_cardinality(schema)}, and " if schema.list else ""
    return f"{schema.key}: values {list_clause}compare {_describe_comparison(schema)}."


def _describe_cardinality(schema: Schema) -> str:
    if schema.list:
        return f"are whole lists{f', split at {quote_value(schema.split)}' if schema.split else ''}"
    return "do not compete" if schema.many else "compete"


def _describe_comparison(schema: Schema) -> str:
    if schema.exact:
        return "as typed"
    if schema.quantity:
        noun = "measurements" if schema.type else "quantities"
        return f"as {noun}{f' in {schema.unit}' if schema.unit else ''}, which agree within {schema.within}"
    if noun := _TYPE_DESCRIPTIONS.get(get_column_type(schema), ""):
        return (
            f"as {noun}"
            + f", to {schema.digits} significant digits" * bool(schema.digits)
            + f", in the order {schema.dates}" * bool(schema.dates)
            + f", in the region {schema.region}" * bool(schema.region)
        )
    return f"ignoring {', '.join([*schema.ignore, 'case'])} and spacing"
