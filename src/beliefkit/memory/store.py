"""`Store`: the `FactStore` that executes requests directly on a database."""

from collections.abc import Sequence
from copy import copy
from datetime import datetime
from typing import TYPE_CHECKING, Self, cast

from beliefkit.api.fact_store import FactStore, TokenStore
from beliefkit.api.operation import Operation
from beliefkit.api.requests import maintenance
from beliefkit.api.requests.base import FilePath, Request, ResultT, TimeInput
from beliefkit.api.results import Belief, Token
from beliefkit.common import limits
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core import validation
from beliefkit.memory.core.timestamps import Clock, get_system_time
from beliefkit.memory.db.database import Database
from beliefkit.memory.db.pool import DEFAULT_POOL_SIZE, DEFAULT_TIMEOUT_SECONDS
from beliefkit.memory.handlers.registry import StoreContext, get_handler
from beliefkit.memory.handlers.tokens import get_token_manager
from beliefkit.memory.model_cache import ModelCache
from beliefkit.memory.policies.base import Policy
from beliefkit.memory.policies.registry import resolve_policy
from beliefkit.memory.reads.feed import open_feed
from beliefkit.memory.reads.listing import BeliefFilters, list_latest_beliefs
from beliefkit.memory.reads.provenance import find_claim_agent
from beliefkit.memory.repository.feed import get_cursor_range
from beliefkit.memory.repository.names import suggest_fact_names
from beliefkit.memory.repository.namespace import SessionFactory
from beliefkit.memory.repository.refresh import load_stale_namespaces
from beliefkit.memory.repository.sources import is_owner_or_fixed
from beliefkit.memory.transactions import TransactionManager
from beliefkit.models.protocol import Embedder, Model

if TYPE_CHECKING:
    from beliefkit.memory.search.searcher import Searcher

_MAX_POOL_SIZE = 1_000


class Store(FactStore):
    """One namespace of a database. Threads can share the object, and processes can share the database.

    It has every method of `FactStore`, and the maintenance methods that need direct database access.

    Args:
        db: The path of a SQLite file, ":memory:" or a "postgresql://" URL. The first write creates the file
            and the tables.
        namespace: The namespace that the methods act on.
        policy: A policy name or object that overrides the `config` setting, for this object only.
        arbiter: A chat model that decides contested facts.
        embedder: An embedding model, with which `search` also matches by meaning.
        load_models: Load the models that `config` names. It is off by default, so that opening an untrusted
            database never runs a model.
        clock: A function that returns the current time.
        timeout: Seconds that a write waits for another writer's lock.
        pool_size: The maximum number of PostgreSQL connections. A quarter of them are reserved for reads.

    Raises:
        InvalidInput: An argument is invalid.
    """

    backup = Operation(maintenance.BackupRequest)
    restore = Operation(maintenance.RestoreRequest)
    check = Operation(maintenance.CheckRequest)
    stats = Operation(maintenance.StatsRequest)
    journal = Operation(maintenance.JournalRequest)

    def __init__(
        self,
        db: FilePath = "beliefkit.db",
        *,
        namespace: str = "default",
        policy: str | Policy | None = None,
        arbiter: Model | None = None,
        embedder: Embedder | None = None,
        load_models: bool = False,
        clock: Clock = get_system_time,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        pool_size: int = DEFAULT_POOL_SIZE,
    ) -> None:
        namespace = validation.check_name("namespace", namespace)
        resolved_policy = None if policy is None else resolve_policy(policy)
        pool_size = validation.check_count("pool_size", pool_size, _MAX_POOL_SIZE, minimum=2)
        database = Database(db, validation.check_timeout(timeout), pool_size)
        self._context = StoreContext(
            TransactionManager(database, namespace, resolved_policy, clock),
            ModelCache(arbiter, embedder, use_config=load_models),
        )
        self._owns_database = True

    def execute_request(self, request: Request[ResultT]) -> ResultT:
        return cast(ResultT, get_handler(type(request))(self._context, request))

    def namespace(self, name: str) -> Self:
        return self._create_view(self._context.with_namespace(validation.check_name("namespace", name)))

    def close(self) -> None:
        if self._owns_database:
            self._context.database.close()

    @property
    def location(self) -> str:
        """The path or URL of the database, without any password."""
        return self._context.database.name

    @property
    def tokens(self) -> "LocalTokenStore":
        """The namespace's access tokens, with the methods `create`, `list`, `revoke` and `check`."""
        return LocalTokenStore(self)

    def _create_view(self, context: StoreContext) -> Self:
        view = copy(self)
        view._context, view._owns_database = context, False
        return view


class LocalTokenStore(TokenStore):
    """The access tokens of a `Store`, which can also verify a secret."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._store = store

    def check(self, secret: str) -> Token | None:
        """Look up a token by its secret, in any namespace.

        Args:
            secret: The secret that `create` returned.

        Returns:
            The token, or None if it is unknown, expired or revoked.

        Raises:
            StorageError: The database cannot be read.
        """
        return get_token_manager(self._store._context).find_token_by_secret(secret)


# The functions below serve the CLI and the servers, and are not part of the public API.


def get_session_factory(store: Store) -> SessionFactory:
    """Return the factory of transactions on the namespace of `store`."""
    return store._context.transactions


def get_searcher(store: Store) -> "Searcher":
    """Return the searcher that `store.search` uses."""
    return store._context.get_searcher()


def get_store_time(store: Store) -> datetime:
    """Return the time on the clock of `store`."""
    return parse_time(store._context.transactions.clock())


def load_cursor_range(store: Store) -> range:
    """Return the valid cursors of the change feed of `store`."""
    with open_feed(store._context.transactions) as namespace:
        return get_cursor_range(namespace)


def list_stale_namespaces(store: Store) -> list[str]:
    """Return the namespaces of the database for which `relearn_namespace` has work."""
    with store._context.database.transaction(write=False) as tx:
        return load_stale_namespaces(tx)


def relearn_namespace(store: Store) -> None:
    """Finish the namespace's refresh or interrupted job, whatever its size."""
    store._context.transactions.refresh_namespace(may_relearn_large=True)


def list_namespaces_with_pending_notes(store: Store) -> list[str]:
    """Return the namespaces of the database for which `compare_pending_notes` has work."""
    from beliefkit.memory.notes.detection import list_pending_namespaces

    with store._context.database.transaction(write=False) as tx:
        return list_pending_namespaces(tx)


def compare_pending_notes(store: Store) -> None:
    """Run one batch of each detection level."""
    store._context.detect_rivals()


def bind_token(store: Store, token: Token, namespace: str) -> Store:
    """Return a view on `namespace` that journals as `token`, and manages only narrower tokens."""
    return store._create_view(store.namespace(namespace)._context.with_token(token))


def suggest_similar_names(store: Store, entity: str, key: str | None) -> str:
    """Return a space and a sentence that suggests similar stored names, or "" if there are none."""
    entity, key = validation.check_name("entity", entity), validation.check_optional_name("key", key)
    with store._context.transactions("read", scopes=()) as namespace:
        return suggest_fact_names(namespace, entity, key)


def is_privileged_source(store: Store, source: str) -> bool:
    """Return whether `source` is an owner or has a fixed reliability."""
    with store._context.transactions("read", scopes=()) as namespace:
        return is_owner_or_fixed(namespace, source)


def find_belief_agents(store: Store, beliefs: Sequence[Belief]) -> list[str | None]:
    """Return the agent that recorded the strongest claim of each belief."""
    with store._context.transactions("read", scopes=()) as namespace:
        return [find_claim_agent(namespace, belief) for belief in beliefs]


def load_latest_beliefs(
    store: Store, *, entity: str | None, prefix: str | None, since: TimeInput | None, limit: int
) -> list[Belief]:
    """Return the `limit` most recently observed beliefs that pass the filters, newest first."""
    filters = BeliefFilters.from_options(entity, prefix, None, None, since)
    limit = validation.check_count("limit", limit, limits.SEARCH_RESULTS)
    with store._context.transactions("read") as namespace:
        return list_latest_beliefs(namespace, filters, limit)
