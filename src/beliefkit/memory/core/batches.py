"""Input formats accepted by `write_many` (claims) and `read_many` (facts)."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

from beliefkit.api.requests.base import ClaimInputs, FactInputs
from beliefkit.api.results import Belief, Claim
from beliefkit.common import limits
from beliefkit.common.errors import BeliefkitError, InvalidInput, StorageError
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.enums import RULING
from beliefkit.memory.core.validation import NewClaim, check_name
from beliefkit.memory.core.values import encode_json


def to_claim_arguments(claims: ClaimInputs) -> list[dict[str, Any]]:
    """Convert each claim to a dict of unvalidated `write` arguments."""
    arguments = []
    for index, claim in enumerate(_to_bounded_list("claims", claims)):
        if isinstance(claim, Claim):
            arguments.append({name: getattr(claim, name) for name in Claim.model_fields})
        elif isinstance(claim, Mapping):
            arguments.append(dict(claim))
        else:
            raise InvalidInput(
                f"claims[{index}] is a {type(claim).__name__}. Pass a Claim, or a dict of write's arguments."
            )
    return arguments


def to_fact_names(facts: FactInputs, argument: str = "facts") -> list[tuple[str, str]]:
    """Convert each fact to a validated `(entity, key)` pair."""
    names = []
    for index, fact in enumerate(_to_bounded_list(argument, facts)):
        with add_error_context(argument, index):
            match fact:
                case (entity, key) | {"entity": entity, "key": key} | Claim(entity=entity, key=key):
                    names.append((check_name("entity", entity), check_name("key", key)))
                case Belief():
                    names.append((fact.entity, fact.key))
                case _:
                    raise InvalidInput("Specify an entity and a key, as a pair or a dict.")
    return names


def add_premise_names(claim: NewClaim, depends_on: FactInputs | None) -> NewClaim:
    """Validate `depends_on`, and return `claim` with those facts as premises, which have no values yet."""
    if depends_on is None or not (names := dict.fromkeys(to_fact_names(depends_on, "depends_on"))):
        return claim
    if len(names) > limits.PREMISES:
        raise InvalidInput(
            Message(Parameter("depends_on"), f" has over {limits.PREMISES} facts. Name fewer.")
        )
    if claim.kind == RULING:
        raise InvalidInput(
            Message(
                "A ruling holds until it is replaced, so it does not accept ", Parameter("depends_on"), "."
            )
        )
    return claim._replace(premises=encode_json([(*name, None) for name in names]), has_new_premises=True)


@contextmanager
def add_error_context(argument: str, index: int) -> Iterator[None]:
    """Prefix the message of any non-storage error with `argument[index]`."""
    try:
        yield
    except BeliefkitError as error:
        if not isinstance(error, StorageError):
            error.add_prefix(f"{argument}[{index}]: ")
        raise


def _to_bounded_list(argument: str, items: object) -> list[Any]:
    if isinstance(items, str | bytes | Mapping | Claim) or not isinstance(items, Iterable):
        raise InvalidInput(f"The {argument} must be a list, not one {type(items).__name__}.")
    batch = list(islice(items, limits.BATCH + 1))
    if len(batch) > limits.BATCH:
        raise InvalidInput(f"There are over {limits.BATCH:,} {argument}. Send them in several calls.")
    return batch
