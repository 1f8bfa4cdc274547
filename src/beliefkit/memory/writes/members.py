"""Split list values into members, which additions and denials operate on."""

from collections.abc import Sequence

from pydantic_core import from_json

from beliefkit.api.results import Verdict
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import join_messages
from beliefkit.memory.core.enums import ADDITION, CLAIM, DENIAL, RULING
from beliefkit.memory.core.names import REQUEST_PART_SEPARATOR
from beliefkit.memory.core.validation import NewClaim, check_value
from beliefkit.memory.core.values import normalize_value
from beliefkit.memory.repository.claims import StoredClaim
from beliefkit.memory.repository.facts import FactLoader
from beliefkit.memory.repository.namespace import NamespaceSession

_ACTION_PRECEDENCE = ("created", "updated")


def expand_existing_list(namespace: NamespaceSession, claim: NewClaim) -> list[NewClaim]:
    """If the source's standing value is a list, return one claim per member, with the list's times."""
    list_claim = _find_list_claim(namespace, claim) if claim.kind in (ADDITION, DENIAL) else None
    if list_claim is None or (
        claim.kind == DENIAL
        and normalize_value(from_json(claim.value)) not in map(normalize_value, from_json(list_claim.value))
    ):
        return []
    copied_fields = (
        "confidence",
        "observed_at",
        "valid_from",
        "valid_until",
        "summary",
        "metadata",
        "premises",
    )
    template = claim._replace(
        request_id=None, has_new_premises=False, **{name: getattr(list_claim, name) for name in copied_fields}
    )
    members = _parse_members(list_claim.value)
    if not members:
        return [template._replace(kind=DENIAL, value=list_claim.value, valid_from=None, valid_until=None)]
    return [template._replace(kind=ADDITION if n else CLAIM, value=value) for n, value in enumerate(members)]


def split_addition(claim: NewClaim) -> list[NewClaim]:
    """Split a list addition by member. The first keeps the request id, so that reuse is detected."""
    if claim.kind != ADDITION or not claim.value.startswith("["):
        return [claim]
    if not (members := _parse_members(claim.value)):
        raise InvalidInput("The list is empty, so there is nothing to add. Specify at least one value.")
    request_id = claim.request_id
    return [
        claim._replace(
            value=value,
            request_id=f"{request_id}{REQUEST_PART_SEPARATOR}{n}" if request_id and n else request_id,
        )
        for n, value in enumerate(members)
    ]


def combine_verdicts(verdicts: Sequence[Verdict]) -> Verdict:
    """Return the last verdict, with the most significant action and the warnings of all `verdicts`."""
    actions = [verdict.action for verdict in verdicts]
    action = next((candidate for candidate in _ACTION_PRECEDENCE if candidate in actions), actions[-1])
    warnings = dict.fromkeys(verdict.warning for verdict in verdicts if verdict.warning)
    return verdicts[-1].model_copy(update={"action": action, "warning": join_messages(" ", warnings) or None})


def _parse_members(value: str) -> list[str]:
    if len(members := from_json(value)) > limits.ADDED_MEMBERS:
        raise InvalidInput(
            f"A list of over {limits.ADDED_MEMBERS} values cannot be added, added to or denied in part. "
            "Write the complete current list."
        )
    return [check_value(member, "value in the list") for member in members]


def _find_list_claim(namespace: NamespaceSession, claim: NewClaim) -> StoredClaim | None:
    fact_id = namespace.find_fact_id(*namespace.resolve_fact(claim.entity, claim.key))
    if fact_id is None or (source_id := namespace.find_source_id(claim.source)) is None:
        return None
    (fact,) = FactLoader(namespace).load_facts([fact_id])
    if fact.schema.many and not fact.schema.added:
        # Under this schema claims never replace each other, and a list is a single value.
        return None
    assertions = (
        c for c in fact.claims if c.source_id == source_id and c.kind not in (DENIAL, RULING, ADDITION)
    )
    return next((c for c in assertions if c.addition_id is None and c.value.startswith("[")), None)
