"""Adapts the tool definitions to the MCP SDK, which runs each call on a worker thread."""

import inspect
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, Any

from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from beliefkit.api.results import Belief
from beliefkit.memory.reads.reply_size import limit_reply_size
from beliefkit.memory.store import (
    Store,
    find_belief_agents,
    get_store_time,
    load_latest_beliefs,
    suggest_similar_names,
)
from beliefkit.server.mcp.errors import convert_tool_errors
from beliefkit.server.permissions import Access
from beliefkit.tools.handlers import ToolHandlers
from beliefkit.tools.queries import StoreQueries
from beliefkit.tools.registry import ToolDefinition

AccessResolver = Callable[[Context], Access]
"""Returns the permissions of a call's sender."""

ANNOTATIONS_BY_EFFECT = {
    "read": ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False),
    "append": ToolAnnotations(
        read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=False
    ),
    "remove": ToolAnnotations(
        read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False
    ),
}


class LocalStoreQueries(StoreQueries):
    """Answers the tools' supplementary queries from the database of a `Store` in this process."""

    _store: Store

    def get_current_time(self) -> datetime:
        return get_store_time(self._store)

    def suggest_names(self, entity: str, key: str | None) -> str:
        return suggest_similar_names(self._store, entity, key)

    def load_agents(self, beliefs: Sequence[Belief]) -> Sequence[str | None]:
        return find_belief_agents(self._store, beliefs)

    def list_latest_beliefs(
        self, *, entity: str | None, prefix: str | None, since: datetime | None, limit: int
    ) -> list[Belief]:
        return load_latest_beliefs(self._store, entity=entity, prefix=prefix, since=since, limit=limit)


def build_tool_function(
    tool: ToolDefinition, get_access: AccessResolver, *, uses_tokens: bool
) -> Callable[..., CallToolResult]:
    """Return a function that runs `tool`, with the signature from which the SDK derives its schemas.

    Args:
        tool: The tool to run.
        get_access: Returns the caller's permissions.
        uses_tokens: Whether callers authenticate with tokens. If False, the only caller is the client that
            started this process.
    """
    # The SDK's output schema wraps every type but a model in {"result": ...}.
    is_model = inspect.isclass(tool.record_type) and issubclass(tool.record_type, BaseModel)

    def run_tool(ctx: Context, **arguments: Any) -> CallToolResult:
        with convert_tool_errors(), limit_reply_size():
            access = get_access(ctx)
            if tool.handler is ToolHandlers.forget_fact and uses_tokens and access.sources is None:
                # A token for any source could erase every source's claims, one fact at a time.
                access.require_admin()
            handlers = ToolHandlers(
                access.store,
                LocalStoreQueries(access.store),
                access.resolve_source,
                access.agent,
                erases_only_own_claims=access.has_implicit_sources,
            )
            result = tool.handler(handlers, **arguments)
        return CallToolResult(
            content=[TextContent(text=text) for text in result.text_blocks],
            structured_content=to_jsonable_python(result.record if is_model else {"result": result.record}),
        )

    run_tool.__name__ = tool.name
    run_tool.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.signature(run_tool).parameters["ctx"], *tool.parameters.values()],
        return_annotation=Annotated[CallToolResult, tool.record_type],
    )
    return run_tool
