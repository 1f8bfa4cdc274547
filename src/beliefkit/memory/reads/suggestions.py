"""Suggest schemas that would remove a namespace's disputes."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import bindparam, select

from beliefkit.api.results import Schema, Suggestion
from beliefkit.common.errors import quote_names
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.suggestions import suggest_schema
from beliefkit.memory.db.tables import beliefs, facts
from beliefkit.memory.repository.diagnostics import describe_unparsable_claims
from beliefkit.memory.repository.facts import FactLoader
from beliefkit.memory.repository.keys import load_schemas
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.verdicts import AGREED

_MAX_SAMPLED_FACTS, _MAX_SAMPLED_KEYS = 1_000, 50
"""Limits on the disputed facts and keys that an import samples. The most disputed keys come first."""
_IN_NAMESPACE = facts.c.namespace_id == bindparam("namespace")
_SELECT_DISPUTED_FACTS = (
    select(facts.c.id, facts.c.key)
    .join(beliefs, beliefs.c.fact_id == facts.c.id)
    .where(_IN_NAMESPACE, beliefs.c.dispute > AGREED)
    .order_by(facts.c.key, facts.c.entity)
)


def suggest_schemas(
    namespace: NamespaceSession, key: str | None = None, *, sample: bool = False
) -> list[Suggestion]:
    """Return suggestions for `key` or for all keys, most useful first. `sample` limits the facts read."""
    ids_by_key: dict[str, list[int]] = defaultdict(list)
    for row in namespace.tx.fetch_rows(_SELECT_DISPUTED_FACTS, namespace=namespace.id):
        if key in (None, row.key):
            ids_by_key[row.key].append(row.id)
    current_schemas, loader, suggestions = load_schemas(namespace), FactLoader(namespace), []
    selected = sorted(ids_by_key.items(), key=lambda pair: -len(pair[1]))[
        : _MAX_SAMPLED_KEYS if sample else None
    ]
    for name, ids in selected:
        stride = len(ids) * len(selected) // _MAX_SAMPLED_FACTS + 1 if sample else 1
        values = [
            [claim.value for claim in fact.get_joined_claims() if not loader.is_silenced(fact, claim)]
            for batch in split_batches(ids[::stride])
            for fact in loader.load_facts(batch)
        ]
        if suggestion := suggest_schema(current_schemas.get(name, Schema(key=name)), values):
            suggestions.append(suggestion)
    return sorted(suggestions, key=lambda suggestion: (-suggestion.removed, suggestion.key))


def generate_import_hints(
    namespace: NamespaceSession, last_old_claim_id: int, *, suggest: bool
) -> Iterator[str]:
    """Yield an import's warnings about schemas after its facts are evaluated, and hints if `suggest`."""
    for schema in load_schemas(namespace).values():
        if warning := describe_unparsable_claims(namespace, schema, last_old_claim_id):
            yield warning
    if suggest and (keys := [suggestion.key for suggestion in suggest_schemas(namespace, sample=True)]):
        yield (
            Message(
                f"Some disputes on {quote_names(keys)} are only about spelling, order or rounding. To see "
                "the schemas that would remove them, call schema with ",
                Parameter("suggest", True),
                ".",
            )
        )
