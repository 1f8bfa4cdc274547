"""Test that request ids are scoped by source on every API, and that a duplicate is reported first."""

import httpx
import pytest

HEADERS = {"Accept": "application/json, text/event-stream"}


def write_via_v1(client, claim):
    response = client.post("/v1/claims", json=claim | {"request_id": "1"})
    assert response.status_code == (409 if claim["key"] == "age" else 200)
    return response.json().get("error", "")


def write_via_iranti(client, claim):
    fields = {"summary": "s", "confidence": 80, "agent": claim["source"], "requestId": "1"}
    reply = client.post("/kb/write", json=claim | fields).raise_for_status().json()
    assert reply["action"] == "created"
    return reply["reason"]


def write_via_mcp(client, claim):
    call = {"name": "write_fact", "arguments": claim | {"request_id": "1"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    result = client.post("/mcp", json=body).raise_for_status().json()["result"]
    assert result["isError"] == (claim["key"] == "age")
    return result["content"][0]["text"]


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
@pytest.mark.parametrize("write_claim", [write_via_v1, write_via_iranti, write_via_mcp])
def test_request_ids_are_scoped_by_source(server, write_claim):
    def write_as_source(source, key):
        headers = HEADERS | {"Authorization": f"Bearer {tokens[source]}"}
        with httpx.Client(base_url=server.url, headers=headers) as client:
            return write_claim(client, {"entity": "p/ada", "key": key, "value": 5, "source": source})

    tokens = {source: server.create_token([source], name=source) for source in ("web", "hr")}
    assert "Nothing" not in write_as_source("web", "junk") + write_as_source("hr", "pay")
    assert "Nothing was recorded" in write_as_source("hr", "age")
    assert [belief.key for belief in server.store.read_all("p/ada")] == ["junk", "pay"]
