"""A namespace within one transaction: its settings, and the ids of its facts and sources."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

from pydantic_core import from_json
from sqlalchemy import bindparam, case, exists, func, insert, select, text, update

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core.copies import CopyDeclaration
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.feed_state import FeedState
from beliefkit.memory.core.job_state import JobState
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.refresh_state import RefreshState
from beliefkit.memory.core.reliability import DEFAULT_PRIOR, Prior
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.queries import Transaction, bind_parameters
from beliefkit.memory.db.tables import aliases, cascades, expiries, facts, namespaces, owners, sources
from beliefkit.memory.policies.base import Policy
from beliefkit.memory.policies.registry import get_policy

MISSING_NAMESPACE_ID = 0
"""No row has this id. It is not negative, because the term index would treat -1 as namespace 1."""
_BATCH_SIZE = 2_000
_Item = TypeVar("_Item")

FactName = tuple[str, str]
"""A fact's entity and key."""
FactScope = tuple[str, str | None]
"""One fact or, if the key is None, all facts of an entity."""

_SELECT_NEXT_EXPIRY = select(func.min(expiries.c.at)).where(expiries.c.namespace_id == namespaces.c.id)
_SELECT_NEXT_CASCADE = select(func.min(cascades.c.due_at)).where(cascades.c.namespace_id == namespaces.c.id)
_NEXT_CASCADE = case((namespaces.c.dependencies.is_not(None), _SELECT_NEXT_CASCADE.scalar_subquery()))
_SELECT_NAMESPACE = (
    select(*namespaces.c["id", "config", "prior", "copying", "finds_copies", "job"])
    .add_columns(*namespaces.c[RefreshState._fields], namespaces.c.calibration, namespaces.c.feed_start)
    .add_columns(exists().where(owners.c.namespace_id == namespaces.c.id).label("has_owners"))
    .add_columns(exists().where(aliases.c.namespace_id == namespaces.c.id).label("has_aliases"))
    .add_columns(_SELECT_NEXT_EXPIRY.scalar_subquery().label("next_end"))
    .add_columns(namespaces.c.dependencies, _NEXT_CASCADE.label("next_cascade"))
    .where(namespaces.c.name == bindparam("name"))
)
_INSERT_NAMESPACE = insert(namespaces).values(bind_parameters("name", "config"))
_SELECT_ALIAS_ROOT = select(aliases.c.root).where(
    aliases.c.namespace_id == bindparam("namespace"),
    aliases.c.kind == bindparam("kind"),
    aliases.c.name == bindparam("name"),
)
_SELECT_FACT_IDS = select(facts.c.id).where(facts.c.namespace_id == bindparam("namespace"))
_SELECT_ENTITY_FACT_IDS = _SELECT_FACT_IDS.where(facts.c.entity == bindparam("entity"))
_SELECT_FACT_ID = _SELECT_ENTITY_FACT_IDS.where(facts.c.key == bindparam("key"))
_SELECT_SORTED_FACT_IDS = _SELECT_FACT_IDS.order_by(facts.c.entity, facts.c.key)
_SELECT_NTH_FACT = _SELECT_FACT_IDS.limit(1).offset(bindparam("skipped"))
_ID_LOOKUP_SQL = (
    "SELECT (SELECT id FROM bk_facts WHERE namespace_id = :namespace AND entity = {} AND key = {}) FROM {} n"
)
_SELECT_IDS_BY_NAME = {
    "sqlite": text(
        _ID_LOOKUP_SQL.format(
            "json_extract(n.value, '$[0]')", "json_extract(n.value, '$[1]')", "json_each(:names)"
        )
    ),
    "postgresql": text(
        _ID_LOOKUP_SQL.format("n.value ->> 0", "n.value ->> 1", "json_array_elements(CAST(:names AS json))")
    ),
}
_INSERT_FACT = insert(facts).values(bind_parameters("namespace_id", "entity", "key"))
_SELECT_SOURCE_ID = select(sources.c.id).where(
    sources.c.namespace_id == bindparam("namespace"), sources.c.folded == bindparam("folded")
)
_INSERT_SOURCE = insert(sources).values(bind_parameters("namespace_id", "folded", "name"))
_PUBLISH_SOURCE = (
    update(sources)
    .where(sources.c.namespace_id == bindparam("hidden"), sources.c.folded == bindparam("spelled"))
    .values(bind_parameters("namespace_id"))
)
_UPDATE_CONFIG = (
    update(namespaces).where(namespaces.c.id == bindparam("namespace")).values(bind_parameters("config"))
)


@dataclass(slots=True)
class NamespaceSession:
    """A namespace's settings and lookups, bound to one transaction."""

    tx: Transaction
    id: int
    name: str
    now: int
    config: dict[str, Any]
    prior: Prior
    policy: Policy
    copy_declarations: tuple[CopyDeclaration, ...]
    finds_copies: bool
    """Whether the last `reconcile` ran copy detection."""
    has_owners: bool = False
    has_aliases: bool = False
    """When `has_owners` or `has_aliases` is false, every write skips a lookup."""
    has_expired: bool = False
    """Whether any claim has expired since its fact was last evaluated."""
    job: JobState | None = None
    """The state of the running or interrupted job, if any."""
    refresh: RefreshState = field(default_factory=RefreshState)
    calibration: str | None = None
    """The serialized `Calibration`, which only a decision needs to parse."""
    feed: FeedState | None = None
    """None until the change feed is first read."""
    dependencies: str | None = None
    """The serialized constraints, or None if the namespace has never had a constraint or a premise."""
    has_pending_cascade: bool = False
    """Whether a change had yet to reach constraints or conclusions when the transaction began."""
    cascade_id: int | None = None
    """The id under which this transaction has queued changed facts, if it has queued any."""
    is_propagating: bool = False
    new_claim_count: int = 0
    has_changed_rulings: bool = False
    """`new_claim_count` and `has_changed_rulings` describe this transaction, and are saved at its end."""
    alias_roots: dict[tuple[int, str], str] = field(default_factory=dict)
    unstamped_fact_ids: set[int] | None = None
    """Inside `defer_shard_stamps`, the ids of the facts whose text has changed."""
    token_name: str | None = None
    """On a server, the name of the access token that opened the transaction."""

    def resolve_name(self, kind: int, name: str) -> str:
        """Return the canonical name of an entity or key, which is `name` unless it was merged."""
        if not self.has_aliases:
            return name
        if (kind, name) not in self.alias_roots:
            self.alias_roots[kind, name] = (
                self.tx.fetch_scalar(_SELECT_ALIAS_ROOT, namespace=self.id, kind=kind, name=name) or name
            )
        return self.alias_roots[kind, name]

    def resolve_fact(self, entity: str, key: str) -> tuple[str, str]:
        return self.resolve_name(ENTITY, entity), self.resolve_name(KEY, key)

    def resolve_scope(self, entity: str | None, key: str | None) -> tuple[str | None, str | None]:
        return entity and self.resolve_name(ENTITY, entity), key and self.resolve_name(KEY, key)

    def lock_fact(self, entity: str, key: str) -> None:
        self.tx.acquire_lock("fact", self.id, *self.resolve_fact(entity, key))

    def find_fact_id(self, entity: str, key: str) -> int | None:
        return next(iter(self.list_fact_ids(entity, key)), None)

    def list_fact_ids(self, entity: str | None = None, key: str | None = None) -> list[int]:
        """Return the id of one fact, the ids of an entity's facts, or all fact ids in name order."""
        if entity is None:
            return self.tx.fetch_column(_SELECT_SORTED_FACT_IDS, namespace=self.id)
        entity, key = self.resolve_scope(entity, key)
        statement = _SELECT_ENTITY_FACT_IDS if key is None else _SELECT_FACT_ID
        return self.tx.fetch_column(statement, namespace=self.id, entity=entity, key=key)

    def map_fact_ids(self, names: Collection[FactName]) -> dict[FactName, int]:
        """Map each of `names` that exists to its fact id. Aliases are not resolved."""
        fact_ids = self.tx.fetch_column(
            _SELECT_IDS_BY_NAME[self.tx.dialect], namespace=self.id, names=encode_json(list(names))
        )
        return {name: id for name, id in zip(names, fact_ids, strict=False) if id}

    def has_more_facts_than(self, count: int) -> bool:
        return self.tx.fetch_scalar(_SELECT_NTH_FACT, namespace=self.id, skipped=count) is not None

    def insert_fact(self, entity: str, key: str) -> int:
        return self.tx.insert_row(_INSERT_FACT, namespace_id=self.id, entity=entity, key=key)

    def find_source_id(self, name: str) -> int | None:
        source_id: int | None = self.tx.fetch_scalar(
            _SELECT_SOURCE_ID, namespace=self.id, folded=fold_case(name)
        )
        return source_id

    def ensure_source(self, name: str) -> int:
        """Return the source's id, creating it if needed. A source keeps its first spelling."""
        if (source_id := self.find_source_id(name)) is not None:
            return source_id
        folded = fold_source_name(name)
        self.tx.acquire_lock("source", self.id, folded)
        if self.job:
            self.tx.execute(_PUBLISH_SOURCE, hidden=-self.id, spelled=folded, namespace_id=self.id)
        return self.find_source_id(name) or self.tx.insert_row(
            _INSERT_SOURCE, namespace_id=self.id, folded=folded, name=name
        )


LockMode = Literal["read", "cache", "fact", "namespace", "alone"]
"""The locking behavior of a transaction.

`read` takes no locks. `cache` writes optional data, with a short timeout. `fact` locks individual facts as
needed. `namespace` locks the namespace exclusively, and `alone` also requires that no job is running.
"""


class SessionFactory(Protocol):
    def __call__(
        self, lock: LockMode, *, create: bool = True, scopes: Collection[FactScope] | None = None
    ) -> AbstractContextManager[NamespaceSession]: ...


def fold_source_name(source: str) -> str:
    """Return `source` case-folded. Raise `InvalidInput` if the result is too long."""
    if len((folded := fold_case(source)).encode()) > 2 * limits.NAME_BYTES:
        raise InvalidInput(f"The source {quote_value(source)} is too long in lower case. Shorten it.")
    return folded


def open_namespace(
    tx: Transaction, name: str, now: int, policy: Policy | None, *, create: bool
) -> NamespaceSession:
    """Open the namespace `name`. If it is missing and `create` is false, return an empty session."""
    row = tx.fetch_first(_SELECT_NAMESPACE, name=name)
    if row is None and create:
        tx.acquire_lock("new namespace", name)
        if (row := tx.fetch_first(_SELECT_NAMESPACE, name=name)) is None:
            tx.execute(_INSERT_NAMESPACE, name=name, config="{}")
            row = tx.fetch_first(_SELECT_NAMESPACE, name=name)
    config = from_json(row.config) if row else {}
    return NamespaceSession(
        tx,
        row.id if row else MISSING_NAMESPACE_ID,
        name,
        now,
        config,
        Prior(*from_json(row.prior)[: len(Prior._fields)]) if row and row.prior else DEFAULT_PRIOR,
        policy or get_policy(config.get("policy", "evidence")),
        tuple(CopyDeclaration(*entry) for entry in from_json(row.copying)) if row and row.copying else (),
        not row or bool(row.finds_copies),
        bool(row and row.has_owners),
        bool(row and row.has_aliases),
        bool(row and row.next_end is not None and row.next_end <= now),
        JobState(**from_json(row.job)) if row and row.job else None,
        RefreshState(row.refresh_countdown, row.refresh_interval, row.epoch, row.learned_epoch)
        if row
        else RefreshState(),
        row.calibration if row else None,
        FeedState(row.feed_start) if row and row.feed_start is not None else None,
        dependencies=row.dependencies if row else None,
        has_pending_cascade=bool(row and row.next_cascade is not None and row.next_cascade <= now),
    )


def split_batches(items: Sequence[_Item], size: int = _BATCH_SIZE) -> Iterator[Sequence[_Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def save_setting(namespace: NamespaceSession, name: str, new_value: str | None) -> None:
    namespace.config = {key: value for key, value in (namespace.config | {name: new_value}).items() if value}
    namespace.tx.execute(_UPDATE_CONFIG, namespace=namespace.id, config=encode_json(namespace.config))
    if name == "policy":
        namespace.policy = get_policy(new_value or "evidence")
