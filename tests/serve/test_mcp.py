"""MCP-specific behavior, through the SDK's client in this process. See also `tests/tools`."""

import asyncio
import json
import threading

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from mcp import Client

from beliefkit import Store
from beliefkit.memory.core.timestamps import get_system_time
from beliefkit.server.mcp.server import FactServer
from beliefkit.server.permissions import Access
from tests.conftest import ROOT

FACT = {"entity": "person/ada", "key": "employer"}
CLAIM = {**FACT, "value": "MIT", "source": "hr"}
WRITE_TOOLS = {"write_fact", "write_note", "retract_fact", "forget_fact"}
READ_TOOLS = {"get_context", "follow_facts", "read_facts", "search_facts", "explain_fact", "fact_history"}


class McpClient:
    def __init__(self, store, sources=None, admin=False, uses_tokens=False):
        self.store = store
        self.server = FactServer(
            lambda _: Access(store, "bot", sources, admin=admin, read_only=False),
            sources=sources or (),
            uses_tokens=uses_tokens,
        )

    def send_request(self, request):
        async def connect_and_send():
            async with Client(self.server) as session:
                return await request(session)

        return asyncio.run(connect_and_send())

    def call_tool(self, tool, **arguments):
        result = self.send_request(lambda session: session.call_tool(tool, arguments))
        assert not result.is_error, result.content
        self.text_blocks = [text_block.text for text_block in result.content]
        return result.structured_content.get("result", result.structured_content)

    def get_summary(self, tool, **arguments):
        """Return the JSON summary that the model reads."""
        self.call_tool(tool, **arguments)
        return json.loads(self.text_blocks[0])

    def get_error(self, tool, **arguments):
        result = self.send_request(lambda session: session.call_tool(tool, arguments))
        assert result.is_error
        return result.content[0].text


@pytest.fixture
def client(tmp_path):
    with Store(tmp_path / "beliefkit.db") as store:
        yield McpClient(store)


def test_request_id_reused_for_another_claim_is_an_error(client):
    client.call_tool("write_fact", **CLAIM, request_id="r")
    assert "Nothing was recorded" in client.get_error(
        "write_fact", **CLAIM | {"value": "Yale"}, request_id="r"
    )


def test_structured_content_matches_cli_json(client, cli):
    client.call_tool("write_fact", **FACT, value="Yale", source="cv", valid_from="2020")
    verdict = client.call_tool(
        "write_fact", **CLAIM, valid_from="2025-03-01", metadata={"a": 1}, request_id="r"
    )
    assert verdict["action"] == "updated"
    flags = "--source=hr", "--agent=bot", "--valid-from=2025-03-01", '--metadata={"a": 1}', "--request-id=r"
    assert verdict == cli("write", *FACT.values(), "MIT", *flags, "--json").json
    for tool, arguments, command in [
        ("read_facts", FACT, ["read", *FACT.values()]),
        ("read_facts", {**FACT, "as_of": "2022"}, ["read", *FACT.values(), "--as-of=2022"]),
        ("read_facts", {"entity": "person/ada"}, ["read", "person/ada"]),
        ("search_facts", {"query": "employer"}, ["search", "employer"]),
        ("fact_history", FACT, ["history", *FACT.values()]),
    ]:
        cli_result = cli(*command, "--json")
        assert (cli_result.code, cli_result.json) == (0, client.call_tool(tool, **arguments))
    cli_explanation = cli("why", *FACT.values(), "--json").json
    explanation = client.call_tool("explain_fact", **FACT)
    assert cli_explanation.pop("would_change") and not explanation.pop("would_change")
    assert explanation == cli_explanation
    assert client.call_tool("retract_fact", **FACT, source="hr")["belief"]["value"] == "Yale"


def test_structured_content_is_empty_when_nothing_is_stored(client):
    assert client.call_tool("read_facts", **FACT) is None
    assert client.call_tool("explain_fact", **FACT) is None
    assert client.call_tool("read_facts", entity="nobody") == []
    assert client.call_tool("fact_history", **FACT) == []
    assert client.call_tool("search_facts", query="anything") == []


def test_read_names_the_agent_of_the_winning_claim(client):
    client.store.write(**CLAIM)
    assert "agent" not in client.get_summary("read_facts", **FACT)
    client.store.retract(**FACT, source=CLAIM["source"])
    assert client.get_summary("write_fact", **FACT, value="Yale", source="user")["belief"]["value"] == "Yale"
    assert (
        client.get_summary("read_facts", **FACT)["agent"]
        == client.get_summary("search_facts")[0]["agent"]
        == "bot"
    )


def test_read_tools_return_claims_and_notes(client):
    client.call_tool("write_fact", **CLAIM, observed_at="2024-05-01")
    client.call_tool(
        "write_fact", entity="MIT", key="city", value="Cambridge", source="web", observed_at="2025"
    )
    client.call_tool("write_note", text="Ada gave a talk on looms.", about="person/ada", source="hr")
    for query in ("", "*"):
        assert [hit["source"] for hit in client.get_summary("search_facts", query=query)] == [
            "hr",
            "web",
            "hr",
        ]
    assert [hit["key"] for hit in client.get_summary("search_facts", prefix="M", since="2024-06")] == ["city"]
    assert client.get_summary("read_facts", **FACT)["observed_at"] == "2024-05-01T00:00Z"
    assert (
        client.get_summary("follow_facts", entity="person/ada", keys=["employer", "city"])["value"]
        == "Cambridge"
    )
    text_block = client.call_tool("get_context", query="Which city does Ada work in?")["text"]
    assert client.text_blocks == [text_block] and "Cambridge" in text_block and "looms" in text_block


def test_empty_read_suggests_similar_names(client):
    client.call_tool("write_fact", entity="repo/shop", key="test_command", value="make", source="repo")
    assert client.get_summary("read_facts", entity="shop") == [] and "'repo/shop'" in client.text_blocks[1]
    assert client.get_summary("read_facts", entity="repo/shop", key="test-command") is None
    assert "'test_command'" in client.text_blocks[1]


def test_forget_is_limited_to_the_callers_sources(client):
    pin = {"entity": "sam", "key": "pin"}
    client.call_tool("write_fact", **pin, value="4471", source="sam")
    client.call_tool(
        "write_fact", entity="sam", key="phone", value="912", source="sam", summary="912, PIN 4471"
    )
    client.store.write(**pin, value="0000", source="bank")
    client.store.write(**pin, value="0000", source="sam", force=True)
    assert "sam" in McpClient(client.store, ("web",)).get_error("forget_fact", **pin, source="sam")
    assert "admin" in McpClient(client.store, uses_tokens=True).get_error("forget_fact", **pin, source="sam")
    assert client.get_summary("forget_fact", **pin, source="sam") == {
        "erased_claims": 1,
        "cleared_summaries": 1,
    }
    assert "4471" not in client.store.export(claims=True) + str(client.call_tool("fact_history", **pin))
    assert client.store.read(**pin).decided_by == "person"
    assert "no claim" in client.get_error("forget_fact", **pin, source="sam")


@pytest.mark.parametrize(
    "grant_privilege",
    [
        lambda store: store.owner("bank", key="iban"),
        lambda store: store.trust("bank", 0.9),
        lambda store: store.trust("bank", 0.9, key="iban"),
    ],
)
def test_privileged_source_must_be_listed(client, grant_privilege):
    fact = {"entity": "acme", "key": "iban", "source": "BANK"}
    client.store.write("acme", "iban", "PT50", "bank")
    grant_privilege(client.store)
    expected_export = client.store.export(claims=True)
    for tool, arguments in {
        "write_fact": fact | {"value": "XX00"},
        "write_note": {"text": "The IBAN changed.", "source": "bank"},
        "retract_fact": fact,
        "forget_fact": fact,
    }.items():
        assert "mcp --source" in client.get_error(tool, **arguments)
    assert client.store.export(claims=True) == expected_export
    client.call_tool("write_fact", **fact | {"source": "web"}, value="XX00")
    listed_client = McpClient(client.store, ["bank"])
    assert listed_client.get_summary("forget_fact", **fact)["erased_claims"] == 1


def test_forget_without_listed_sources_erases_only_own_claims(client):
    client.store.write(**CLAIM)
    client.store.write("person/ada", "title", "Dr", "hr", summary="Dr at Yale")
    expected_export = client.store.export(claims=True)
    assert "Erased 0 claims" in client.get_error("forget_fact", **FACT, source="hr")
    assert client.store.export(claims=True) == expected_export
    client.call_tool("write_fact", **CLAIM | {"value": "Yale"})
    assert "Erased 1 claim " in client.get_error("forget_fact", **FACT, source="hr")
    assert client.store.read(**FACT).value == "MIT"
    assert client.store.read("person/ada", "title").summary == "Dr at Yale"


@pytest.mark.parametrize(("sources", "required"), [(["sam"], False), (["sam", "repo"], True)])
def test_the_allowed_sources_are_in_the_schema(client, sources, required):
    tools = McpClient(client.store, sources).send_request(lambda session: session.list_tools()).tools
    for schema in (tool.input_schema for tool in tools if tool.name in WRITE_TOOLS):
        assert (schema["properties"]["source"]["enum"], "source" in schema["required"]) == (sources, required)


SCALARS = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
VALUES = st.recursive(
    SCALARS | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=4
)


@pytest.fixture(scope="module")
def shared_client():
    with Store(":memory:") as store:
        yield McpClient(store)


@settings(max_examples=15)
@given(VALUES | VALUES.map(json.dumps))
@example("007")
@example("42")
@example("true")
@example("null")
@example("[1]")
@example('{"a": 1}')
@example(42.0)
@example(False)
@example({"result": [1, None]})
def test_a_value_keeps_its_json_type(shared_client, value):
    returned_value = shared_client.call_tool("write_fact", **CLAIM | {"value": value})["belief"]["value"]
    stored_value = shared_client.store.read(**FACT).value
    assert json.dumps(returned_value) == json.dumps(stored_value) == json.dumps(value)
    assert shared_client.call_tool("retract_fact", **CLAIM | {"value": value})["belief"] is None


def test_names_that_look_like_json_stay_text(client):
    names = {"entity": "[1]", "key": "null", "source": "true", "summary": "{}"}
    belief = client.call_tool("write_fact", **names, value="x")["belief"]
    assert {name: belief[name] for name in names} == names
    assert client.call_tool("read_facts", entity="[1]", key="null") == belief
    assert "no claim for that value" in client.get_error(
        "retract_fact", entity="[1]", key="null", source="true", value="null"
    )


@pytest.mark.parametrize(
    ("override", "expected_text"),
    [
        ({"confidence": 0.9}, "did you mean 90?"),
        ({"value": "x" * 1_000_001}, "Split it"),
        ({"valid_from": "last spring"}, "Write it like 2025-03-04"),
        ({"source": ...}, "source"),
        ({"metadata": "note"}, "metadata should be a valid dictionary"),
    ],
)
def test_invalid_argument_does_not_create_the_database(client, override, expected_text):
    arguments = {name: value for name, value in (CLAIM | override).items() if value is not ...}
    assert expected_text in client.get_error("write_fact", **arguments)
    assert not client.store.exists()


def test_writes_are_limited_to_the_callers_sources(client):
    client.call_tool("write_fact", **CLAIM)
    single_source, two_sources = McpClient(client.store, ("cv",)), McpClient(client.store, ("cv", "ada"))
    assert single_source.call_tool("write_fact", entity="e", key="k", value=1)["belief"]["source"] == "cv"
    assert "ada" in two_sources.get_error("write_fact", **FACT, value="Yale")
    for limited_client in (single_source, two_sources):
        assert "cv" in limited_client.get_error("write_fact", **CLAIM | {"value": "Yale"})
        assert "cv" in limited_client.get_error("retract_fact", **FACT, source="hr")
    assert client.store.read(**FACT).value == "MIT"


def test_no_tool_creates_or_retracts_a_ruling(client):
    admin = McpClient(client.store, admin=True)
    client.store.write(**CLAIM, force=True)
    assert "no argument 'force'" in admin.get_error("write_fact", **CLAIM | {"value": "Yale"}, force=True)
    assert "no claim" in admin.get_error("retract_fact", **FACT, source="hr")
    assert client.store.read(**FACT).value == "MIT"


def test_the_store_is_called_off_the_event_loop():
    threads = set()

    def record_thread():
        threads.add(threading.current_thread())
        return get_system_time()

    with Store(":memory:", clock=record_thread) as store:
        McpClient(store).call_tool("write_fact", **CLAIM)
        McpClient(store).call_tool("read_facts", **FACT)
    assert threads
    assert threading.current_thread() not in threads


def test_every_tool_parameter_is_documented(client):
    tools = client.send_request(lambda session: session.list_tools()).tools
    assert {tool.name for tool in tools} == READ_TOOLS | WRITE_TOOLS
    manual = (ROOT / "docs" / "mcp.md").read_text(encoding="utf-8").splitlines()
    for tool in tools:
        (row,) = (line for line in manual if line.startswith(f"| `{tool.name}` |"))
        assert tool.description and tool.output_schema
        assert tool.annotations.read_only_hint == (tool.name in READ_TOOLS)
        for name, schema in tool.input_schema["properties"].items():
            assert schema["description"] and f"`{name}`" in row
