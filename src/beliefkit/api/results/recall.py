"""The results of `search`, `context`, `follow` and `remember`."""

from typing import Any

from beliefkit.api.results.base import MessageText, Record
from beliefkit.api.results.beliefs import Belief, ChangedBelief, Verdict


class Hit(Belief):
    """A `Belief` that matches a search. Scores are from 0 to 1, and comparable within one search.

    Attributes:
        score: The combined score.
        words_score: The score for matching words.
        meaning_score: The score for similar meaning, or None if no embedding model was used.
    """

    score: float
    words_score: float
    meaning_score: float | None


class Context(Record):
    """The result of `context`. It is empty if no belief is relevant.

    Attributes:
        text: The block of text for a prompt.
        beliefs: The beliefs in the text, in the same order.
    """

    text: str
    beliefs: list[Belief]


class Followed(Record):
    """The result of `follow`.

    Attributes:
        value: The value of the last key.
        path: The belief read for each key.
        probability: The probability that every belief on the path is true.
        contested: Whether any belief on the path is contested.
    """

    value: Any
    path: list[Belief]
    probability: float
    contested: bool


class Forgotten(Record):
    """A fact that `remember` erased at the user's request.

    Attributes:
        entity: What the fact was about.
        key: The attribute of the entity.
        facts: The number of facts erased completely.
        claims: The number of claims erased.
        cleared: The number of remaining claims that lost a summary, metadata, agent or request id.
        remains: Where the erased text still occurs.
        pending: Where the database's files may still hold the erased bytes, and what removes them.
    """

    entity: str
    key: str
    facts: int
    claims: int
    cleared: int
    remains: list[MessageText]
    pending: list[MessageText] = []


class Remembered(Record):
    """The result of `remember`.

    Attributes:
        verdicts: The verdict on each recorded claim.
        skipped: Each proposal of the model that was not recorded, with the reason.
        added: The beliefs that gained a value.
        replaced: The beliefs whose value changed.
        withdrawn: The beliefs that lost a value.
        forgotten: The facts erased at the user's request.
        kept: The number of messages stored as notes.
        repeated: `request_id` was used before, so nothing changed and `verdicts` are the original ones.
    """

    verdicts: list[Verdict]
    skipped: list[MessageText]
    added: list[ChangedBelief] = []
    replaced: list[ChangedBelief] = []
    withdrawn: list[ChangedBelief] = []
    forgotten: list[Forgotten] = []
    kept: int = 0
    repeated: bool = False
