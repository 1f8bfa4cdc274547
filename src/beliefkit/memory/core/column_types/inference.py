"""Infer a column's type from its heading and a sample of its values.

Each detector first applies a cheap check, so that a library is imported only for a likely column.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from beliefkit.api.results import ColumnType, Schema
from beliefkit.common.number_parser import Amount
from beliefkit.memory.core.column_types.formats import find_date_orders
from beliefkit.memory.core.column_types.headings import get_heading_types, get_heading_unit
from beliefkit.memory.core.column_types.sampling import has_share, sample_values
from beliefkit.memory.core.comparators import DateComparator
from beliefkit.memory.core.comparators.amounts import (
    COMMON_UNITS,
    parse_abbreviated_amount,
    parse_angle,
    split_measurement,
)
from beliefkit.memory.core.comparators.categories import (
    BOOLEAN_PAIRS,
    find_country,
    is_iso_country,
    parse_boolean,
)
from beliefkit.memory.core.comparators.identifiers import (
    PhoneComparator,
    format_phone_number,
    parse_email_address,
    split_url,
)
from beliefkit.memory.core.comparators.numbers import parse_value_amount
from beliefkit.memory.core.comparators.text import fold_scalar
from beliefkit.memory.core.schema import get_column_type, to_stored_fields, validate_schema

SchemaFields = dict[str, Any]
_Hints = frozenset[ColumnType]

_SHARE, _SHARE_WITH_HINT = 0.8, 0.5
"""The share of the sample that must be of a type, without and with a heading that suggests it."""
_DATE_SHAPE = re.compile(r"(?=.{0,30}?(?<!\d)\d{4}(?!\d))\w{1,9}\.?(?:[-/., 年月]{1,3}\w{1,9}){2}.{0,40}")
_CODE_SHAPE = re.compile(r"(?=.*\d)(?=.*[A-Z])[A-Z0-9][-A-Z0-9_/]{3,39}|\d{1,9}(?:-\d{1,9}){1,5}")
_COUNTRY_SHAPE = re.compile(r"[^\W\d][^\d@/:]{1,60}")
_MIN_COUNTRY_COUNT, _MIN_TWO_LETTER_COUNT = 8, 30
"""Half of the two-letter codes of American states and of languages are also those of countries."""
_EXPONENT_CODE = re.compile(r"\d+E\d+")
"""A lot number such as 12E4. Programs write an exponent with a sign, or in lower case."""
_MIN_CODE_LENGTH, _MIN_CODE_COUNT = 9, 20
_MAX_NUMBER_LENGTH = 15


def infer_schema(key: str, values: Sequence[Any]) -> Schema:
    """Return the schema of the column `key` with the distinct `values`. That of text has no options."""
    return validate_schema(key, infer_type_fields(key, values))


def complete_schema(schema: Schema, values: Sequence[Any]) -> Schema:
    """Return `schema` with the type of `values` if it has none, and with the options that its type lacks."""
    inferred = infer_type_fields(schema.key, values)
    is_untyped = (
        not (schema.type or schema.exact or schema.list or schema.many) and get_column_type(schema) == "text"
    )
    if not (is_untyped or inferred.get("type") == schema.type):
        return validate_schema(schema.key, to_stored_fields(schema))
    return validate_schema(schema.key, inferred | to_stored_fields(schema))


def infer_type_fields(key: str, values: Sequence[Any]) -> SchemaFields:
    """Return `type` and its options as `Schema` fields, or no fields for text."""
    sample, hints = sample_values(values), get_heading_types(key)
    if not has_share(sample, lambda value: isinstance(value, str | int | float), _SHARE):
        return {}
    sample = [value for value in sample if isinstance(value, str | int | float)]
    return (
        _detect_boolean(sample, hints)
        or _detect_address(sample, hints)
        or _detect_date(sample, hints)
        or _detect_phone(sample, hints)
        or _detect_country(sample, hints)
        or _detect_number(key, sample, hints)
        or _detect_identifier(sample, hints)
        or {}
    )


def _get_share(column_type: ColumnType, hints: _Hints) -> float:
    return _SHARE_WITH_HINT if column_type in hints else _SHARE


def _detect_boolean(sample: list[Any], hints: _Hints) -> SchemaFields | None:
    if any(parse_boolean(value) is None for value in sample):
        return None
    words = set(map(fold_scalar, sample))
    # Alone, these may be counts, or codes such as F for female and NO for Norway.
    is_evident = bool(words - {"0", "1", "f", "t", "n", "y", "no"}) or words in map(set, BOOLEAN_PAIRS[2:4])
    return {"type": "boolean"} if is_evident or "boolean" in hints else None


def _detect_address(sample: list[Any], hints: _Hints) -> SchemaFields | None:
    if has_share(sample, parse_email_address, _SHARE_WITH_HINT):
        return {"type": "email"}
    # Without a scheme, a file name such as report.pdf is also a valid URL.
    has_prefix = has_share(sample, lambda value: str(value)[:4].lower() in ("http", "www."), 0.3)
    if ("url" in hints or has_prefix) and has_share(sample, split_url, _get_share("url", hints)):
        return {"type": "url"}
    return None


def _detect_date(sample: list[Any], hints: _Hints) -> SchemaFields | None:
    texts = [value for value in sample if isinstance(value, str) and _DATE_SHAPE.fullmatch(value)]
    if not texts or "phone" in hints or (2 * len(texts) < len(sample) and "date" not in hints):
        return None
    day_first, month_first = DateComparator("dmy"), DateComparator("mdy")
    if not has_share(
        sample,
        lambda value: day_first.can_parse(value) or month_first.can_parse(value),
        _get_share("date", hints),
    ):
        return None
    orders = find_date_orders(texts)
    return {"type": "date", "dates": orders.pop() if len(orders) == 1 else None}


def _detect_phone(sample: list[Any], hints: _Hints) -> SchemaFields | None:
    international = [value for value in sample if isinstance(value, str) and value.lstrip("(")[:1] == "+"]
    if "phone" not in hints and (4 * len(international) < len(sample) or "." in "".join(international)):
        return None
    if "money" in hints or not has_share(sample, PhoneComparator().can_parse, _get_share("phone", hints)):
        return None
    numbers = [number for value in international if (number := format_phone_number(value, None))]
    if "phone" not in hints and 2 * len(numbers) <= len(international):
        return None
    national = [value for value in sample if value not in international]
    return {
        "type": "phone",
        "region": _infer_phone_region(numbers, national) if numbers and national else None,
    }


def _infer_phone_region(international: list[str], national: list[Any]) -> str | None:
    """Return the most common region of the `international` numbers, if most `national` ones belong to it.

    A number belongs if it is also in `international` or, if nine tenths have that region, is possible there.
    """
    import phonenumbers

    codes = Counter[int | None]()
    for number in international:
        try:
            codes[phonenumbers.parse(number).country_code] += 1
        except phonenumbers.NumberParseException:
            codes[None] += 1
    ((code, count),) = codes.most_common(1)
    region = phonenumbers.region_code_for_country_code(code or 0)
    if region not in phonenumbers.SUPPORTED_REGIONS:
        return None
    numbers = [format_phone_number(value, region) for value in national]
    is_local = bool if count >= 0.9 * len(international) else set(international).__contains__
    return region if has_share(numbers, is_local, 0.5) else None


def _detect_country(sample: list[Any], hints: _Hints) -> SchemaFields | None:
    share = _get_share("country", hints)
    if not has_share(sample, lambda value: _COUNTRY_SHAPE.fullmatch(str(value)), share):
        return None
    if "country" in hints:
        return {"type": "country"} if has_share(sample, find_country, share) else None
    if not (
        has_share(sample, lambda value: is_iso_country(str(value)), 0.5)
        and has_share(sample, find_country, 0.9)
    ):
        return None
    # A few matches may be chance: CA and DE are also states, and Chad and Jordan are given names.
    spellings = {fold_scalar(value): country for value in sample if (country := find_country(value))}
    country_count = len(set(spellings.values()))
    has_names = any(len(spelling) > 3 for spelling in spellings)
    min_count = _MIN_COUNTRY_COUNT if max(map(len, spellings)) > 2 else _MIN_TWO_LETTER_COUNT
    is_evident = country_count >= min_count or (has_names and country_count < len(spellings))
    return {"type": "country"} if is_evident else None


def _detect_number(key: str, sample: list[Any], hints: _Hints) -> SchemaFields | None:
    is_money = "money" in hints

    def parse_number(value: Any) -> Amount | None:
        if not is_money and (parsed := split_measurement(value)) and parsed.unit in COMMON_UNITS.values():
            return parsed
        return (
            parse_value_amount(value)
            or parse_abbreviated_amount(value, is_money=is_money)
            or parse_angle(value)
        )

    if not has_share(sample, parse_number, _SHARE_WITH_HINT + 0.01):
        return None
    amounts = [amount for value in sample if (amount := parse_number(value))]
    units = Counter(amount.unit for amount in amounts if amount.unit)
    measures = Counter({unit: count for unit, count in units.items() if unit in COMMON_UNITS.values()})
    has_angles = has_share(sample, lambda value: "°" in str(value) and parse_angle(value), 0.3)
    is_angular = all(abs(amount.number) <= 360 for amount in amounts) and not units
    if is_angular and ("coordinate" in hints or (has_angles and "measurement" not in hints)):
        return {"type": "coordinate"}
    if units - measures:
        return {"type": "money"}
    if "identifier" in hints or (not (is_money or measures) and _are_numeric_codes(sample, hints)):
        return {"type": "identifier"}
    if is_money:
        return {"type": "money"}
    # A stray suffix among bare numbers may be that of a house number, such as 12L.
    if "measurement" in hints or 4 * measures.total() >= len(amounts):
        units_by_count = [unit for unit, _ in measures.most_common()]
        return {"type": "measurement", "unit": get_heading_unit(key) or next(iter(units_by_count), None)}
    if measures or any(map(parse_angle, sample)) or not _are_magnitudes_plausible(sample):
        return {"type": "identifier"}
    return {"type": "number"}


def _are_numeric_codes(sample: list[Any], hints: _Hints) -> bool:
    texts = list(map(fold_scalar, sample))
    lengths = {len(text) if text.isdecimal() else 0 for text in texts}
    if (
        any(text[0] == "0" and text[1:].isdecimal() for text in texts if text)
        or max(lengths) > _MAX_NUMBER_LENGTH
        or any(_EXPONENT_CODE.fullmatch(str(value)) for value in sample)
    ):
        return True
    is_fixed_width = len(lengths) == 1 and min(lengths) >= _MIN_CODE_LENGTH and len(texts) >= _MIN_CODE_COUNT
    return is_fixed_width and "measurement" not in hints


def _are_magnitudes_plausible(sample: list[Any]) -> bool:
    """Return False if a suffix would put a value far above all others, as for the flat number 12B."""
    abbreviated = [abs(amount.number) for value in sample if (amount := parse_abbreviated_amount(value))]
    if not abbreviated:
        return True
    plain = [abs(amount.number) for value in sample if (amount := parse_value_amount(value))]
    largest = max(plain, default=0)
    return largest >= 1000 and min(abbreviated) <= 100 * largest and max(abbreviated) <= 100_000 * largest


def _detect_identifier(sample: list[Any], hints: _Hints) -> SchemaFields | None:
    if "identifier" in hints and has_share(
        sample, lambda value: re.search(r"\d", str(value)), _SHARE_WITH_HINT
    ):
        return {"type": "identifier"}
    return (
        {"type": "identifier"}
        if has_share(sample, lambda value: _CODE_SHAPE.fullmatch(str(value)), 0.9)
        else None
    )
