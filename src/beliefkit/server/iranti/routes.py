"""Iranti's HTTP routes. Its client puts `type/id` in paths unescaped, and ids may contain slashes."""

import json
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from beliefkit.server.auth import CallerAccess, schedule_request
from beliefkit.server.error_handlers import build_validation_error, extract_problems
from beliefkit.server.iranti import commands, graph, queries
from beliefkit.server.iranti.requests import (
    Assign,
    HistoryOptions,
    Ingest,
    LookupOptions,
    Register,
    Relate,
    SearchOptions,
    Write,
)
from beliefkit.server.iranti.serialization import Json
from beliefkit.server.scheduler import Workload


class _IrantiRoute(APIRoute):
    """A route that waits for a scheduler slot and reports validation errors in Iranti's format."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        is_write = "POST" in (self.methods or ())
        workload: Workload = "model" if self.name == "ingest" else "write" if is_write else "read"

        async def handle_request(request: Request) -> Response:
            await request.body()
            try:
                async with schedule_request(request, workload):
                    return await handle(request)
            except RequestValidationError as error:
                problems = extract_problems(error)
                error_body = {"error": str(build_validation_error(problems)), "code": "VALIDATION_ERROR"}
                body = json.dumps(error_body | {"field": str(problems[0]["loc"][0])})
                return Response(body, 400, media_type="application/json")

        return handle_request


router = APIRouter(tags=["Iranti"], route_class=_IrantiRoute)

_Type = Annotated[str, Path(examples=["person"])]
_Id = Annotated[str, Path(examples=["ada"])]
_Key = Annotated[str, Path(examples=["employer"])]
_IdAndKey = Annotated[str, Path(examples=["ada/employer"])]
_Agent = Annotated[str, Path(examples=["scribe"])]

_SUCCESS_RESPONSE = {"success": True}
_WORKING_MEMORY_ROUTES = {
    "POST": ("handshake", "reconvene", "attend", "observe", "checkpoint", "resume", "complete", "abandon"),
    "GET": ("sessions", "session/{agent:path}"),
}


@router.post("/kb/write")
def write(access: CallerAccess, body: Write) -> Json:
    return commands.write_fact(access, body)


@router.post("/kb/ingest")
def ingest(access: CallerAccess, body: Ingest) -> Json:
    """Needs a model: the one that `config arbiter` names."""
    if (model := access.store.config()["arbiter"]) is None:
        raise HTTPException(
            501,
            "Ingest needs a model. Name one with `beliefkit config arbiter openai/NAME` (or hf/REPO), "
            "or send each fact to /kb/write.",
        )
    return commands.ingest_text(access, body, model)


@router.get("/kb/query/{type}/{rest:path}")
def query(
    access: CallerAccess,
    type: _Type,
    rest: _IdAndKey,
    lookup: Annotated[LookupOptions, Query()],
    request: Request,
) -> Json | list[Json]:
    """`rest` is `id/key` for one fact, or `id` for all of an entity's."""
    name, slash, key = rest.rpartition("/")
    if not (slash and key):
        return queries.query_entity(access.store, f"{type}/{name if slash else key}")
    answer = queries.query_fact(access.store, f"{type}/{name}", key, lookup)
    if answer["found"] or request.query_params:
        return answer
    # The client always sends parameters when it queries one fact, so this may be an id with a slash.
    return queries.query_entity(access.store, f"{type}/{rest}") or answer


@router.get("/kb/history/{type}/{id:path}/{key}")
def history(
    access: CallerAccess, type: _Type, id: _Id, key: _Key, options: Annotated[HistoryOptions, Query()]
) -> list[Json]:
    return queries.query_history(access.store, f"{type}/{id}", key, options)


@router.get("/kb/search")
def search(access: CallerAccess, request: Annotated[SearchOptions, Query()]) -> Json:
    return {"results": queries.search_facts(access.store, request)}


@router.post("/kb/relate")
def relate(access: CallerAccess, body: Relate) -> Json:
    graph.add_relationship(access, body)
    return _SUCCESS_RESPONSE


@router.get("/kb/related/{type}/{id:path}/deep")
def related_deep(access: CallerAccess, type: _Type, id: _Id, depth: int = 2) -> list[Json]:
    return graph.list_related_entities(access.store, f"{type}/{id}", depth)


@router.get("/kb/related/{type}/{id:path}")
def related(access: CallerAccess, type: _Type, id: _Id) -> list[Json]:
    return graph.list_related_entities(access.store, f"{type}/{id}", 1)


@router.get("/memory/whoknows/{type}/{id:path}")
def who_knows(access: CallerAccess, type: _Type, id: _Id) -> list[Json]:
    return graph.list_contributors(access.store, f"{type}/{id}")


@router.post("/memory/maintenance")
def maintenance(access: CallerAccess) -> Json:
    """Reconciles, for an admin token. Nothing is archived and no ruling waits, so the counts are 0."""
    return {
        "expiredArchived": 0,
        "lowConfidenceArchived": 0,
        "escalationsProcessed": 0,
        "errors": [],
        "reconciliation": access.store.reconcile().model_dump() if access.admin else None,
    }


@router.post("/agents/register")
def register_agent(access: CallerAccess, body: Register) -> Json:
    graph.register_agent(access, body)
    return _SUCCESS_RESPONSE


@router.get("/agents")
def list_agents(access: CallerAccess) -> list[Json]:
    return graph.list_agent_profiles(access.store)


@router.get("/agents/{agent:path}")
def get_agent(access: CallerAccess, agent: _Agent) -> Json:
    return graph.get_agent_record(access.store, agent)


@router.post("/agents/{agent:path}/team")
def assign_to_team(access: CallerAccess, agent: _Agent, body: Assign) -> Json:
    graph.assign_agent_to_team(access, agent, body.team_id)
    return _SUCCESS_RESPONSE


def reject_working_memory(_: CallerAccess) -> None:
    raise HTTPException(
        501,
        "beliefkit keeps facts, not Iranti's working memory or sessions. "
        "Use search or query_all for what to put in a prompt.",
    )


for method, names in _WORKING_MEMORY_ROUTES.items():
    for route_name in names:
        router.add_api_route(
            f"/memory/{route_name}", reject_working_memory, methods=[method], include_in_schema=False
        )
