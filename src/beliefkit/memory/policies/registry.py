"""The built-in policies that a namespace's settings can name."""

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.policies.base import Policy
from beliefkit.memory.policies.custom import ValidatedPolicy
from beliefkit.memory.policies.iranti import IrantiPolicy
from beliefkit.memory.policies.pipeline import EvidencePolicy

_POLICIES: dict[str, Policy] = {"evidence": EvidencePolicy(), "iranti": IrantiPolicy()}


def get_policy(name: str) -> Policy:
    if name not in _POLICIES:
        raise InvalidInput(f"There is no policy {quote_value(name)}. Choose one of: {', '.join(_POLICIES)}.")
    return _POLICIES[name]


def resolve_policy(policy: str | Policy) -> Policy:
    """Look up a policy by name, or wrap a custom policy so that its decisions are validated."""
    if isinstance(policy, str):
        return get_policy(policy)
    return policy if isinstance(policy, IrantiPolicy) else ValidatedPolicy(policy)
