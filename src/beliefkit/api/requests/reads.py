"""Requests that read, list and search beliefs."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

from beliefkit.api.changes import Change
from beliefkit.api.requests.base import FactInputs, Request, TimeInput
from beliefkit.api.results import Belief, Context, Explanation, Followed, Hit, Period


class ExistsRequest(Request[bool]):
    """Check whether the database has been created. The first write creates it.

    Returns:
        True if the database exists. A server's always does.

    Raises:
        StorageError: The database or server cannot be reached.
    """


class ReadRequest(Request[Belief | None]):
    """Read the belief about one fact.

    Args:
        entity: What the fact is about, such as "person/ada".
        key: The attribute of the entity, such as "employer".
        as_of: Return what was true at this time, according to everything that is known now.

    Returns:
        The belief, or None if there is none.

    Raises:
        InvalidInput: A name is blank or too long, or `as_of` is not a time.
    """

    entity: str
    key: str
    _: KW_ONLY
    as_of: TimeInput | None = None


class ReadManyRequest(Request[list[Belief | None]]):
    """Read the beliefs about several facts, from one snapshot of the database.

    Args:
        facts: Up to 10,000 facts, each an (entity, key) pair, a dict with "entity" and "key", a `Claim`
            or a `Belief`. Over HTTP, each is an object.
        as_of: Return what was true at this time, according to everything that is known now.

    Returns:
        For each fact, in order, its belief or None.

    Raises:
        InvalidInput: A fact or `as_of` is invalid.
    """

    facts: FactInputs
    _: KW_ONLY
    as_of: TimeInput | None = None


class ReadAllRequest(Request[list[Belief]]):
    """Read every belief about an entity.

    Args:
        entity: The entity to read.
        as_of: Return what was true at this time, according to everything that is known now.

    Returns:
        The beliefs, sorted by key. The list is empty for an unknown entity.

    Raises:
        InvalidInput: `entity` is blank or too long, or `as_of` is not a time.
    """

    entity: str
    _: KW_ONLY
    as_of: TimeInput | None = None


class WhyRequest(Request[Explanation | None]):
    """Explain a belief: each claimed value with its sources and weights, and what would change the verdict.

    Args:
        entity: What the fact is about.
        key: The attribute of the entity.

    Returns:
        The explanation, or None if nothing is recorded about the fact.

    Raises:
        InvalidInput: `entity` or `key` is blank or too long.
    """

    entity: str
    key: str


class HistoryRequest(Request[list[Period]]):
    """List every belief that the store has held about a fact.

    Args:
        entity: What the fact is about.
        key: The attribute of the entity.

    Returns:
        One period per belief, oldest first.

    Raises:
        InvalidInput: `entity` or `key` is blank or too long.
    """

    entity: str
    key: str


class SearchRequest(Request[list[Hit]]):
    """Search the current beliefs by words, and also by meaning if the store has an embedder.

    The filters apply before `limit` and `offset`.

    Args:
        query: The text to search for.
        entity: Return only beliefs about this entity.
        limit: The maximum number of hits, up to 1,000.
        partial: Also match parts of words, and values that were outweighed. This may read every belief.
        prefix: Return only beliefs about entities whose names start with this text.
        key: Return only beliefs with this key.
        source: Return only beliefs that this source supports.
        since: Return only beliefs last observed at or after this time.
        offset: The number of hits to skip.
        agent: Return only beliefs on whose facts this agent wrote a standing claim, for any value.
        metadata: Return only beliefs whose metadata has each of these fields, with an equal value.

    Returns:
        The matching beliefs with their scores, best first.

    Raises:
        InvalidInput: `query` is too long, or another argument is invalid.
    """

    query: str
    _: KW_ONLY
    entity: str | None = None
    limit: int = 10
    partial: bool = False
    prefix: str | None = None
    key: str | None = None
    source: str | None = None
    since: TimeInput | None = None
    offset: int = 0
    agent: str | None = None
    metadata: Mapping[str, Any] | None = None


class ContextRequest(Request[Context]):
    """Build a block of text for a prompt from the beliefs that are relevant to a query.

    It starts from the entities that the query names, and calls no chat model.

    Args:
        query: The question or message that the model is about to answer.
        about: Entities that are always relevant. Defaults to the user, if exactly one source owns the
            facts about itself.
        max_tokens: The maximum size of the block, in model tokens.

    Returns:
        The text and the beliefs in it. Both are empty if no belief is relevant.

    Raises:
        InvalidInput: An argument is invalid or over its limit.
    """

    query: str
    _: KW_ONLY
    about: str | Sequence[str] | None = None
    max_tokens: int = 400


class FollowRequest(Request[Followed | None]):
    """Follow a chain of keys, where each value names the next entity.

    For example, `follow("ada", "employer", "city")` reads the city of Ada's employer.

    Args:
        entity: The entity to start from.
        *keys: From 1 to 10 keys to read, in order.
        as_of: Follow what was true at this time, according to everything that is known now.

    Returns:
        The last value and the beliefs on the path, or None if a key on the path has no belief.

    Raises:
        InvalidInput: An argument is invalid, or a belief before the last has several values.
    """

    entity: str
    keys: Sequence[str]
    as_of: TimeInput | None = None

    def __init__(self, entity: str, *keys: str, as_of: TimeInput | None = None) -> None:
        self.entity, self.keys, self.as_of = entity, keys, as_of


class BeliefsRequest(Request[list[Belief]]):
    """List the current beliefs that pass the filters.

    Args:
        prefix: Return only beliefs about entities whose names start with this text.
        key: Return only beliefs with this key.
        source: Return only beliefs that this source supports.
        since: Return only beliefs last observed at or after this time.
        limit: The maximum number of beliefs. Defaults to all.
        offset: The number of beliefs to skip.
        agent: Return only beliefs on whose facts this agent wrote a standing claim, for any value.

    Returns:
        The beliefs, sorted by entity and key.

    Raises:
        InvalidInput: An argument is invalid.
    """

    _: KW_ONLY
    prefix: str | None = None
    key: str | None = None
    source: str | None = None
    since: TimeInput | None = None
    limit: int | None = None
    offset: int = 0
    agent: str | None = None


class ChangesRequest(Request[list[Change]]):
    """List each change of a belief's value or `contested` flag, in the order in which it was committed.

    Args:
        after: Return only the changes after this cursor. Defaults to the start of the feed.
        prefix: Return only changes about entities whose names start with this text.
        key: Return only changes of this key.
        limit: The maximum number of changes. Defaults to all.

    Returns:
        The changes, oldest first. Applying them in order gives the current beliefs.

    Raises:
        InvalidInput: An argument is invalid, or `after` is not a cursor of this namespace's feed.
    """

    _: KW_ONLY
    after: int | None = None
    prefix: str | None = None
    key: str | None = None
    limit: int | None = None


class EntitiesRequest(Request[list[str]]):
    """List the entities that have at least one belief.

    Args:
        prefix: Return only names that start with this text.

    Returns:
        The names, sorted.

    Raises:
        InvalidInput: `prefix` is not text, or is too long.
    """

    _: KW_ONLY
    prefix: str | None = None


class NamespacesRequest(Request[list[str]]):
    """List the namespaces of the database. A server lists only those that the token can access.

    Args:
        prefix: Return only names that start with this text.

    Returns:
        The names, sorted.

    Raises:
        InvalidInput: `prefix` is not text, or is too long.
    """

    _: KW_ONLY
    prefix: str | None = None
