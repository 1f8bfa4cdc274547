"""Test POST /v1/remember against a server with a scripted model."""

import httpx
import pytest

from beliefkit import Store
from tests.memory.test_conversations import ScriptedExtractor, make_user_message
from tests.serve.conftest import run_server

MESSAGE_BODY = {"messages": [make_user_message("I moved to Porto.")]}


def post_remember(server, token, **body):
    return httpx.post(f"{server.url}/v1/remember", json=body, headers={"Authorization": f"Bearer {token}"})


@pytest.fixture(scope="module")
def model_server():
    model = ScriptedExtractor({"I moved to Porto.": [("I", "city", "Porto")]})
    with Store(":memory:") as store, run_server(store, model=model) as server:
        yield server


def test_remember_with_same_request_id_is_idempotent(model_server):
    token = model_server.create_token(["sam"], name="phone", namespace="once")
    first, retry = (
        post_remember(model_server, token, **MESSAGE_BODY, user="sam", request_id="r").json()
        for _ in range(2)
    )
    assert first["added"] == [{"entity": "sam", "key": "city", "before": None, "after": "Porto"}]
    assert (retry["repeated"], retry["verdicts"]) == (True, first["verdicts"])
    assert '"agent":"phone"' in model_server.store.namespace("once").export(claims=True).replace(" ", "")


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"user": "sam"}, 403),
        ({"source": "sam"}, 403),
        ({"user": "web", "source": "sam"}, 422),
        ({"model": "openai/other"}, 422),
    ],
)
def test_request_cannot_set_other_source_or_model(model_server, fields, status):
    assert (
        post_remember(model_server, model_server.create_token(["web"]), **MESSAGE_BODY, **fields).status_code
        == status
    )
    assert model_server.store.beliefs() == []


def test_missing_model_error_names_model_flag():
    with Store(":memory:") as store, run_server(store) as server:
        assert (
            "serve --model"
            in post_remember(server, server.create_token(["sam"]), **MESSAGE_BODY).json()["error"]
        )


def test_any_source_token_cannot_claim_entity_ownership(model_server):
    token = model_server.create_token(None, namespace="open")
    assert post_remember(model_server, token, **MESSAGE_BODY, user="Acme").status_code == 403
    assert post_remember(model_server, token, **MESSAGE_BODY, source="Acme").status_code == 200
    assert model_server.store.namespace("open").owner() == []
    admin = model_server.create_token(None, namespace="open", admin=True)
    assert post_remember(model_server, admin, **MESSAGE_BODY, user="Acme").status_code == 200
