"""Test that a small request cannot make the server build a reply far larger than the stored data."""

import httpx
import pytest

from beliefkit import connect
from beliefkit.common import limits
from beliefkit.common.errors import TooLarge

LARGE_VALUE = "x" * 999_000
FACT = {"entity": "ada", "key": "bio"}


@pytest.fixture
def client(server):
    with connect(server.url, token=server.create_token()) as store:
        yield store


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(limits, "REPLY_LENGTH", 50_000)


@pytest.mark.parametrize("as_of", [None, "2100-01-01"])
def test_repeated_large_belief_is_rejected(server, client, as_of):
    server.store.write(**FACT, value=LARGE_VALUE, source="hr")
    with pytest.raises(TooLarge, match="reply would be over"):
        client.read_many([FACT] * 2_000, as_of=as_of)
    assert [belief.value for belief in client.read_many([FACT] * 2, as_of=as_of)] == [LARGE_VALUE] * 2


def test_local_reads_are_unlimited(server, low_limit):
    server.store.write(**FACT, value="x" * 10_000, source="hr")
    assert len(server.store.read_many([FACT] * 10)) == 10


@pytest.mark.parametrize("is_stored", [True, False])
def test_write_many_with_large_verdicts_is_rejected_and_records_nothing(server, client, is_stored):
    large_claim = FACT | {"value": LARGE_VALUE, "source": "hr"}
    claims = [FACT | {"value": "short", "source": "web"}] * 2_000
    if is_stored:
        server.store.write(**large_claim)
    with pytest.raises(TooLarge, match="reply would be over"):
        client.write_many(claims if is_stored else [large_claim, *claims])
    assert server.store.trust("web") == []


def test_history_that_repeats_large_alternative_is_rejected(server, client, low_limit):
    server.store.write(**FACT, value="x" * 10_000, source="web", confidence=2)
    for number in range(10):
        server.store.write(**FACT, value=number, source="hr")
    with pytest.raises(TooLarge):
        client.history(**FACT)
    call = {"name": "fact_history", "arguments": FACT}
    response = httpx.post(
        f"{server.url}/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
        headers={"Authorization": f"Bearer {server.create_token()}", "Accept": "application/json"},
    )
    assert "reply would be over" in response.text


def test_lists_of_large_beliefs_are_rejected_but_exported(server, client, low_limit):
    for index in range(8):
        server.store.write("ada", f"bio {index}", "x" * 10_000, source="hr")
        server.store.write("ada", f"bio {index}", "short", source="web")
    for read_list in (client.beliefs, client.review, client.changes, lambda: client.search("ada bio")):
        with pytest.raises(TooLarge, match="reply would be over"):
            read_list()
    assert len(client.beliefs(limit=2)) == 2 and len(client.export().splitlines()) == 8


def test_body_with_too_many_containers_is_rejected(server):
    body = '{"claims": [' + "{}," * limits.BODY_CONTAINERS + "{}]}"
    headers = {"Authorization": f"Bearer {server.create_token()}"}
    response = httpx.post(f"{server.url}/v1/claims/many", content=body, headers=headers, timeout=60)
    assert response.status_code == 413 and "arrays and objects" in response.text
