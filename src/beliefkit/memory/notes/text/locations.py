"""The names of geographic locations, each as the set of its lemmas."""

from collections.abc import Iterable
from functools import cache

from beliefkit.memory.notes.text import lexicon

Names = frozenset[frozenset[str]]


@cache
def load_countries() -> Names:
    from babel import Locale

    return _split_names(
        [*Locale("en").territories.values(), "England", "Scotland", "Wales", "UK", "US", "USA"]
    )


@cache
def load_locations() -> Names:
    """Return the countries, their ISO 3166-2 subdivisions and the cities that name a time zone."""
    import pycountry
    from babel.core import get_global

    cities = (zone.rpartition("/")[2].replace("_", " ") for zone in get_global("zone_territories"))
    return load_countries() | _split_names([*cities, *(region.name for region in pycountry.subdivisions)])


def _split_names(names: Iterable[str]) -> Names:
    return frozenset(frozenset(map(lexicon.get_lemma, name.casefold().split())) for name in names)
