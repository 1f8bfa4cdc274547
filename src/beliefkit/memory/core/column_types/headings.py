"""What a column's heading indicates about its type."""

import re
from functools import lru_cache

from beliefkit.api.results import ColumnType
from beliefkit.memory.core.comparators.amounts import COMMON_UNITS

_WORD_PATTERN = re.compile(r"[A-Z]?[^\W\dA-Z_]+[23]?(?!\d)|[A-Z]+(?![^\W\dA-Z_])")
_WORDS_BY_TYPE: dict[ColumnType, str] = {
    "phone": "phone phones telephone tel fax mobile cellphone telefon telefono teléfono téléphone",
    "coordinate": "lat latitude lon lng long longitude",
    "identifier": "id identifier code ref reference zip zipcode postcode postal plz iso isbn issn ean gtin "
    "upc sku mpn serial version port pin account acct iban bic ssn isin cik uuid guid barcode",
    "money": "price prices amount amt cost costs revenue revenues sales turnover salary wage wages income "
    "profit profits balance fee fees budget assets tax payment rent spend usd eur gbp preis betrag umsatz",
    "date": "date dob born birthday birthdate timestamp datum fecha",
    "url": "url website homepage web link domain",
    "country": "country countries nation nationality citizenship land pays país pais",
    "boolean": "is has flag active enabled",
    "measurement": "weight mass height width length depth thickness diameter radius distance area volume "
    "elevation altitude temperature temp pressure humidity speed density duration rainfall population",
}
"""In order of precedence."""
_TYPE_BY_WORD = {word: name for name, words in _WORDS_BY_TYPE.items() for word in words.split()}
_NUMBER_WORDS = ("number", "num", "no", "nr", "nummer")
_LABEL_WORDS = frozenset(
    "section chapter clause paragraph wbs icd release revision lot batch model room seat route".split()  # noqa: SIM905
)
"""As a heading's last word, these name labels such as 1.10 or 200M, unlike in `batch_size`."""
_CODE_WORDS = (*_NUMBER_WORDS, "id", "code", "ref", "reference")
_ITEM_WORDS = frozenset(
    "invoice order po transaction txn payment receipt booking shipment ticket sku serial vin iban".split()  # noqa: SIM905
)
_ROW_DATE_HEADINGS = frozenset(
    {
        f"{prefix}{word}{suffix}"
        for word in ("updated", "modified", "changed", "observed", "verified")
        for prefix in ("", "last", "date", "datelast")
        for suffix in ("", "at", "on", "date", "time")
    }
    - {"changed", "observed", "verified"}
) | {"lastupdate", "lastupdatedate", "updatedate", "updatetime", "asof", "asofdate", "systemmodstamp"}
_AMBIGUOUS_UNITS = {
    "in",
    "min",
    "s",
    "h",
    "l",
    "m",
    "ms",
    "second",
    "sec",
    "hr",
    "ha",
    "cl",
    "gr",
    "mi",
    "ml",
}
"""These are units only in a heading that names a measurement, unlike in `revenue_m` or `age_min`."""


@lru_cache(maxsize=4096)
def get_heading_types(heading: str) -> frozenset[ColumnType]:
    """Return the types that the words of `heading` suggest. The values decide among them."""
    words = split_heading(heading)
    types = {_TYPE_BY_WORD[word] for word in words if word in _TYPE_BY_WORD}
    if words and (words[-1] in _NUMBER_WORDS or (words[-1] in _LABEL_WORDS and not types)):
        types.add("identifier")
    elif "money" in types and words[-1] in _WORDS_BY_TYPE["money"].split():  # For example, account_balance.
        types.discard("identifier")
    if words and words[-1] in COMMON_UNITS and words[-1] not in _AMBIGUOUS_UNITS:
        types.add("measurement")
    return frozenset(types)


def get_heading_unit(heading: str) -> str | None:
    """Return the unit symbol that a measurement's heading ends with, as in `weight_kg` or `Height (m)`."""
    words = split_heading(heading)
    is_rate = len(words) > 1 and (
        words[-2] == "per" or (words[-2] in COMMON_UNITS and words[-1] in ("s", "h"))
    )
    return COMMON_UNITS.get(words[-1]) if words and not is_rate else None


def is_item_code_heading(heading: str) -> bool:
    """Return whether `heading` is that of a document's or an article's code, as `order_no` and `sku` are.

    Unlike two customer numbers, two such codes in one table are not one thing that was entered twice.
    """
    words = [word for word in split_heading(heading) if word not in _CODE_WORDS]
    return len(words) == 1 and words[0] in _ITEM_WORDS


def split_heading(heading: str) -> list[str]:
    """Return the lowercase words of `heading`, which may be in camel case."""
    return [word.lower() for word in _WORD_PATTERN.findall(heading[:200])]


def is_row_date_heading(heading: str) -> bool:
    """Return whether a column with `heading` says when its row was last updated."""
    return "".join(filter(str.isalnum, heading)).casefold() in _ROW_DATE_HEADINGS
