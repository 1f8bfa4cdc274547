"""Build the entity or key profiles that name matching takes as input."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import select

from beliefkit.memory.core.enums import DENIAL, ENTITY, RULING, STANDING
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.values import format_value
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import claims, facts
from beliefkit.memory.matching.profiles import Profile
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.step_queue import load_all_fact_names

_MAX_VALUES_PER_FACT = 8
"""Maximum number of one fact's values that a profile includes."""
_MAX_VALUE_LENGTH = 10_000
"""Only the start of a longer value is compared."""
_SELECT_STANDING_CLAIMS = (
    select(facts.c.entity, facts.c.key, claims.c.source_id, claims.c.kind, claims.c.value)
    .join_from(claims, facts, facts.c.id == claims.c.fact_id)
    .where(InJsonArray(claims.c.fact_id, "facts"), claims.c.role == STANDING, claims.c.kind != DENIAL)
    .order_by(claims.c.fact_id, claims.c.id)
)


class ProfileClaim(NamedTuple):
    """A standing claim on the entity or key `name`. `attribute` is the other part of the fact's name."""

    name: str
    attribute: str
    source: int
    value: str
    is_ruling: bool = False


def load_profiles(namespace: NamespaceSession, kind: int) -> list[Profile]:
    """Return the profiles of all entities or keys. A note is not a key, since its key is a hash."""
    fact_ids = [id for _, key, id in load_all_fact_names(namespace) if kind == ENTITY or not is_note(key)]
    return build_profiles(
        ProfileClaim(row.entity, row.key, row.source_id, row.value, row.kind == RULING)
        if kind == ENTITY
        else ProfileClaim(row.key, row.entity, row.source_id, row.value, row.kind == RULING)
        for batch in split_batches(sorted(fact_ids))
        for row in namespace.tx.fetch_rows(_SELECT_STANDING_CLAIMS, facts=encode_json_array(batch))
    )


def build_profiles(profile_claims: Iterable[ProfileClaim]) -> list[Profile]:
    """Return profiles by descending source count, then oldest first. A merge keeps the earlier name."""
    values: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    claimants: dict[str, frozenset[int]] = defaultdict(frozenset)
    ruling_sources: dict[str, frozenset[int]] = defaultdict(frozenset)
    source_sets: dict[frozenset[int], frozenset[int]] = {}  # Equal sets share one object, to save memory.
    for name, attribute, source, value, is_ruling in profile_claims:
        if source not in (sources := (by_name := ruling_sources if is_ruling else claimants)[name]):
            by_name[name] = source_sets.setdefault(sources := sources | {source}, sources)
        known_values, text = values[name].get(attribute, ()), _format_profile_value(from_json(value))
        if len(known_values) < _MAX_VALUES_PER_FACT and text not in known_values:
            values[name][sys.intern(attribute)] = (*known_values, text)
    # A ruling on each of two names is not evidence that its source treats them as distinct.
    profiles = [Profile(name, claimants[name] or ruling_sources[name], values[name]) for name in values]
    return sorted(profiles, key=lambda profile: -len(profile.sources))


def _format_profile_value(value: Any) -> str:
    text = ", ".join(map(format_value, value)) if isinstance(value, list) else format_value(value)
    return text[:_MAX_VALUE_LENGTH]
