"""Requests that read or change how facts are decided: schemas, names, trust, owners and the policy."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from datetime import timedelta
from typing import Literal

from beliefkit.api.requests.base import Request
from beliefkit.api.results import (
    Belief,
    Constraint,
    Match,
    Merged,
    Owner,
    OwnerPreview,
    Reconciliation,
    Schema,
    SourceRecord,
    Suggestion,
)


class SchemaRequest(Request[Schema | list[Suggestion]]):
    """Read or change a key's schema, which says how its values compete, age and compare.

    Options that are None keep their current setting. A change decides the key's facts again.

    Args:
        key: The key. It may be omitted only with `suggest`.
        many: The key has several values at once, which do not compete.
        half_life: The time in which a value changes with probability 0.5, such as "180d". "none"
            restores the learned half-life.
        type: The type of the values: "identifier", "text", "number", "money", "measurement", "coordinate",
            "date", "boolean", "country", "phone", "email" or "url". "none" clears it.
        unit: With the type "measurement", the unit to convert to, such as "kg". "none" clears it.
        region: With the type "phone", the country of national numbers, such as "GB". "none" clears it.
        placeholders: The cells of a wide table that mean no value. "none" keeps all, and "auto" detects them.
        exact: Compare values exactly as written.
        number: Compare values as numbers.
        digits: With `number`, the number of significant digits to compare.
        dates: Compare values as dates, with the day first ("dmy") or the month ("mdy"). "none" clears it.
        quantity: Treat values as measurements, which can be nearly right.
        within: With `quantity`, the difference that is no dispute: relative ("1%") or absolute (0.5).
        list: Each source claims a complete list.
        split: With `list`, the separator between members in a text. "none" clears it.
        ignore: Differences to ignore: "accents", "punctuation" or both. "none" clears it.
        same: Spellings to add as equivalent, such as {"Wien": "Vienna"}. "none" clears them.
        unique: Contest the beliefs of entities that have the same value.
        inverse: A key, such as "spouse". If a value names an entity whose belief on that key excludes this
            entity, contest both beliefs. "none" clears it.
        acyclic: Contest the beliefs whose values, followed from entity to entity, form a cycle.
        suggest: List the schemas that would remove disputes, for `key` or for all keys.
        apply: With `suggest`, also set the suggested schemas.

    Returns:
        The key's schema after any change, or with `suggest` the list of suggestions.

    Raises:
        InvalidInput: An option is invalid, or the options cannot be combined.
    """

    key: str | None = None
    _: KW_ONLY
    many: bool | None = None
    half_life: str | timedelta | None = None
    type: str | None = None
    unit: str | None = None
    region: str | None = None
    placeholders: str | Sequence[str] | None = None
    exact: bool | None = None
    number: bool | None = None
    digits: int | None = None
    dates: Literal["dmy", "mdy", "none"] | None = None
    quantity: bool | None = None
    within: str | float | None = None
    list: bool | None = None
    split: str | None = None
    ignore: str | Sequence[str] | None = None
    same: Mapping[str, str] | str | Sequence[str] | None = None
    unique: bool | None = None
    inverse: str | None = None
    acyclic: bool | None = None
    suggest: bool = False
    apply: bool = False


class ConstraintRequest(Request[list[Constraint]]):
    """List the constraints, or declare that two conditions may not hold together.

    A violation rejects no claim. The beliefs that it involves are contested until it ends, except rulings
    and owners' beliefs.

    Args:
        name: The constraint to read, declare, replace or remove. Defaults to listing all of them.
        forbid: Two JMESPath conditions on an entity's believed values, such as "status == 'closed'".
            Without `path`, one is enough.
        path: The keys to follow from the entity of the first condition to that of the second.
        clear: Remove the constraint.

    Returns:
        The requested constraints or, after a change, all of them.

    Raises:
        InvalidInput: A condition or a path step is invalid.
        NotFound: There is no constraint `name` to read or to remove.
    """

    name: str | None = None
    _: KW_ONLY
    forbid: Sequence[str] = ()
    path: Sequence[str] = ()
    clear: bool = False


class MergeRequest(Request[Merged]):
    """Make `b` an alias of `a`, so that the claims under both names are decided together.

    Args:
        a: The name to keep.
        b: The name that becomes an alias.
        key: The names are keys, not entities.

    Returns:
        The numbers of names, facts and beliefs that changed.

    Raises:
        InvalidInput: A name is invalid, or the two cannot be merged.
    """

    a: str
    b: str
    _: KW_ONLY
    key: bool = False


class UnmergeRequest(Request[Merged]):
    """Undo a merge: `b` gets back the claims made under that name, before or after the merge.

    Args:
        b: The alias to separate.
        key: The name is a key, not an entity.

    Returns:
        The numbers of names, facts and beliefs that changed.

    Raises:
        NotFound: `b` is not an alias.
        InvalidInput: `b` is not a valid name.
    """

    b: str
    _: KW_ONLY
    key: bool = False


class SeparateRequest(Request[list[Belief]]):
    """Rule that two notes do not conflict, so that neither replaces nor disputes the other.

    The ruling applies to the two sentences wherever they occur in the namespace.

    Args:
        entity: The entity that both notes are about.
        a: The key or the text of one note.
        b: The key or the text of the other note.
        clear: Withdraw the ruling.

    Returns:
        The beliefs of the two notes after the change. A retracted note has none.

    Raises:
        NotFound: `entity` has no such note.
        InvalidInput: `a` and `b` identify one note, or an argument is invalid.
    """

    entity: str
    a: str
    b: str
    _: KW_ONLY
    clear: bool = False


class MatchRequest(Request[list[Match]]):
    """Find pairs of names that may refer to the same entity or key.

    A pair that a person has rejected is never proposed again.

    Args:
        keys: Compare keys, not entities.
        apply: Also merge the pairs whose probability is at least 0.5.
        decided: List the pairs that are merged, with probability 1, or rejected, with 0, and propose none.

    Returns:
        The pairs, most probable first.

    Raises:
        StorageError: The database or server cannot be read or written.
    """

    _: KW_ONLY
    keys: bool = False
    apply: bool = False
    decided: bool = False


class ConfigRequest(Request[dict[str, str | None]]):
    """Read the namespace's settings, or change one.

    Args:
        name: "policy", "arbiter", "embedding-model" or "text-models". Defaults to all four.
        value: The new value of `name`. "none" restores the default.

    Returns:
        The requested settings by name, after any change.

    Raises:
        InvalidInput: `name` is not a setting, or `value` is not valid for it.
        Forbidden: `value` names a model and the store is on a server.
    """

    name: str | None = None
    value: str | None = None


class TrustRequest(Request[list[SourceRecord]]):
    """Read the sources' records, or change how much one source is trusted.

    A change ends with a `reconcile`.

    Args:
        source: The source. Defaults to all sources, and is required for a change.
        reliability: A fixed reliability from 0 to 0.99, which replaces the learned one.
        key: Read or change the record on this key only.
        clear: Remove the fixed reliability and the declared copies, or with `copies` that one declaration.
        copies: A source that `source` copies. Where the two agree, they count as one vote.
        agent: Read only the sources for which this agent has written a claim.
        dry_run: Return the record that the change would give, and change nothing.

    Returns:
        The requested records, after any change.

    Raises:
        InvalidInput: An argument is invalid, or both `reliability` and `clear` are set.
    """

    source: str | None = None
    reliability: float | None = None
    _: KW_ONLY
    key: str | None = None
    clear: bool = False
    copies: str | None = None
    agent: str | None = None
    dry_run: bool = False


class OwnerRequest(Request[list[OwnerPreview | Owner]]):
    """List the owners, or make a source the owner of an entity, a key, one fact or everything.

    An owner's standing claim wins regardless of the other sources. Only a ruling outranks it.

    Args:
        source: The source to make an owner. Omit all arguments to only list the owners.
        entity: Limit the ownership to this entity.
        key: Limit the ownership to this key.
        clear: Remove this ownership.
        dry_run: Count the beliefs that would change, and change nothing.

    Returns:
        All owners in the namespace, after any change. With `dry_run`, only this ownership.

    Raises:
        InvalidInput: A name is invalid, or a change has no `source`.
    """

    source: str | None = None
    _: KW_ONLY
    entity: str | None = None
    key: str | None = None
    clear: bool = False
    dry_run: bool = False


class ReconcileRequest(Request[Reconciliation]):
    """Learn every source's reliability from all claims, and decide every fact again.

    Args:
        copies: Detect sources that copy each other. False treats all sources as independent.

    Returns:
        The numbers of facts decided, changed and contested, and the groups of copying sources.

    Raises:
        DatabaseBusy: Another job held the namespace for longer than the store's timeout.
    """

    _: KW_ONLY
    copies: bool = True
