"""Adapter for pydantic-ai."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from beliefkit.api.fact_store import FactStore
from beliefkit.client.async_client import AsyncFactStore
from beliefkit.common.errors import require_extra
from beliefkit.integrations.toolbox import Toolbox, ToolCallError
from beliefkit.tools.registry import ToolDefinition

with require_extra("pydantic-ai", "A memory for pydantic-ai"):
    import pydantic_ai
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.messages import ModelRequest, TextContent, UserPromptPart
    from pydantic_ai.models import ModelRequestContext

__all__ = ["AgentMemory"]


class AgentMemory(AbstractCapability[Any]):
    """Memory tools and prompt context for a pydantic-ai agent.

    Pass it in the `capabilities` of an agent, or of a single run to use a different store for each user.

    Args:
        memory: The store, as returned by `connect` or `connect_async`, or a `Store`.
        source: The source that the model writes as, a list of sources that it chooses from, or None to
            expose only the tools that read.
        about: Entities that the context always covers, such as the user. If it is a single string, notes
            are stored under that entity too.
        max_tokens: The maximum length of the context, in tokens.

    Raises:
        InvalidInput: If `source` is an empty list or contains an invalid name.
    """

    def __init__(
        self,
        memory: FactStore | AsyncFactStore,
        *,
        source: str | Sequence[str] | None,
        about: str | Sequence[str] | None = None,
        max_tokens: int = 400,
    ) -> None:
        super().__init__()
        self._toolbox = Toolbox(memory, source, about, max_tokens)

    @classmethod
    def get_serialization_name(cls) -> None:
        """Return None, because an open store cannot be serialized into an agent spec."""

    def get_toolset(self) -> pydantic_ai.FunctionToolset[Any]:
        tools = [_build_tool(self._toolbox, tool) for tool in self._toolbox.list_tools()]
        return pydantic_ai.FunctionToolset(tools, id="beliefkit")

    async def before_model_request(
        self, ctx: pydantic_ai.RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Insert the relevant beliefs before the user's last message. The run's history omits them."""
        messages = list(request_context.messages)
        user_prompts = [
            (message_index, message, part_index, part)
            for message_index, message in enumerate(messages)
            if isinstance(message, ModelRequest)
            for part_index, part in enumerate(message.parts)
            if isinstance(part, UserPromptPart)
        ]
        for message_index, message, part_index, part in user_prompts[-1:]:
            if context := await asyncio.to_thread(self._toolbox.load_context, _extract_text(part)):
                parts = [*message.parts[:part_index], UserPromptPart(context), *message.parts[part_index:]]
                messages[message_index] = replace(message, parts=parts)
        return replace(request_context, messages=messages)


def _build_tool(toolbox: Toolbox, tool: ToolDefinition) -> pydantic_ai.Tool[Any]:
    async def invoke_tool(ctx: pydantic_ai.RunContext[Any], /, **arguments: Any) -> str:
        try:
            return await asyncio.to_thread(
                toolbox.call_tool, tool, arguments, ctx.agent.name if ctx.agent else None
            )
        except ToolCallError as error:
            raise ToolFailed(str(error)) from error

    framework_tool = pydantic_ai.Tool.from_schema(
        invoke_tool, tool.name, tool.description, toolbox.build_schema(tool), takes_ctx=True
    )
    framework_tool.strict = True
    return framework_tool


def _extract_text(part: UserPromptPart) -> str:
    items = [part.content] if isinstance(part.content, str) else part.content
    texts = (item.content if isinstance(item, TextContent) else item for item in items)
    return "\n".join(text for text in texts if isinstance(text, str))
