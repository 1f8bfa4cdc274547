"""Resolve the entity that a speaker refers to as "I"."""

from beliefkit.memory.core.codes import ENTITY
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.ledger.names import all_alike
from beliefkit.memory.ledger.namespace import Namespace
from beliefkit.memory.ledger.owners import list_owned_entities

_PERSON_PREFIXES = ("", "user/", "person/")


def find_speaker_entity(namespace: Namespace, source: str) -> str:
    """Return the entity that `source` itself is.

    A user becomes that entity's owner and may erase its facts, so a similar name is not enough. The entity
    is the first of these that exists and is unambiguous, or else a new one named `source`:

    1. The entity named exactly `source`.
    2. An entity that `source` already owns, and whose name ends in `/source`.
    3. `source`, `user/source` or `person/source`, in any letter case.
    """
    folded_source = fold_case(source)
    if not namespace.fact_ids(source):
        owned_entities = [
            entity
            for entity in list_owned_entities(namespace, source)
            if f"/{fold_case(entity)}".endswith(f"/{folded_source}")
        ]
        accepted_names = [prefix + folded_source for prefix in _PERSON_PREFIXES]
        candidates = owned_entities or [
            entity
            for entity in all_alike(namespace, ENTITY, accepted_names)
            if fold_case(entity) in accepted_names
        ]
        if len(candidates) == 1:
            return namespace.resolve(ENTITY, candidates[0])
    return namespace.resolve(ENTITY, source)
