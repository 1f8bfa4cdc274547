"""Propose names that probably refer to the same entity or key, and merge the likely pairs."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import islice

import numpy as np

from beliefkit.api.results import Match
from beliefkit.memory.core.column_types.headings import is_item_code_heading
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.jobs.runner import JobFactory
from beliefkit.memory.matching.entities import match_entities
from beliefkit.memory.matching.groups import select_merge_targets
from beliefkit.memory.matching.keys import match_keys
from beliefkit.memory.matching.profiles import Profile, round_probabilities
from beliefkit.memory.repository.imports import load_import_records
from beliefkit.memory.repository.names import has_name
from beliefkit.memory.repository.namespace import NamespaceSession, SessionFactory
from beliefkit.memory.repository.profiles import load_profiles
from beliefkit.memory.repository.rejected_matches import load_rejected_pairs
from beliefkit.memory.writes.merge import merge_names

_MAX_SAMPLE_VALUES, _MAX_SAMPLE_LENGTH = 10, 120


def match_names(
    open_namespace: SessionFactory, open_job: JobFactory, *, keys: bool, apply: bool
) -> list[Match]:
    """Compare names between two transactions, so that writers wait only for the merges."""
    kind = KEY if keys else ENTITY
    with open_namespace("read") as namespace:
        profiles = load_profiles(namespace, kind)
        index_by_name = {profile.name: index for index, profile in enumerate(profiles)}
        rejected = _to_index_pairs(load_rejected_pairs(namespace, kind), index_by_name)
        item_indexes = [] if keys else _list_item_indexes(namespace, profiles)
    pairs = match_keys(profiles, rejected) if keys else match_entities(profiles, rejected, item_indexes)
    targets: dict[int, int] = {}
    if apply and pairs:
        with open_job() as job:
            namespace = job.namespace
            groups = select_merge_targets(
                profiles, pairs, _to_index_pairs(load_rejected_pairs(namespace, kind), index_by_name)
            )
            mergeable = {name for name in groups if _is_mergeable(namespace, kind, profiles[name].name)}
            targets = {name: target for name, target in groups.items() if {name, target} <= mergeable}
            merges = [
                (profiles[targets[name]].name, profiles[name].name)
                for name in sorted(targets)
                if targets[name] != name
            ]
            merge_names(job, {kind: merges})
    probabilities = round_probabilities(np.array([pair.probability for pair in pairs]))
    matches = [
        Match(
            a=(a := profiles[pair.a]).name,
            b=(b := profiles[pair.b]).name,
            probability=probability,
            reason=pair.reason,
            merged=targets.get(pair.a, pair.a) == targets.get(pair.b, pair.b),
            a_values=_sample_values(a, b),
            b_values=_sample_values(b, a),
        )
        for pair, probability in zip(pairs, probabilities.tolist(), strict=True)
    ]
    return sorted(matches, key=lambda match: (-match.probability, match.a, match.b))


def _list_item_indexes(namespace: NamespaceSession, profiles: Sequence[Profile]) -> list[int]:
    """Return the profiles whose keys best fit an import with an entity heading such as `order_no`."""
    tables = {
        (
            frozenset(namespace.resolve_name(KEY, key) for key in record.keys),
            is_item_code_heading(record.entity_heading or ""),
        )
        for record in load_import_records(namespace)
        if record.undone_at is None
    }

    @cache
    def is_item(keys: frozenset[str]) -> bool:
        shared_count, has_item_heading = max(
            ((len(keys & table_keys), flag) for table_keys, flag in tables), default=(0, False)
        )
        return has_item_heading and shared_count > 0

    return [index for index, profile in enumerate(profiles) if is_item(frozenset(profile.values))]


def _to_index_pairs(pairs: Iterable[tuple[str, str]], indices: Mapping[str, int]) -> set[tuple[int, int]]:
    index_pairs = ((indices[a], indices[b]) for a, b in pairs if a in indices and b in indices)
    return {(min(pair), max(pair)) for pair in index_pairs}


def _is_mergeable(namespace: NamespaceSession, kind: int, name: str) -> bool:
    """Return False if another writer has erased or merged `name` since it was read."""
    return has_name(namespace, kind, name) and namespace.resolve_name(kind, name) == name


def _sample_values(profile: Profile, other: Profile) -> dict[str, str]:
    """Return a sample of the values of `profile`, starting with the attributes shared with `other`."""
    shared = sorted(profile.values.keys() & other.values.keys())[:_MAX_SAMPLE_VALUES]
    attributes = list(dict.fromkeys([*shared, *islice(profile.values, _MAX_SAMPLE_VALUES)]))[
        :_MAX_SAMPLE_VALUES
    ]
    return {attribute: _format_sample(profile.values[attribute]) for attribute in attributes}


def _format_sample(values: Sequence[str]) -> str:
    text = " | ".join(values)
    return text if len(text) <= _MAX_SAMPLE_LENGTH else text[: _MAX_SAMPLE_LENGTH - 1] + "…"
