"""Iranti's four MCP tools. They use Iranti's argument names, and agents read their docstrings."""

import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field, ValidationError

from beliefkit.common.strict_json import parse_json
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.reads.reply_size import limit_reply_size
from beliefkit.server.error_handlers import build_validation_error
from beliefkit.server.iranti import commands, queries
from beliefkit.server.iranti.requests import HistoryOptions, LookupOptions, QueryModel, SearchOptions, Write
from beliefkit.server.iranti.serialization import Json
from beliefkit.server.mcp.errors import convert_tool_errors
from beliefkit.server.mcp.tools import AccessResolver

RequestT = TypeVar("RequestT", bound=QueryModel)


class IrantiTools:
    def __init__(self, current_access: AccessResolver) -> None:
        self._access = current_access

    def iranti_write(
        self,
        ctx: Context,
        entity: str,
        key: str,
        valueJson: str,
        summary: str,
        confidence: int = 85,
        source: str = "",
        agent: str = "",
        agentId: str = "",
        validFrom: str = "",
        requestId: str = "",
        propertiesJson: str = "",
    ) -> CallToolResult:
        """Record one fact about an entity, named as type/id. `valueJson` is the value, written as JSON.

        Credit whoever said it as the `source`, and give `validFrom` when something changed. Never write
        back what you only read from this memory. Confidence runs from 0 to 100.
        """
        access = self._access(ctx)
        source = source or os.environ.get("IRANTI_MCP_DEFAULT_SOURCE", "")
        request = _validate_request(
            Write,
            entity=entity,
            key=key,
            value=parse_json(valueJson),
            summary=summary,
            confidence=confidence,
            source=source or (access.resolve_source(None) if access.sources else "ClaudeCode"),
            agent=agent or agentId or os.environ.get("IRANTI_MCP_DEFAULT_AGENT") or "claude_code",
            validFrom=validFrom or None,
            requestId=requestId or None,
            properties=parse_json(propertiesJson) if propertiesJson else None,
        )
        return _build_result(commands.write_fact(access, request))

    def iranti_query(self, ctx: Context, entity: str, key: str) -> CallToolResult:
        """Read what is believed about one key of an entity, named as type/id. If it is contested, say so."""
        return _build_result(
            queries.query_fact(self._access(ctx).store, entity, key, _validate_request(LookupOptions))
        )

    def iranti_search(
        self,
        ctx: Context,
        query: str,
        entityType: str = "",
        entityId: str = "",
        limit: int = 10,
        lexicalWeight: float = 0.45,
        vectorWeight: float = 0.55,
        minScore: float = 0,
    ) -> CallToolResult:
        """Find current facts, best first, when you do not know the entity or key."""
        request = _validate_request(
            SearchOptions,
            query=query,
            entityType=entityType,
            entityId=entityId,
            limit=limit,
            lexicalWeight=lexicalWeight,
            vectorWeight=vectorWeight,
            minScore=minScore,
        )
        return _build_result(queries.search_facts(self._access(ctx).store, request))

    def iranti_history(
        self,
        ctx: Context,
        entity: str,
        key: str,
        limit: Annotated[int | None, Field(ge=1)] = None,
        includeExpired: bool = False,
        includeContested: bool = True,
    ) -> CallToolResult:
        """List each value that a fact has had, oldest first. `limit` keeps the oldest."""
        options = _validate_request(
            HistoryOptions, includeExpired=includeExpired, includeContested=includeContested
        )
        return _build_result(queries.query_history(self._access(ctx).store, entity, key, options)[:limit])


def add_iranti_tools(server: MCPServer, current_access: AccessResolver, read_only: bool) -> None:
    tools = IrantiTools(current_access)
    read_tools: list[Callable[..., CallToolResult]] = [
        tools.iranti_query,
        tools.iranti_search,
        tools.iranti_history,
    ]
    for tool in read_tools if read_only else [tools.iranti_write, *read_tools]:
        hints = ToolAnnotations(
            read_only_hint=tool in read_tools, destructive_hint=False, open_world_hint=False
        )
        function = convert_tool_errors()(limit_reply_size()(tool))
        server.add_tool(function, description=inspect.getdoc(tool), annotations=hints)


def _validate_request(model_class: type[RequestT], **fields: Any) -> RequestT:
    try:
        return model_class.model_validate(fields)
    except ValidationError as error:
        raise build_validation_error(error.errors()) from error


def _build_result(document: Json | list[Json]) -> CallToolResult:
    structured = {"result": document} if isinstance(document, list) else document
    return CallToolResult(content=[TextContent(text=encode_json(document))], structured_content=structured)
