"""One test suite for the agent tools, run through the MCP client and through each framework adapter."""

import asyncio
import json
import random
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

import agents
import pydantic_ai
import pytest
from agents.tool_context import ToolContext
from mcp import Client
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from beliefkit import Store, connect
from beliefkit.integrations import openai_agents
from beliefkit.integrations import pydantic_ai as pydantic_adapter
from beliefkit.server.mcp.server import FactServer
from beliefkit.server.mcp.tools import LocalStoreQueries
from beliefkit.server.permissions import Access
from beliefkit.tools import queries

SOURCES = ("hr", "user", "web")
FACT = {"entity": "person/ada", "key": "employer"}
CLAIM = {**FACT, "value": "MIT", "source": "hr"}
CONVENTION = {"entity": "repo/shop", "key": "convention", "source": "user"}


async def call_over_mcp(store, sources, name, arguments):
    server = FactServer(lambda _: Access(store, "bot", sources, admin=False), sources=sources)
    async with Client(server) as client:
        result = await client.call_tool(name, arguments)
    return result.is_error, "\n".join(block.text for block in result.content)


async def call_with_openai_agents(store, sources, name, arguments):
    (tool,) = (tool for tool in openai_agents.AgentMemory(store, source=sources).tools if tool.name == name)
    encoded = json.dumps(arguments)
    context = ToolContext(
        None, tool_name=name, tool_call_id="1", tool_arguments=encoded, agent=agents.Agent("bot")
    )
    text = await tool.on_invoke_tool(context, encoded)
    return text.startswith("Error: "), text


async def call_with_pydantic_ai(store, sources, name, arguments):
    replies = iter([ToolCallPart(name, arguments), TextPart("Done.")])
    agent = pydantic_ai.Agent(FunctionModel(lambda *_: ModelResponse([next(replies)])), name="bot")
    result = await agent.run("Go.", capabilities=[pydantic_adapter.AgentMemory(store, source=sources)])
    (tool_return,) = result.all_messages()[-2].parts
    return tool_return.outcome == "failed", tool_return.content


class ToolClient:
    """Calls tools through one interface, and returns what the model would read."""

    def __init__(self, call_tool):
        self._call_tool = call_tool

    def get_text(self, name, *, sources=SOURCES, expect_error=False, **arguments):
        is_error, text = asyncio.run(self._call_tool(sources, name, arguments))
        assert is_error == expect_error, text
        return text

    def get_json(self, name, **arguments):
        return json.loads(self.get_text(name, **arguments).split("\n")[0])

    def get_error(self, name, **arguments):
        return self.get_text(name, expect_error=True, **arguments)


@pytest.fixture(params=["mcp", "openai_agents", "pydantic_ai", "openai_agents-remote"])
def interface(request):
    return request.param


@pytest.fixture
def store(interface, request, tmp_path):
    is_remote = interface.endswith("remote")
    open_store = request.getfixturevalue("clients").serve_store if is_remote else Store
    with open_store(tmp_path / "memory.db") as store:
        yield store


@pytest.fixture
def tools(interface, store, request):
    call_tool = {"mcp": call_over_mcp, "pydantic_ai": call_with_pydantic_ai}.get(
        interface, call_with_openai_agents
    )
    with ExitStack() as stack:
        if interface.endswith("remote"):
            server = request.getfixturevalue("clients")
            store = stack.enter_context(connect(server.url, token=server.token, namespace="default"))
        yield ToolClient(partial(call_tool, store))


def test_reads_return_empty_results_when_nothing_is_stored(tools):
    assert tools.get_json("read_facts", **FACT) is None
    assert tools.get_json("explain_fact", **FACT) is None
    assert tools.get_json("follow_facts", entity="nobody", keys=["city"]) is None
    assert tools.get_json("read_facts", entity="nobody") == []
    assert tools.get_json("fact_history", **FACT) == []
    assert tools.get_json("search_facts", query="anything") == []
    assert "Nothing in memory" in tools.get_text("get_context", query="anything")


def test_write_reports_the_values_it_replaced(tools):
    created = tools.get_json("write_fact", **CONVENTION, value="ruff")
    assert created == {"action": "created", "belief": {"value": "ruff"}}
    updated = tools.get_json("write_fact", **CONVENTION, value="no pushes")
    assert updated["replaced"] == ["ruff"] and "also" in updated["advice"]
    assert len(json.dumps(updated)) < 160


def test_stated_change_reports_the_replaced_value_without_advice(tools):
    tools.get_json("write_fact", **CLAIM)
    result = tools.get_json("write_fact", **CLAIM | {"value": "Yale"}, valid_from="now")
    assert result == {"action": "updated", "belief": {"value": "Yale"}, "replaced": ["MIT"]}


def test_also_and_deny_edit_a_list(tools):
    tools.get_json("write_fact", **CONVENTION, value="no pushes")
    result = tools.get_json("write_fact", **CONVENTION, value="ruff", also=True)
    assert (result["belief"]["value"], "replaced" in result) == (["no pushes", "ruff"], False)
    result = tools.get_json("write_fact", **CONVENTION, value="ruff", deny=True)
    assert result["belief"]["value"] == ["no pushes"]


def test_expired_claim_gives_no_belief(tools):
    assert tools.get_json("write_fact", **CLAIM, valid_until="2020")["belief"] is None


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ({"valid_from": "2031-01-01"}, "cannot be combined with `valid_from`"),
        ({"valid_from": "garbage"}, "garbage"),
        ({"valid_until": "2031-01-01"}, "cannot be combined with `valid_until`"),
        ({"also": True}, "cannot be combined with `also`"),
    ],
)
def test_deny_rejects_arguments_it_cannot_apply(tools, store, arguments, expected_text):
    store.write(**CLAIM)
    assert expected_text in tools.get_error("write_fact", **CLAIM, deny=True, **arguments)
    assert store.read(**FACT).value == "MIT"


@pytest.mark.parametrize("deny", [False, True])
def test_confidence_of_one_returns_a_warning(tools, deny):
    assert "not a fraction" in tools.get_json("write_fact", **CLAIM, confidence=1, deny=deny)["warning"]


def test_note_returns_the_warning_about_a_similar_entity(tools, store):
    store.write(**CLAIM)
    assert "person/ada" in tools.get_json("write_fact", **CLAIM | {"entity": "Person/Ada"})["warning"]
    store.write("HR", "floor", 2, "web")
    assert "HR" in tools.get_json("write_note", text="Moves in May.", source="hr")["warning"]


def test_losing_source_is_not_told_how_to_win(tools):
    tools.get_json("write_fact", **CLAIM)
    correction = FACT | {"value": "Yale", "source": "user"}
    result = tools.get_json("write_fact", **correction, confidence=40)
    assert result["action"] == "outweighed" and "advice" not in result and "valid_from" not in str(result)
    assert "would_change" not in tools.get_json("explain_fact", **FACT)


def test_results_name_who_denies_and_who_claims_each_member(tools, store):
    store.write(**CLAIM)
    result = tools.get_json("write_fact", **CLAIM | {"source": "web"}, deny=True, confidence=30)
    assert result["dissenting_sources"] == ["web"]
    assert tools.get_json("read_facts", **FACT)["denials"] == [{"value": "MIT", "source": "web"}]
    assert tools.get_json("follow_facts", entity="person/ada", keys=["employer"])["dissenting_sources"] == [
        "web"
    ]
    store.write("sam", "allergy", "peanuts", "user")
    store.write("sam", "allergy", "shellfish", "hr", also=True)
    members = tools.get_json("read_facts", entity="sam", key="allergy")["members"]
    assert {member["value"]: member["sources"] for member in members} == {
        "peanuts": ["user"],
        "shellfish": ["hr"],
    }


def test_empty_query_lists_the_newest_beliefs_first(tools, store):
    for entity, key, year in [("a", "x", "2021"), ("b", "x", "2022"), ("b", "y", "2024"), ("c", "x", "2023")]:
        store.write(entity, key, 1, "hr", observed_at=year)

    def list_facts(**arguments):
        return [hit["entity"] + hit["key"] for hit in tools.get_json("search_facts", **arguments)]

    assert list_facts() == list_facts(query="") == list_facts(query="*") == ["by", "cx", "bx", "ax"]
    assert list_facts(limit=2) == ["by", "cx"]
    assert list_facts(entity="b") == list_facts(prefix="b") == ["by", "bx"]
    assert list_facts(entity="b", since="2023") == ["by"]
    assert "raise limit" in tools.get_text("search_facts", limit=2)


@pytest.mark.parametrize("seed", range(3))
def test_latest_beliefs_from_public_methods_match_the_database_query(seed, monkeypatch):
    monkeypatch.setattr(queries, "_PAGE_SIZE", 2)
    generator, start = random.Random(seed), datetime(2024, 1, 1, tzinfo=UTC)
    with Store(":memory:") as store:
        for entity in ("a1", "a2", "b1", "b2", "c1"):
            for key in "vwxyz":
                store.write(entity, key, 1, "hr", observed_at=start + timedelta(days=generator.randrange(8)))
        for _ in range(30):
            filters = {
                "entity": generator.choice([None, None, "a2"]),
                "prefix": generator.choice([None, "a", "b"]),
                "since": generator.choice([None, start + timedelta(days=4)]),
                "limit": generator.choice([1, 2, 5, 30]),
            }
            expected = LocalStoreQueries(store).list_latest_beliefs(**filters)
            assert queries.StoreQueries(store).list_latest_beliefs(**filters) == expected


def test_read_tools_return_what_was_written(tools, store):
    tools.get_json("write_fact", **CLAIM, observed_at="2024-05-01")
    tools.get_json("write_fact", entity="MIT", key="city", value="Cambridge", source="web")
    tools.get_json("write_note", text="Ada gave a talk on looms.", source="hr")
    assert tools.get_json("read_facts", **FACT)["observed_at"] == "2024-05-01T00:00Z"
    assert [belief["value"] for belief in tools.get_json("read_facts", entity="MIT")] == ["Cambridge"]
    assert [hit["source"] for hit in tools.get_json("search_facts", query="looms")] == ["hr"]
    assert (
        tools.get_json("follow_facts", entity="person/ada", keys=["employer", "city"])["value"] == "Cambridge"
    )
    assert tools.get_json("explain_fact", **FACT)["belief"]["value"] == "MIT"
    assert [period["value"] for period in tools.get_json("fact_history", **FACT)] == ["MIT"]
    assert "Cambridge" in tools.get_text("get_context", query="Which city does Ada work in?")


def test_retract_restores_another_sources_value(tools, store):
    store.write(**FACT, value="Yale", source="web", confidence=40)
    store.write(**CLAIM)
    assert tools.get_json("retract_fact", **FACT, source="hr")["belief"] == {"value": "Yale"}


def test_forget_erases_only_the_named_sources_claims(tools, store):
    store.write(**FACT, value="Yale", source="web")
    store.write(**CLAIM)
    counts, hint = tools.get_text("forget_fact", **FACT, source="hr").split("\n")
    assert json.loads(counts) == {"erased_claims": 1, "cleared_summaries": 0} and "remain" in hint
    assert "MIT" not in store.export(claims=True) and store.read(**FACT).value == "Yale"
    assert "no claim" in tools.get_error("forget_fact", **FACT, source="hr")


def test_value_keeps_its_json_type(tools, store):
    for index, value in enumerate(["007", "[1]", "null", 7, 7.5, 42.0, True, ["a", 1]]):
        tools.get_json("write_fact", **CLAIM | {"key": f"key-{index}", "value": value})
        assert repr(store.read("person/ada", f"key-{index}").value) == repr(value)


def test_invalid_argument_names_the_fix_without_writing(tools, store):
    for override, expected_text in [
        ({"confidence": 0.9}, "90"),
        ({"confidence": True}, "0 to 100"),
        ({"confidence": "high"}, "0 to 100"),
        ({"value": None}, "retract"),
        ({"valid_from": "last spring"}, "Today is 20"),
        ({"validFrom": "2025"}, "It takes: entity, key, value, source, confidence, observed_at, valid_from"),
        ({"force": True}, "no argument 'force'"),
        ({"entity": " "}, "blank"),
        ({"entity": 7}, "The argument entity should be a valid string, not 7."),
        ({"depends_on": ["ada", "city"]}, "The argument depends_on[0] should be a valid list, not 'ada'."),
        ({"key": ...}, "The argument key is missing: add it."),
        ({"source": ...}, "'hr', 'user'"),
        ({"source": "crm"}, "'hr', 'user'"),
    ]:
        arguments = {name: value for name, value in (CLAIM | override).items() if value is not ...}
        assert expected_text in tools.get_error("write_fact", **arguments)
    assert store.beliefs() == []


def test_single_source_is_the_default(tools, store):
    tools.get_json("write_fact", sources=("hr",), **FACT, value="MIT")
    assert store.read(**FACT).source == "hr"
    assert "'web'" in tools.get_error("retract_fact", sources=("web",), **FACT, source="hr")
    assert store.read(**FACT).value == "MIT"


def test_conclusion_is_suspended_when_its_premise_changes(tools):
    tools.get_json("write_fact", **CONVENTION, value="no pushes")
    premise = [CONVENTION["entity"], CONVENTION["key"]]
    conclusion = CONVENTION | {"key": "workflow"}
    tools.get_json("write_fact", **conclusion, value="pull requests", depends_on=[premise])
    tools.get_json("write_fact", **CONVENTION, value="pushes allowed")
    explanation = tools.get_json("explain_fact", entity=premise[0], key="workflow")
    assert explanation["premises"][0]["status"] == "changed" and not explanation.get("belief")
    assert '[["repo/shop","workflow"]]' in tools.get_text("forget_fact", **CONVENTION)


def test_note_result_names_the_note_that_it_replaces(tools):
    old = tools.get_json("write_note", text="I live in Lisbon.", source="user")
    assert old["key"] in tools.get_json("write_note", text="I live in Berlin.", source="user")["reason"]
