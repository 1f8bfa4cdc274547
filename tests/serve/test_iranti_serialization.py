"""Test requests that Iranti's Python client cannot send: malformed ones, and MCP calls."""

import asyncio
import json
from urllib.parse import quote

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import Client

from beliefkit import Store
from beliefkit.memory.iranti.ids import fold_id
from beliefkit.server.iranti.tools import add_iranti_tools
from beliefkit.server.mcp.server import FactServer
from beliefkit.server.permissions import Access

SOURCE_FIELDS = {"entity": "ship/tern", "confidence": 80, "source": "ais", "agent": "scout"}
WRITE_BODY = SOURCE_FIELDS | {"key": "port", "value": "Oslo", "summary": "In Oslo"}
BODIES = {
    "/kb/write": WRITE_BODY | {"properties": {}, "validFrom": "2020-01-01", "requestId": None},
    "/kb/relate": {"fromEntity": "a/b", "relationshipType": "R", "toEntity": "c/d", "createdBy": "x"},
    "/agents/register": {
        "agentId": "x",
        "name": "X",
        "description": "",
        "capabilities": [],
        "properties": {},
    },
    "/agents/x/team": {"teamId": "blue"},
}
EDGE_CASE_VALUES = [
    None,
    True,
    -1,
    1e308,
    10**40,
    "",
    " ",
    "\x00",
    "\ud800",
    "-/-",
    "İ" * 200,
    "0001-01-01",
    [],
    {"\x00": 1},
]


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, headers={"X-Iranti-Key": server.create_token()}) as client:
        yield client


def test_validation_error_names_field(http):
    for change in ({"validUntil": "2030-01-01"}, {"confidence": "80"}, {"value": "x" * 100_000}):
        reply = http.post("/kb/write", json=WRITE_BODY | change)
        assert reply.status_code == 400
        assert (reply.json()["code"], reply.json()["field"]) == ("VALIDATION_ERROR", *change)


def test_single_fact_query_needs_no_parameters(http):
    assert http.get("/kb/query/ship/tern/port").json()["found"] is False
    http.post("/kb/write", json=WRITE_BODY)
    assert http.get("/kb/query/ship/tern/port").json()["value"] == "Oslo"


def test_no_input_causes_server_error(http):
    for path, body in BODIES.items():
        assert http.post(path, json=body).status_code == 200
        for mutated_body in [
            *EDGE_CASE_VALUES,
            *(body | {field: edge_case} for field in body for edge_case in EDGE_CASE_VALUES),
        ]:
            reply = http.post(
                path, content=json.dumps(mutated_body), headers={"Content-Type": "application/json"}
            )
            assert reply.status_code in (200, 400), (path, mutated_body)
    for path in (
        *("/kb/query/{0}/{0}", "/kb/query/a/b/{0}", "/kb/query/ship/tern/port?asOf={0}", "/agents/{0}"),
        *("/kb/history/{0}/b/{0}", "/kb/related/{0}/b", "/kb/related/a/b/deep?depth={0}"),
        *("/memory/whoknows/{0}/b", "/kb/search?query={0}", "/kb/search?query=a&minScore={0}"),
        *("/kb/search?query=oslo&entityType={0}&entityId={0}", "/kb/search?query=oslo&entityId={0}"),
    ):
        for edge_case in ("\x00", " ", "nan", "é" * 900, "9999-12-31T23:59:59.999Z", "a\x00"):
            assert http.get(path.format(quote(edge_case))).status_code in (200, 400, 404), (path, edge_case)


@settings(max_examples=300)
@given(
    st.sampled_from(["ship", "project"]), st.lists(st.sampled_from(["the", "Project", *"_-/aZ"])).map("".join)
)
def test_id_normalization_is_idempotent(entity_type, name):
    assert fold_id(entity_type, fold_id(entity_type, name)) == fold_id(entity_type, name)


def call_tools(access, *calls):
    async def run_calls():
        async with Client(
            FactServer(lambda _: access, read_only=access.read_only, add_tools=add_iranti_tools)
        ) as client:
            return [await client.call_tool(f"iranti_{name}", arguments) for name, arguments in calls]

    return asyncio.run(run_calls())


FACT = {"entity": "ship/Tern", "key": "port"}


def test_write_query_search_and_history_tools(monkeypatch):
    monkeypatch.setenv("IRANTI_MCP_DEFAULT_AGENT", "scout")
    with Store(":memory:") as store:
        results = call_tools(
            Access(store, "mcp", None, False),
            ("write", FACT | {"valueJson": '"Oslo"', "summary": "In Oslo", "validFrom": "2020-01-01"}),
            (
                "write",
                FACT | {"valueJson": '{"at": "Kiel"}', "summary": "Kiel", "propertiesJson": '{"a": 1}'},
            ),
            ("query", FACT | {"agentId": "scout"}),
            ("search", {"query": "kiel", "entityType": "ship"}),
            ("history", FACT | {"limit": 1}),
        )
        documents = [json.loads(block.text) for result in results for block in result.content]
        first, second, fact, hits, history = documents
        assert [result.structured_content for result in results] == [
            *(first, second, fact, {"result": hits}, {"result": history})
        ]
        assert (first["action"], second["action"]) == ("created", "updated")
        assert (fact["value"], fact["source"], fact["confidence"]) == ({"at": "Kiel"}, "ClaudeCode", 85)
        assert (hits[0]["entity"], [row["value"] for row in history]) == ("ship/tern", ["Oslo"])
        assert store.read("ship/tern", "port").metadata == {"a": 1}
        assert store.why("ship/tern", "port").earlier_claims[0].agent == "scout"


def test_tools_enforce_caller_permissions():
    write_arguments = FACT | {"valueJson": "1", "summary": ""}
    with Store(":memory:") as store:
        (read_only_result,) = call_tools(
            Access(store, None, None, False, read_only=True), ("write", write_arguments)
        )
        assert read_only_result.is_error
        changes = ({"source": "captain"}, {"valueJson": "Oslo"}, {"entity": "tern"}, {})
        *rejections, write_result = call_tools(
            Access(store, None, ["ais"], False), *(("write", write_arguments | c) for c in changes)
        )
        for result, cause in zip(rejections, ("speak only for", "Not valid JSON", "entity"), strict=True):
            assert result.is_error
            assert cause in result.content[0].text
        assert write_result.structured_content["action"] == "created"
        assert store.read("ship/tern", "port").source == "ais"
