"""The records of the change feed."""

from beliefkit.api.results import Belief, Record

POLL_SECONDS, PAGE_SIZE = 0.5, 500
"""How often a stream of changes reads the feed, and how many changes it reads at once."""


class Change(Record):
    """A change of a belief's value or of its `contested` flag.

    Attributes:
        cursor: The change's position in the feed. Pass it as `after` to get the later changes.
        fact_id: Identifies the fact until a change says that it is erased or merged away.
        entity: What the fact is about, or None if that name has been erased.
        key: The attribute of the entity, or None if `entity` is.
        belief: The belief after the change, or None if there is none.
        cause: The operation that made the change, such as "write", "retract", "import" or "forget".
    """

    cursor: int
    fact_id: int
    entity: str | None
    key: str | None
    belief: Belief | None
    cause: str
