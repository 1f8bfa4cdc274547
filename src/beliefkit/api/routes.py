"""The HTTP route and permission of each request. The server and the remote client both follow this table."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from types import NoneType
from typing import Any, Literal, get_args

from beliefkit.api.requests import files, reads, review, settings, tokens, writes
from beliefkit.api.requests.base import Request, get_fields, get_result_type
from beliefkit.common.errors import InvalidInput


class Permission(Enum):
    """What a token needs in order to call a route."""

    READ = auto()
    """Any token. The route changes nothing."""
    SOURCE = auto()
    """A token that may write as the request's `source`."""
    ADMIN = auto()
    """An admin token."""
    ADMIN_ANY_SOURCE = auto()
    """An admin token that may write as any source."""
    SERVICE = auto()
    """A service token."""

    @property
    def needs_admin(self) -> bool:
        return self in (Permission.ADMIN, Permission.ADMIN_ANY_SOURCE)

    @property
    def requirement(self) -> str:
        """The sentence, after a space, that ends a route's description. It is empty for an ordinary token."""
        if self is Permission.SERVICE:
            return " It needs a service token."
        return " It needs an admin token." if self.needs_admin else ""


@dataclass(frozen=True, eq=False)
class Route:
    """One route under `/v1`. Its fields are those of `request_type`: a GET's query, or a POST's JSON body.

    Attributes:
        request_type: The request that the route executes.
        method: The HTTP method.
        path: The path after `/v1`.
        name: The OpenAPI operation id. Routes that share a method and path share a name.
        permission: What the caller's token needs.
        example: Arguments that the API page shows.
        only: The only fields that the route accepts, if it does not accept all.
        local_fields: Fields that are never sent, because they refer to the caller's files or models.
        required: Fields that are optional in Python, but required on this route.
        aliases: The HTTP name of each field whose Python name differs.
        description: The OpenAPI description, if the request's summary does not fit this route.
        is_slow: The work spans a namespace or calls a model, so a client multiplies its timeout.
    """

    request_type: type[Request[Any]]
    method: Literal["GET", "POST"]
    path: str
    name: str
    permission: Permission
    example: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    only: Collection[str] | None = None
    local_fields: Collection[str] = ()
    required: Collection[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    description: str | None = None
    is_slow: bool = False

    @property
    def result_type(self) -> Any:
        """The type of the request's result."""
        return get_result_type(self.request_type)

    @property
    def is_result_optional(self) -> bool:
        """Whether the result can be None, which the server reports as 404."""
        return NoneType in get_args(self.result_type)

    @property
    def field_names(self) -> list[str]:
        """The Python names of the fields that the route accepts."""
        names = get_fields(self.request_type) if self.only is None else self.only
        return [name for name in names if name not in self.local_fields]


READ, SOURCE, ADMIN, ADMIN_ANY_SOURCE, SERVICE = Permission
_ENTITY = {"entity": "person/ada"}
_FACT = _ENTITY | {"key": "employer"}
_CLAIM = _FACT | {"value": "MIT", "source": "hr"}
_SEARCH = {"query": "ada employer"}

# fmt: off
ROUTES: Mapping[str, tuple[Route, ...]] = {
    "Facts": (
        Route(writes.WriteRequest, "POST", "/claims", "write", SOURCE, _CLAIM),
        Route(writes.WriteManyRequest, "POST", "/claims/many", "write_many", SOURCE, {"claims": [_CLAIM]},
              is_slow=True),
        Route(writes.DenyRequest, "POST", "/denials", "deny", SOURCE, _CLAIM),
        Route(writes.WriteRequest, "POST", "/rulings", "rule", ADMIN, _CLAIM,
              description="Record a person's ruling, which holds until it is replaced, withdrawn or reset."),
        Route(reads.ReadAllRequest, "GET", "/beliefs", "read", READ, _ENTITY,
              description="With `entity` and `key`, read one belief, or respond 404. With `entity` alone, "
              "list its beliefs. Otherwise list the beliefs that pass the filters."),
        Route(reads.BeliefsRequest, "GET", "/beliefs", "read", READ),
        Route(reads.ReadRequest, "GET", "/beliefs", "read", READ),
        Route(reads.ReadManyRequest, "POST", "/beliefs/many", "read_many", READ, {"facts": [_FACT]}),
        Route(reads.WhyRequest, "GET", "/why", "why", READ, _FACT),
        Route(reads.HistoryRequest, "GET", "/history", "history", READ, _FACT),
        Route(reads.SearchRequest, "POST", "/search", "long_search", READ, _SEARCH, aliases={"query": "q"},
              description="Search the current beliefs, by metadata or with a query that is unfit for a URL."),
        Route(reads.SearchRequest, "GET", "/search", "search", READ, _SEARCH, aliases={"query": "q"},
              only=[name for name in get_fields(reads.SearchRequest) if name != "metadata"]),
        Route(writes.RetractRequest, "POST", "/retract", "retract", SOURCE, _FACT | {"source": "hr"}),
    ),
    "Recall": (
        Route(writes.NoteRequest, "POST", "/notes", "note", SOURCE,
              {"text": "Ada is giving a talk in May.", "about": "person/ada", "source": "hr"}),
        Route(writes.RememberRequest, "POST", "/remember", "remember", SOURCE,
              {"messages": [{"role": "user", "content": "I moved to Porto."}], "source": "hr"},
              local_fields=["model"], is_slow=True),
        Route(reads.ContextRequest, "POST", "/context", "context", READ, {"query": "Where does Ada work?"}),
        Route(reads.FollowRequest, "GET", "/follow", "follow", READ, _ENTITY | {"keys": "employer"}),
        Route(reads.ChangesRequest, "GET", "/changes", "changes", READ, is_slow=True),
        Route(reads.ChangesRequest, "GET", "/changes/stream", "stream_changes", READ,
              only=["after", "prefix", "key"],
              description="Stream the changes as server-sent events, whose ids are their cursors."),
        Route(reads.EntitiesRequest, "GET", "/entities", "entities", READ),
    ),
    "Administration": (
        Route(review.ReviewRequest, "GET", "/review", "review", READ, local_fields=["out"]),
        Route(review.ReviewCountsRequest, "GET", "/review/counts", "review_counts", READ),
        Route(review.AuditRequest, "GET", "/audit", "audit", READ, is_slow=True),
        Route(settings.TrustRequest, "GET", "/trust", "read_trust", READ, only=["source", "key"],
              description="Read the sources' records, overall and by key.", is_slow=True),
        Route(settings.TrustRequest, "POST", "/trust", "change_trust", ADMIN,
              {"source": "hr", "reliability": 0.9}, required=["source"], is_slow=True),
        Route(settings.OwnerRequest, "GET", "/owner", "read_owners", READ, only=[],
              description="List the owners.", is_slow=True),
        Route(settings.OwnerRequest, "POST", "/owner", "change_owner", ADMIN,
              {"source": "hr", "key": "employer"}, required=["source"], is_slow=True),
        Route(settings.SchemaRequest, "GET", "/schema", "read_schema", READ, {"key": "employer"},
              only=["key", "suggest"], description="Read a key's schema, or the suggestions.", is_slow=True),
        Route(settings.SchemaRequest, "POST", "/schema", "change_schema", ADMIN,
              {"key": "employer", "half_life": "180d", "dates": "none"}, is_slow=True),
        Route(settings.ConstraintRequest, "GET", "/constraint", "read_constraints", READ, only=["name"],
              description="List the constraints, or read one."),
        Route(settings.ConstraintRequest, "POST", "/constraint", "change_constraint", ADMIN,
              {"name": "closed", "forbid": ["status == 'closed'", "tasks > '0'"]}, required=["name"],
              is_slow=True),
        Route(settings.MergeRequest, "POST", "/merge", "merge", ADMIN, {"a": "person/ada", "b": "Ada L."},
              is_slow=True),
        Route(settings.UnmergeRequest, "POST", "/unmerge", "unmerge", ADMIN, {"b": "Ada L."}, is_slow=True),
        Route(settings.SeparateRequest, "POST", "/separate", "separate", ADMIN,
              _ENTITY | {"a": "Ada mentors Bo.", "b": "Ada mentors Cy."}),
        Route(settings.MatchRequest, "GET", "/match", "read_matches", READ, only=["keys", "decided"],
              is_slow=True),
        Route(settings.MatchRequest, "POST", "/match", "apply_matches", ADMIN, is_slow=True),
        Route(settings.ConfigRequest, "GET", "/config", "read_config", READ, only=["name"],
              description="Read the namespace's settings.", is_slow=True),
        Route(settings.ConfigRequest, "POST", "/config", "change_config", ADMIN,
              {"name": "policy", "value": "evidence"}, required=["name", "value"], is_slow=True,
              description="Choose the policy, or disable a model. A request cannot name a model."),
        Route(writes.ResetRequest, "POST", "/reset", "reset", ADMIN, _ENTITY),
        Route(writes.ForgetRequest, "POST", "/forget", "forget", ADMIN, _ENTITY, is_slow=True),
        Route(settings.ReconcileRequest, "POST", "/reconcile", "reconcile", ADMIN, is_slow=True),
    ),
    "Files": (
        Route(files.ExportRequest, "GET", "/export", "export", READ, local_fields=["to"], is_slow=True),
        Route(files.ImportClaimsRequest, "POST", "/import", "import_claims", ADMIN_ANY_SOURCE,
              local_fields=["path", "model"], is_slow=True,
              description="Import all the claims of the file in the body, or none, and then reconcile."),
        Route(files.ImportsRequest, "GET", "/imports", "imports", READ),
        Route(files.UndoRequest, "POST", "/undo", "undo", ADMIN_ANY_SOURCE, is_slow=True),
    ),
    "Tokens": (
        Route(reads.ExistsRequest, "GET", "/token", "token", READ,
              description="Read the name, namespace and permissions of the caller's token."),
        Route(reads.NamespacesRequest, "GET", "/namespaces", "namespaces", READ),
        Route(tokens.ListTokensRequest, "GET", "/tokens", "list_tokens", SERVICE),
        Route(tokens.CreateTokenRequest, "POST", "/tokens", "create_token", SERVICE,
              {"name": "phone", "sources": ["hr"]}),
        Route(tokens.RevokeTokenRequest, "POST", "/tokens/revoke", "revoke_token", SERVICE,
              {"name": "phone"}),
    ),
}
"""The routes by OpenAPI tag. The API page lists them in this order, in which their examples all succeed."""
# fmt: on

ALL_ROUTES = tuple(route for routes in ROUTES.values() for route in routes)


def select_route(request_type: type[Request[Any]], argument_names: Collection[str]) -> Route:
    """Return the first route of `request_type` that accepts all of `argument_names`."""
    for route in ALL_ROUTES:
        if route.request_type is request_type and (route.only is None or {*argument_names} <= {*route.only}):
            return route
    raise InvalidInput(f"A server has no route for {request_type.__name__}. Execute it on a `Store`.")
