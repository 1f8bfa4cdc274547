"""Comparators for types with a closed set of values: booleans and countries."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from beliefkit.memory.core.comparators.text import Comparator, fold_scalar

BOOLEAN_PAIRS = (
    *(("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("1", "0")),
    *(("ja", "nein"), ("wahr", "falsch"), ("oui", "non"), ("vrai", "faux"), ("sí", "no")),
)
_BOOLEAN_BY_WORD = {word: word == pair[0] for pair in BOOLEAN_PAIRS for word in pair}
_MAX_COUNTRY_LENGTH = 80
_NAME_LOCALES = ("en", "de", "es", "fr", "it", "nl", "pt")
_FORMER_AND_INFORMAL_NAMES = {
    "UK": "GB",
    "Great Britain": "GB",
    "UAE": "AE",
    "Holland": "NL",
    "Turkey": "TR",
    "Burma": "MM",
    "Ivory Coast": "CI",
    "Swaziland": "SZ",
    "Macedonia": "MK",
    "East Timor": "TL",
    "Macau": "MO",
    "Republic of Korea": "KR",
    "Democratic Republic of the Congo": "CD",
    "DR Congo": "CD",
    "Republic of Ireland": "IE",
    "Palestine": "PS",
}
"""English names that neither ISO 3166 nor Babel's CLDR data has."""
_NAME_COMPARATOR = Comparator(ignore=("accents", "punctuation"))


def parse_boolean(value: Any) -> bool | None:
    return _BOOLEAN_BY_WORD.get(fold_scalar(value)) if isinstance(value, str | int | float) else None


class BooleanComparator(Comparator):
    type_name = "boolean"

    def can_parse(self, value: Any) -> bool:
        return parse_boolean(value) is not None

    def format_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """Keep a column with one pair of words, such as yes and no. Convert any other to booleans."""
        words = {value for value in values if self.can_parse(value)}
        is_uniform = len({type(value) for value in values if self.can_parse(value)}) <= 1
        is_one_pair = any({fold_scalar(word) for word in words} <= set(pair) for pair in BOOLEAN_PAIRS)
        if is_uniform and is_one_pair and len(words) == len(set(map(parse_boolean, words))):
            return values
        return [value if (boolean := parse_boolean(value)) is None else boolean for value in values]

    def _normalize_scalar(self, value: Any) -> str:
        boolean = parse_boolean(value)
        return super()._normalize_scalar(value if boolean is None else boolean)


class Country(NamedTuple):
    name: str
    alpha_2: str
    alpha_3: str


class CountryComparator(Comparator):
    """Treats a country's ISO 3166 codes and its names as equal."""

    type_name = "country"

    def can_parse(self, value: Any) -> bool:
        return find_country(value) is not None

    def format_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """Use codes if the first and most of `values` are codes of one length, and otherwise names."""
        countries, names, form_counts = list(map(find_country, values)), dict[Country, str](), Counter[str]()
        for value, country in zip(values, countries, strict=True):
            if country:
                form_counts[form := _get_country_form(value)] += 1
                if form == "name":
                    names.setdefault(country, value)
        form = next(iter(form_counts), "name")
        form = form if 2 * form_counts[form] > form_counts.total() else "name"
        return [
            value
            if not country
            else names.get(country, country.name)
            if form == "name"
            else getattr(country, form)
            for value, country in zip(values, countries, strict=True)
        ]

    def score_detail(self, value: Any) -> tuple[int, ...]:
        return (self.can_parse(value) and _get_country_form(value) == "name", *super().score_detail(value))

    def _normalize_scalar(self, value: Any) -> str:
        # Upper case distinguishes the code from all unparsed text, which is case-folded.
        return country.alpha_2 if (country := find_country(value)) else super()._normalize_scalar(value)


def find_country(value: Any) -> Country | None:
    return _find_country(value) if isinstance(value, str) and len(value) <= _MAX_COUNTRY_LENGTH else None


def is_iso_country(text: str) -> bool:
    """Return whether ISO 3166 has the code or name `text`. Unlike `find_country`, it loads no locale."""
    return _to_name_key(text) in _load_iso_countries()


@lru_cache(maxsize=4096)
def _find_country(text: str) -> Country | None:
    key = _to_name_key(text)
    return _load_iso_countries().get(key) or _load_countries().get(key)


def _get_country_form(text: str) -> str:
    return {2: "alpha_2", 3: "alpha_3"}.get(len(text.replace(".", "").strip()), "name")


def _to_name_key(text: str) -> str:
    words = fold_scalar(text).replace("&", " and ").removeprefix("the ").replace("saint ", "st ")
    return _NAME_COMPARATOR.to_token(words)


@cache
def _load_iso_countries() -> dict[str, Country]:
    import pycountry

    countries = {}
    for record in pycountry.countries:
        fields = dict(record)
        country = Country(fields.get("common_name", record.name), record.alpha_2, record.alpha_3)
        for field in fields.keys() & {"alpha_2", "alpha_3", "name", "common_name", "official_name"}:
            countries[_to_name_key(fields[field])] = country
    return countries


@cache
def _load_countries() -> dict[str, Country]:
    from babel import Locale

    iso_countries = _load_iso_countries()
    countries, country_by_code = dict(iso_countries), {item.alpha_2: item for item in iso_countries.values()}
    names = [(code, name) for name, code in _FORMER_AND_INFORMAL_NAMES.items()]
    for code, name in (*names, *(pair for tag in _NAME_LOCALES for pair in Locale(tag).territories.items())):
        if code in country_by_code:
            countries.setdefault(_to_name_key(name), country_by_code[code])
    return countries
