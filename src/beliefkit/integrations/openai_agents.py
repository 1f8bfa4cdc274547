"""Adapter for the OpenAI Agents SDK."""

import asyncio
from collections.abc import Sequence
from typing import Any

from beliefkit.api.fact_store import FactStore
from beliefkit.client.async_client import AsyncFactStore
from beliefkit.common.errors import require_extra
from beliefkit.integrations.toolbox import Toolbox, ToolCallError
from beliefkit.tools.registry import ToolDefinition

with require_extra("openai-agents", "A memory for the OpenAI Agents SDK"):
    import agents
    from agents.run import CallModelData, ModelInputData

__all__ = ["AgentMemory"]


class AgentMemory:
    """Memory tools and prompt context for an agent of the OpenAI Agents SDK.

    Pass `tools` to the agent, and `RunConfig(call_model_input_filter=memory.add_context)` to the run.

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
        self._toolbox = Toolbox(memory, source, about, max_tokens)

    @property
    def tools(self) -> list[agents.Tool]:
        """The tools to pass to `agents.Agent`."""
        return [_build_function_tool(self._toolbox, tool) for tool in self._toolbox.list_tools()]

    async def add_context(self, call: CallModelData[Any]) -> ModelInputData:
        """Append the relevant beliefs to the instructions, which no history or hosted conversation stores.

        Args:
            call: The pending model call, which the SDK passes to `call_model_input_filter`.

        Returns:
            The model's input with the context appended, or unchanged if no belief is relevant.

        Raises:
            StorageError: If the store cannot be read.
        """
        # The SDK does not tell a filter whether the run has a hosted conversation, which stores every input
        # item beyond the reach of `forget`. After a tool call, such a run's input has no user message.
        items = call.model_data.input
        user_contents = [item.get("content") for item in items if item.get("role") == "user"]
        query = _extract_text(user_contents[-1]) if user_contents else ""
        context = await asyncio.to_thread(self._toolbox.load_context, query)
        instructions = "\n\n".join(filter(None, (call.model_data.instructions, context)))
        return ModelInputData(input=items, instructions=instructions or None)


def _build_function_tool(toolbox: Toolbox, tool: ToolDefinition) -> agents.FunctionTool:
    async def invoke_tool(context: Any, arguments: str) -> str:
        try:
            return await asyncio.to_thread(
                toolbox.call_tool, tool, arguments, getattr(context.agent, "name", None)
            )
        except ToolCallError as error:
            return f"Error: {error}"

    return agents.FunctionTool(
        tool.name, tool.description, toolbox.build_schema(tool), invoke_tool, strict_json_schema=True
    )


def _extract_text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
