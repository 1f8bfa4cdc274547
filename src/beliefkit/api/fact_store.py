"""`FactStore`: the methods that the local store and all clients share."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from beliefkit.api.operation import Operation
from beliefkit.api.requests import files, reads, review, settings, tokens, writes
from beliefkit.api.requests.base import Request, ResultT
from beliefkit.api.results import Schema, Suggestion


class StoreOperations:
    """The methods of `FactStore` and `AsyncFactStore`."""

    exists = Operation(reads.ExistsRequest)
    write = Operation(writes.WriteRequest)
    write_many = Operation(writes.WriteManyRequest)
    deny = Operation(writes.DenyRequest)
    remember = Operation(writes.RememberRequest)
    note = Operation(writes.NoteRequest)
    read = Operation(reads.ReadRequest)
    read_many = Operation(reads.ReadManyRequest)
    read_all = Operation(reads.ReadAllRequest)
    why = Operation(reads.WhyRequest)
    history = Operation(reads.HistoryRequest)
    search = Operation(reads.SearchRequest)
    context = Operation(reads.ContextRequest)
    follow = Operation(reads.FollowRequest)
    beliefs = Operation(reads.BeliefsRequest)
    changes = Operation(reads.ChangesRequest)
    entities = Operation(reads.EntitiesRequest)
    namespaces = Operation(reads.NamespacesRequest)
    retract = Operation(writes.RetractRequest)
    reset = Operation(writes.ResetRequest)
    forget = Operation(writes.ForgetRequest)
    audit = Operation(review.AuditRequest)
    review_counts = Operation(review.ReviewCountsRequest)
    review = Operation(review.ReviewRequest)
    schema = Operation(settings.SchemaRequest)
    constraint = Operation(settings.ConstraintRequest)
    merge = Operation(settings.MergeRequest)
    unmerge = Operation(settings.UnmergeRequest)
    separate = Operation(settings.SeparateRequest)
    match = Operation(settings.MatchRequest)
    config = Operation(settings.ConfigRequest)
    trust = Operation(settings.TrustRequest)
    owner = Operation(settings.OwnerRequest)
    reconcile = Operation(settings.ReconcileRequest)
    import_claims = Operation(files.ImportClaimsRequest)
    imports = Operation(files.ImportsRequest)
    undo = Operation(files.UndoRequest)
    export = Operation(files.ExportRequest)


class TokenOperations:
    """The methods of `TokenStore` and `AsyncTokenStore`."""

    create = Operation(tokens.CreateTokenRequest)
    revoke = Operation(tokens.RevokeTokenRequest)
    list = Operation(tokens.ListTokensRequest)


class TokenStore(TokenOperations):
    """The access tokens of one namespace. Get it from `FactStore.tokens`."""

    def __init__(self, store: "FactStore") -> None:
        self.execute_request = store.execute_request


class FactStore(StoreOperations, ABC):
    """One namespace of a fact store, in a database or on a server. It is safe to share between threads.

    Sources make claims about facts, where a fact is an entity and a key. The store weighs the claims and
    holds one belief per fact. Get an instance from `connect`, or create a `Store`.

    A call with an invalid argument raises `InvalidInput` and changes nothing. Any call can raise
    `StorageError`, or its subclass `DatabaseBusy`. A call to a server can also raise `Unauthorized`,
    `Forbidden` and `TooManyRequests`, and raises `InvalidInput` if the request or its reply is over the
    server's size limit.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def execute_request(self, request: Request[ResultT]) -> ResultT:
        """Execute one request. Every store method calls this, so a subclass implements only this.

        Args:
            request: An instance of a class in `beliefkit.api.requests`.

        Returns:
            The result of the method that the request stands for.

        Raises:
            BeliefkitError: As documented for that method.
        """

    @abstractmethod
    def namespace(self, name: str) -> Self:
        """Return a view of the same store on another namespace.

        Args:
            name: The namespace, such as "user/1". The first write creates it.

        Returns:
            A store that shares this one's connections, and does not need to be closed.

        Raises:
            InvalidInput: `name` is blank or too long.
        """

    @abstractmethod
    def close(self) -> None:
        """Close the connections that this object opened. A `with` block calls this on exit."""

    @property
    @abstractmethod
    def location(self) -> str:
        """The path or URL of the database or server, without any password."""

    @property
    def tokens(self) -> TokenStore:
        """The namespace's access tokens, with the methods `create`, `list` and `revoke`."""
        return TokenStore(self)

    if TYPE_CHECKING:
        # The result type of `schema` depends on `suggest`, which a request class cannot express.
        @overload  # type: ignore[override,no-overload-impl,unused-ignore]
        def schema(self, key: str, *, suggest: Literal[False] = False, **options: Any) -> Schema: ...

        @overload
        def schema(
            self, key: str | None = None, *, suggest: Literal[True], **options: Any
        ) -> list[Suggestion]: ...
