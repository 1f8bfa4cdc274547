"""The records of sources, and their authority."""

from beliefkit.api.results.base import MessageText, Record


class KeyRecord(Record):
    """A source's track record on one key.

    Attributes:
        reliability: The source's reliability on this key.
        fixed: Whether `trust` set the reliability for this key.
        checked: The number of facts on which other sources or a ruling could check the source.
        agreed: The number of those on which it agreed.
        ruled: The number of checks that were rulings.
        upheld: The number of those rulings that it agreed with.
        copies: The sources that it shares a vote with on this key.
    """

    reliability: float
    fixed: bool
    checked: int
    agreed: int
    ruled: int
    upheld: int
    copies: list[str]


class SourceRecord(Record):
    """A source's track record on the facts where it could be checked.

    Attributes:
        source: The source.
        reliability: Its learned or fixed reliability, from 0 to 0.99.
        fixed: Whether `trust` set the reliability.
        checked: The weighted number of facts on which other sources or a ruling could check it.
        agreed: The weighted number of those on which it agreed.
        agreement: `agreed / checked`, without a prior or a cap. None if it was never checked.
        copies: The sources that it shares a vote with.
        lag_days: How long it repeats a value after a change, as `reconcile` learned. None stands for 90.
        by_key: Its record on each key where it was checked or has a setting. In `why`, only the fact's key.
        changed: After a change of trust, the number of beliefs that changed.
        warning: After a change of trust, a notice that the source or key has no claims.
    """

    source: str
    reliability: float
    fixed: bool
    checked: float
    agreed: float
    agreement: float | None
    copies: list[str]
    lag_days: float | None = None
    by_key: dict[str, KeyRecord] = {}
    changed: int | None = None
    warning: MessageText | None = None


class Owner(Record):
    """A source whose standing claim wins on an entity, a key or both.

    Attributes:
        source: The owner.
        entity: The entity, or None for every entity.
        key: The key, or None for every key.
    """

    source: str
    entity: str | None
    key: str | None


class OwnerPreview(Owner):
    """What setting or clearing an owner would do.

    Attributes:
        changed: The number of beliefs whose value would change.
        warning: Says that the source or the key is unknown, if so.
    """

    changed: int
    warning: str | None


class Overconfident(SourceRecord):
    """The `SourceRecord` of a source whose confidence is higher than its record justifies.

    Attributes:
        confidence: The mean confidence of its standing claims.
        outvoted: The number of checked facts on which other sources or a ruling contradicted it.
    """

    confidence: float
    outvoted: int


class Reconciliation(Record):
    """The result of `reconcile`.

    Attributes:
        facts: The number of facts decided.
        changed: The number of facts whose believed value changed.
        contested: The number of contested beliefs.
        copy_groups: The groups of sources that copy each other.
        confusion_keys: The keys now weighted by how each source confuses their values.
    """

    facts: int
    changed: int
    contested: int
    copy_groups: list[list[str]]
    confusion_keys: list[str]
