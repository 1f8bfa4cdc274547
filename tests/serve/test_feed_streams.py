"""The change feed reaches other processes as server-sent events and as MCP notifications."""

import asyncio
import json

import httpx
import pytest
from mcp import Client, types

from beliefkit import Store
from beliefkit.server.mcp.server import FactServer
from beliefkit.server.permissions import Access
from tests.serve.test_mcp_http import connect_client

FEED_URI = "beliefkit://changes"


def test_event_stream_resumes_follows_and_ends_with_its_token(server):
    headers = {"Authorization": f"Bearer {server.create_token(name='reader')}"}
    for city in ("Porto", "Braga"):
        server.store.write("ada", "city", city, "hr")
    headers["Last-Event-ID"] = str(server.store.changes()[0].cursor)
    url = f"{server.url}/v1/changes/stream"
    with httpx.stream("GET", url, params={"key": "city"}, headers=headers, timeout=30) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        events = (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))
        assert next(events)["belief"]["value"] == "Braga"
        server.store.write("ada", "pet", "cat", "hr")
        server.store.write("ada", "city", "Faro\n\ndata: x", "hr")
        assert next(events)["belief"]["value"] == "Faro\n\ndata: x"
        server.store.tokens.revoke("reader")
        assert ["revoked" in event["error"] for event in events] == [True]
    headers = {"Authorization": f"Bearer {server.create_token()}"}
    assert httpx.get(url, params={"after": 5}, headers=headers).status_code == 422


def test_mcp_listener_is_notified_over_http(server):
    async def listen_for_change():
        async with connect_client(server, server.create_token()) as client:
            assert [resource.uri for resource in (await client.list_resources()).resources] == [FEED_URI]
            async with client.listen(resource_subscriptions=[FEED_URI]) as subscription:
                for city in ("Porto", "Braga"):
                    server.store.write("ada", "city", city, "hr")
                assert (await asyncio.wait_for(anext(aiter(subscription)), 30)).uri == FEED_URI
            first, second = json.loads((await client.read_resource(FEED_URI)).contents[0].text)
            later = await client.read_resource(f"{FEED_URI}?after={first['cursor']}")
            assert json.loads(later.contents[0].text) == [second] and second["belief"]["value"] == "Braga"

    asyncio.run(listen_for_change())


@pytest.mark.filterwarnings("ignore:resources/")
def test_mcp_session_of_an_earlier_protocol_is_notified(tmp_path):
    async def subscribe_to_feed(store):
        messages = asyncio.Queue()
        server = FactServer(lambda _: Access(store, "bot", None, admin=False))
        async with Client(server, mode="legacy", message_handler=messages.put) as client:
            assert client.server_capabilities.resources.subscribe
            await client.subscribe_resource(FEED_URI)
            store.write("ada", "city", "Porto", "hr")
            assert isinstance(await asyncio.wait_for(messages.get(), 30), types.ResourceUpdatedNotification)
            await client.unsubscribe_resource(FEED_URI)

    with Store(tmp_path / "memory.db") as store:
        asyncio.run(subscribe_to_feed(store))
