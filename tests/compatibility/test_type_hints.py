import inspect
import typing
from importlib import import_module

import beliefkit
import beliefkit.soba
from beliefkit.api import results
from beliefkit.memory.fusion.api import Combined
from beliefkit.memory.store import LocalTokenStore
from beliefkit.soba.runs.results import Report
from beliefkit.soba.trial import Trial

PUBLIC_NAMES = {
    "beliefkit": beliefkit.__all__,
    "beliefkit.soba": beliefkit.soba.__all__,
    "beliefkit.integrations.langgraph": ["BeliefStore"],
    "beliefkit.integrations.openai_agents": ["AgentMemory"],
    "beliefkit.integrations.pydantic_ai": ["AgentMemory"],
    "beliefkit.models.protocol": ["Embedder", "Message", "Model", "Prompt", "Reply"],
    "beliefkit.memory.policies.base": ["Decision", "Evidence", "Policy", "Vote"],
}
RESULT_TYPES = [*vars(results).values(), Combined, LocalTokenStore, Report, Trial]


def test_public_type_hints_resolve_at_runtime():
    exports = [
        getattr(import_module(module), name) for module, names in PUBLIC_NAMES.items() for name in names
    ]
    classes = {
        base
        for cls in filter(inspect.isclass, (*exports, *RESULT_TYPES))
        for base in cls.__mro__
        if base.__module__.startswith("beliefkit")
    }
    members = [
        getattr(cls, name, None)
        for cls in classes
        for name in vars(cls)
        if name == "__init__" or not name.startswith("_")
    ]
    functions = list(
        filter(inspect.isfunction, (getattr(member, "fget", member) for member in (*exports, *members)))
    )
    assert beliefkit.Store.write in functions
    for annotated in (*functions, *classes):
        typing.get_type_hints(annotated)
