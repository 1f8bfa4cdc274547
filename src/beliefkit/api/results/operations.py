"""The results of erasure and of administration."""

from datetime import datetime
from typing import Literal

from beliefkit.api.results.base import MessageText, Record
from beliefkit.api.results.dependencies import DerivedFact

ErasureAction = Literal["erase fact", "erase claims", "clear annotations"]


class ErasureTarget(Record):
    """A fact that `forget` would change.

    Attributes:
        entity: What the fact is about.
        key: The attribute of the entity.
        action: Whether the whole fact is erased, some of its claims, or only summaries and metadata.
    """

    entity: str
    key: str
    action: ErasureAction


class Erasure(Record):
    """What `forget` erased, or in a dry run would erase.

    Attributes:
        facts: The number of facts erased completely.
        claims: The number of claims erased.
        cleared: The number of remaining claims that lost a summary, metadata, agent or request id.
        remains: Where the erased text still occurs, and how to erase that too.
        dry_run: Whether nothing was changed.
        targets: In a dry run, the first 1,000 facts that would change, in name order.
        pending: Where the database's files may still hold the erased bytes, and what removes them.
        derived: The first 1,000 facts that were derived from the erased claims' facts, directly or through
            others. They are not erased.
    """

    facts: int
    claims: int
    cleared: int
    remains: list[MessageText]
    dry_run: bool
    targets: list[ErasureTarget] = []
    pending: list[MessageText] = []
    derived: list[DerivedFact] = []


class Token(Record):
    """An access token, without its secret.

    Attributes:
        id: The token's identifier.
        name: Its name, which is the `agent` of its claims.
        namespace: The namespace that stores it.
        sources: The sources that it may write as, or None for any.
        admin: Whether it may rule, configure and erase.
        created_at: When it was created.
        revoked_at: When it, or the service token that created it, was revoked.
        read_only: Whether it may only read.
        prefix: For a service token, the start of the names of the namespaces that it can access.
        expires_at: When it expires, if it does.
    """

    id: int
    name: str
    namespace: str
    sources: list[str] | None
    admin: bool
    created_at: datetime
    revoked_at: datetime | None
    read_only: bool = False
    prefix: str | None = None
    expires_at: datetime | None = None


class JournalEntry(Record):
    """One ruling, erasure or change of trust or ownership. A name that has since been erased is None.

    Attributes:
        at: When it happened.
        actor: The name of the token or operating system user that did it.
        via: Whether `actor` is a "token" or a "system" user.
        action: "ruling", "separate", "forget", "trust" or "owner".
        detail: What was done, as text.
        entity: The affected entity, if any.
        key: The affected key, if any.
        source: The affected source, if any.
        original: The source that `source` was declared to copy, if any.
    """

    at: datetime
    actor: str
    via: Literal["token", "system"]
    action: str
    detail: str
    entity: str | None
    key: str | None
    source: str | None
    original: str | None


class Backup(Record):
    """The contents of a backup.

    Attributes:
        namespaces: The number of namespaces.
        facts: The number of facts.
        claims: The number of claims.
        tokens: The number of tokens.
    """

    namespaces: int
    facts: int
    claims: int
    tokens: int


class Checked(Record):
    """The result of `check`.

    Attributes:
        ok: Whether the database is consistent now, after any rebuild.
        problems: The problems found, including those that a rebuild repaired.
    """

    ok: bool
    problems: list[MessageText]


class NamespaceSize(Record):
    """The size of one namespace.

    Attributes:
        namespace: The namespace.
        facts: The number of facts.
        claims: The number of claims.
        verdicts: The number of verdicts.
        characters: The length of the text in its claims and verdicts, which takes most of its space.
    """

    namespace: str
    facts: int
    claims: int
    verdicts: int
    characters: int


class FactSize(Record):
    """The size of one fact.

    Attributes:
        namespace: The fact's namespace.
        entity: What the fact is about.
        key: The attribute of the entity.
        claims: The number of claims.
        verdicts: The number of verdicts.
        characters: The length of the text in its claims and verdicts.
    """

    namespace: str
    entity: str
    key: str
    claims: int
    verdicts: int
    characters: int


class Stats(Record):
    """The result of `stats`.

    Attributes:
        namespaces: The size of each namespace.
        largest: The largest facts in the database.
    """

    namespaces: list[NamespaceSize]
    largest: list[FactSize]
