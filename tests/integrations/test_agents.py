"""The framework adapters in real agent runs, with scripted model replies. See also `tests/tools`."""

import asyncio
import json
import subprocess
import sys
import tomllib

import agents
import openai
import pydantic_ai
import pytest
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from beliefkit import InvalidInput, connect, connect_async
from beliefkit.integrations import openai_agents
from beliefkit.integrations import pydantic_ai as pydantic_adapter
from beliefkit.server.mcp.server import FactServer
from tests.conftest import ROOT
from tests.scripted_server import ScriptedServer, make_tool_call

CITY = {"entity": "sam", "key": "city"}
FRAMEWORKS = {"langgraph": "langgraph", "openai-agents": "agents", "pydantic-ai": "pydantic_ai"}


async def run_openai_agent(client, prompt, *memory, **options):
    adapter = openai_agents.AgentMemory(*memory, **options)
    model = agents.OpenAIChatCompletionsModel("scripted", client)
    config = agents.RunConfig(call_model_input_filter=adapter.add_context, tracing_disabled=True)
    agent = agents.Agent("helper", instructions="Be brief.", model=model, tools=adapter.tools)
    if not isinstance(prompt, str):
        prompt = [{"role": "user", "content": [{"type": "input_text", "text": text} for text in prompt]}]
    return json.dumps(
        (await agents.Runner.run(agent, prompt, run_config=config, max_turns=20)).to_input_list()
    )


async def run_pydantic_agent(client, prompt, *memory, **options):
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client))
    agent = pydantic_ai.Agent(model, name="helper", instructions="Be brief.")
    result = await agent.run(prompt, capabilities=[pydantic_adapter.AgentMemory(*memory, **options)])
    return result.all_messages_json().decode()


@pytest.fixture
def memory(tmp_path):
    with connect(tmp_path / "memory.db") as connection:
        yield connection


@pytest.fixture(params=[run_openai_agent, run_pydantic_agent])
def run_agent(request, memory):
    """Run an agent whose model makes one of `calls` per turn. Return the server, with the transcript."""

    def run_calls(*calls, prompt="Where do I live?", memory=memory, source="sam", **options):
        async def run_conversation():
            async with openai.AsyncOpenAI(base_url=server.url, api_key="scripted") as client:
                return await request.param(client, prompt, memory, source=source, **options)

        replies = iter([*(make_tool_call(*call) for call in calls), "Done."])
        with ScriptedServer(lambda _: next(replies)) as server:
            server.transcript = asyncio.run(run_conversation())
        server.results = [
            message["content"] for message in server.requests[-1]["messages"] if message["role"] == "tool"
        ]
        server.tools = {tool["function"]["name"]: tool["function"] for tool in server.requests[0]["tools"]}
        return server

    return run_calls


def iter_object_schemas(schema):
    if isinstance(schema, dict):
        yield from [schema] if schema.get("type") == "object" else ()
        schema = list(schema.values())
    for child in schema if isinstance(schema, list) else ():
        yield from iter_object_schemas(child)


def test_strict_schemas_match_the_mcp_tools(run_agent):
    tools = run_agent(source=["sam", "web"]).tools
    mcp_tools = {tool.name: tool for tool in asyncio.run(FactServer(None).list_tools())}
    assert tools.keys() == mcp_tools.keys()
    for name, tool in tools.items():
        assert tool["strict"] and tool["description"].split() == mcp_tools[name].description.split()
        (schema,) = iter_object_schemas(tool["parameters"])
        assert schema["additionalProperties"] is False and set(schema["required"]) == set(
            schema["properties"]
        )
        assert schema["properties"].keys() <= mcp_tools[name].input_schema["properties"].keys()
        assert all(field["description"] and "default" not in field for field in schema["properties"].values())
    assert tools["write_fact"]["parameters"]["properties"]["source"]["enum"] == ["sam", "web"]


def test_context_is_reloaded_per_request_and_omitted_from_the_transcript(run_agent, memory):
    memory.write("sam", "city", "Lisbon", "sam")
    server = run_agent(("write_fact", CITY | {"value": "Braga", "valid_from": "2025-03-01"}), about="sam")
    for request, city in zip(server.requests, ("Lisbon", "Braga"), strict=True):
        contents = [message["content"] for message in request["messages"]]
        preamble = "\n".join(contents[: contents.index("Where do I live?")])
        assert preamble.startswith("Be brief.") and f"sam city: {city}" in preamble
        assert json.dumps(request).count("<memory>") == 1
    assert "<memory>" not in server.transcript
    assert json.loads(memory.export(claims=True, format="json"))[-1]["agent"] == "helper"


def test_empty_store_adds_no_context(run_agent):
    assert len(run_agent().requests[0]["messages"]) == 2


def test_context_query_uses_the_end_of_a_long_multipart_message(run_agent, memory):
    memory.write("Acme", "owner", "Dana", "crm")
    (request,) = run_agent(
        prompt=["word " * 3_000, "Who owns Acme?"], memory=connect_async(memory.location)
    ).requests
    assert "Acme owner: Dana" in json.dumps(request["messages"])


def test_note_is_stored_under_the_about_entity(run_agent, memory):
    run_agent(("write_note", {"text": "Has been to Oslo."}), about="person/sam")
    assert [belief.value for belief in memory.read_all("person/sam")] == ["Has been to Oslo."]


def test_every_tool_works(run_agent, memory):
    memory.write("sam", "city", "Madrid", "web", confidence=40)
    results = run_agent(
        ("write_fact", CITY | {"value": "Braga", "confidence": None, "valid_from": None}),
        ("read_facts", {"entity": "sam"}),
        ("search_facts", {"query": "city"}),
        ("explain_fact", CITY),
        ("fact_history", CITY),
        ("get_context", {"query": "Which city?"}),
        ("follow_facts", {"entity": "sam", "keys": ["city"]}),
        ("search_facts", {"query": ""}),
        ("retract_fact", CITY),
        ("forget_fact", CITY),
        ("write_note", {"text": "Has been to Oslo."}),
        ("write_fact", {"entity": "sam", "key": "pet", "value": "cat"}),
        ("write_fact", {"entity": "sam", "key": "pet", "value": "dog", "also": True}),
        ("write_fact", {"entity": "sam", "key": "pet", "value": "cat", "deny": True}),
    ).results
    assert all("Braga" in result for result in results[:8]) and "Madrid" in results[8]
    assert [belief.value for belief in memory.beliefs()] == ["Madrid", "Has been to Oslo.", ["dog"]]
    assert "Braga" not in memory.export(claims=True)


def test_tool_errors_are_returned_to_the_model(run_agent, memory):
    claim = CITY | {"value": "Braga", "source": "sam"}
    results = run_agent(
        ("write_fact", claim | {"confidence": 0.9}),
        ("write_fact", claim | {"source": "crm"}),
        ("write_fact", claim | {"force": True}),
        ("retract_fact", CITY | {"source": "web"}),
        source=["sam", "web"],
    ).results
    for result, expected_text in zip(
        results, ("did you mean 90", "'sam', 'web'", "force", "no claim"), strict=True
    ):
        assert expected_text in result
    assert memory.beliefs() == []


def test_source_none_exposes_only_read_tools(run_agent):
    write_tools = run_agent().tools.keys() - run_agent(source=None).tools.keys()
    assert write_tools == {"write_fact", "write_note", "retract_fact", "forget_fact"}
    with pytest.raises(InvalidInput, match="source"):
        run_agent(source=[])


def test_unreadable_store_stops_the_run(run_agent, tmp_path):
    (tmp_path / "memory.db").write_text("This is no database. " * 100)
    with pytest.raises(InvalidInput, match="not a beliefkit database"):
        run_agent()


def test_frameworks_are_optional_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert FRAMEWORKS.keys() <= project["optional-dependencies"].keys()
    assert not [name for name in project["dependencies"] if name.startswith((*FRAMEWORKS, "langchain"))]
    program = f"""
import importlib, sys
sys.modules.update(dict.fromkeys({list(FRAMEWORKS.values())}))
import beliefkit
beliefkit.connect(":memory:").write("a", "k", 1, "s")
for extra in {list(FRAMEWORKS)}:
    try:
        importlib.import_module("beliefkit.integrations." + extra.replace("-", "_"))
    except beliefkit.InvalidInput as error:
        print(error)
"""
    stdout = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert all(f"'.[{extra}]'" in stdout for extra in FRAMEWORKS)


@pytest.mark.parametrize(
    "items",
    [[{"role": "user", "content": "Where do I live?"}], [{"type": "function_call_output", "output": "{}"}]],
)
def test_openai_context_adds_no_conversation_item(memory, items):
    memory.write("sam", "city", "Lisbon", "sam")
    adapter = openai_agents.AgentMemory(memory, source="sam", about="sam")
    model_input = agents.run.ModelInputData(input=items, instructions="Be brief.")
    result = asyncio.run(adapter.add_context(agents.run.CallModelData(model_input, None, None)))
    assert result.input == items
    assert result.instructions.startswith("Be brief.\n\n") and "sam city: Lisbon" in result.instructions
