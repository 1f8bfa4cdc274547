"""MCP at /mcp on a real server, driven by the SDK's client."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from beliefkit import Store
from tests.serve.conftest import run_server

FACT = {"entity": "ada", "key": "city"}


@asynccontextmanager
async def connect_client(server, token, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def post_tool_call(server, token, tool, arguments, **headers):
    """Send one tool call without a preceding handshake."""
    headers["Accept"] = "application/json, text/event-stream"
    if token:
        headers["Authorization"] = f"Bearer {token}"
    call = {"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    return httpx2.post(f"{server.url}/mcp", json={"jsonrpc": "2.0", **call}, headers=headers, timeout=60)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_concurrent_callers_keep_their_own_identity(server, mode):
    tokens = {name: server.create_token([name], namespace=name, name=f"bot-{name}") for name in "abc"}

    async def write_and_read(name):
        async with connect_client(server, tokens[name], mode=mode) as client:
            claims = [{"entity": "ada", "key": f"{name}{index}", "value": "[1]"} for index in range(5)]
            await asyncio.gather(*(client.call_tool("write_fact", claim) for claim in claims))
            error_result = await client.call_tool("write_fact", {**claims[0], "source": "other"})
            assert "may speak only for" in error_result.content[0].text
            return (await client.call_tool("read_facts", {"entity": "ada"})).structured_content["result"]

    async def run_concurrently():
        return await asyncio.gather(*map(write_and_read, tokens))

    for name, beliefs in zip(tokens, asyncio.run(run_concurrently()), strict=True):
        assert [(belief["key"], belief["source"], belief["value"]) for belief in beliefs] == [
            (f"{name}{index}", name, "[1]") for index in range(5)
        ]
        rows = map(json.loads, server.store.namespace(name).export(claims=True).splitlines())
        assert {row["agent"] for row in rows if "agent" in row} == {f"bot-{name}"}


def test_every_request_requires_a_valid_token(server):
    revoked_token, claim = server.create_token(["ada"], name="old"), {**FACT, "value": "Porto"}
    assert post_tool_call(server, revoked_token, "read_facts", FACT).status_code == 200
    server.store.tokens.revoke("old")
    for token in (revoked_token, None, "bk_unknown"):
        response = post_tool_call(server, token, "write_fact", claim)
        assert response.status_code == 401
        assert "tokens create" in json.dumps(response.json())
    assert server.store.read(**FACT) is None


def test_any_server_handles_any_request_with_any_host_header(server, db):
    token = server.create_token(["ada"])
    write_response = post_tool_call(
        server, token, "write_fact", {**FACT, "value": "Porto"}, Host="memory.example"
    )
    assert "mcp-session-id" not in write_response.headers
    with Store(db) as store, run_server(store) as other_server:
        belief = post_tool_call(other_server, token, "read_facts", FACT).json()["result"][
            "structuredContent"
        ]["result"]
    assert belief == write_response.json()["result"]["structuredContent"]["belief"]
    assert belief["value"] == "Porto"


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_foreign_origin_is_forbidden(server):
    token, claim = server.create_token(["ada"]), {**FACT, "value": "Porto"}
    for origin in ("https://other.example", "http://localhost.example", "null"):
        response = post_tool_call(server, token, "write_fact", claim, Origin=origin, Host="other.example")
        assert (response.status_code, response.json()["code"]) == (403, "forbidden")
    assert server.store.read(**FACT) is None
    for origin in (server.url, "http://localhost:6274"):
        assert post_tool_call(server, token, "write_fact", claim, Origin=origin).status_code == 200
    assert 'route="/mcp",status="403"} 3' in httpx2.get(f"{server.url}/metrics").text


@pytest.mark.parametrize("iranti_tools", [False, True])
def test_iranti_tools_are_exposed_only_when_enabled(iranti_tools):
    with Store(":memory:") as store, run_server(store, iranti_tools=iranti_tools) as server:
        store.write("ship/tern", "port", "Oslo", source="ais")
        reply = post_tool_call(
            server, server.create_token(), "iranti_query", {"entity": "ship/tern", "key": "port"}
        )
    assert ("Oslo" in reply.text) == iranti_tools


def test_schema_lists_the_tokens_sources(server):
    async def get_source_schema(sources):
        async with connect_client(server, server.create_token(sources)) as client:
            tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        schema = tools["write_fact"]
        return schema["properties"]["source"].get("enum"), "source" in schema["required"]

    async def run_concurrently():
        return await asyncio.gather(*map(get_source_schema, (["repo", "sam"], ["web"], None)))

    assert asyncio.run(run_concurrently()) == [(["repo", "sam"], True), (["web"], False), (None, False)]
