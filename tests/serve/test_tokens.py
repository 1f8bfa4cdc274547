"""Test service tokens, read-only tokens and token expiry."""

import itertools
import json
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from beliefkit import Forbidden, InvalidInput, NotFound, Store, Unauthorized, connect
from beliefkit.memory.store import get_session_factory
from tests.serve.test_http_every_route import build_example_request, list_routes, send_request

CLAIM = {"entity": "ada", "key": "city", "value": "Lisbon", "source": "app"}


@pytest.fixture
def current_time():
    return [datetime(2026, 12, 1, tzinfo=UTC)]


@pytest.fixture
def store(clients, tmp_path, current_time):
    with clients.serve_store(tmp_path / "memory.db", clock=lambda: current_time[0]) as server_store:
        yield server_store


@pytest.fixture
def service_client(clients, store):
    token = store.tokens.create("app", sources=["app", "user"], prefix="user/", expires="30d")
    with connect(clients.url, token=token) as client:
        yield client


def test_service_token_is_limited_to_its_prefix(service_client, store):
    store.namespace("users").write(**CLAIM)
    for user in ("user/1", "user/é &+2"):
        service_client.namespace(user).write(**CLAIM | {"value": user}, agent="planner")
        assert store.namespace(user).read("ada", "city").value == user
    assert '"agent":"planner"' in store.namespace("user/1").export(claims=True)
    assert service_client.namespaces() == service_client.namespaces(prefix="us") == ["user/1", "user/é &+2"]
    assert service_client.namespaces(prefix="users") == []
    for namespace in ("users", "default", "User/1", "user"):
        with pytest.raises(Forbidden, match="begin with 'user/'"):
            service_client.namespace(namespace).read("ada", "city")
    with pytest.raises(InvalidInput, match="Specify one"):
        service_client.read("ada", "city")


def test_namespace_is_read_from_query_or_body(clients, store):
    with httpx.Client(base_url=clients.url, headers={"Authorization": f"Bearer {clients.token}"}) as http:
        assert http.post("/v1/claims", json=CLAIM | {"namespace": "a"}).is_success
        assert http.post("/v1/claims?namespace=b", json=CLAIM | {"namespace": "a"}).status_code == 422
        for invalid_name in ("%ff", "", "%00"):
            assert http.get(f"/v1/beliefs?namespace={invalid_name}").status_code == 422
        assert http.post("/v1/claims", json=CLAIM | {"namespace": 5}).status_code == 422
        call = {"name": "read_facts", "arguments": {"entity": "ada"}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        responses = [
            http.post(f"/mcp?namespace={name}", json=body, headers={"Accept": "application/json"}).text
            for name in "ab"
        ]
    assert ["Lisbon" in text for text in responses] == [True, False]


def test_user_token_has_one_namespace_and_cannot_create_tokens(clients, service_client, store):
    user_token = service_client.namespace("user/1").tokens.create("phone", sources=["user"])
    user_client = connect(clients.url, token=user_token)
    user_client.write(**CLAIM | {"source": "user"}, agent="someone")
    assert '"agent":"phone"' in store.namespace("user/1").export(claims=True)
    assert user_client.namespaces() == ["user/1"]
    with pytest.raises(Forbidden, match=r"claims\[1\]: You may speak only"):
        user_client.write_many([CLAIM | {"source": "user"}, CLAIM])
    with pytest.raises(Forbidden, match="admin"):
        user_client.write_many([CLAIM | {"source": "user", "force": True}])
    with pytest.raises(Forbidden, match="only in 'user/1'"):
        user_client.namespace("user/10").read("ada", "city")
    admin = connect(clients.url, token=store.tokens.create("admin", any_source=True, admin=True))
    for client in (user_client, admin):
        with pytest.raises(Forbidden, match="Only a service token"):
            client.tokens.create("more", read_only=True)
    service_client.namespace("user/1").tokens.revoke("phone")
    with pytest.raises(Unauthorized):
        user_client.read("ada", "city")


def test_token_cannot_grant_permissions_it_lacks(service_client):
    tokens = service_client.namespace("user/1").tokens
    choices = {
        "sources": {("USER",): True, ("app", "hr"): False, (): False},
        "admin": {False: True, True: False},
        "prefix": {None: True, "user/1/": True, "user/": False, "": False},
        "expires": {None: True, "29d": True, "31d": False},
    }
    for n, combination in enumerate(itertools.product(*(options.items() for options in choices.values()))):
        permissions = dict(zip(choices, (value for value, _ in combination), strict=True))
        permissions["any_source"] = not permissions["sources"]
        if all(is_allowed for _, is_allowed in combination):
            tokens.create(f"t{n}", **permissions)
        else:
            with pytest.raises(Forbidden, match="only tokens with narrower"):
                tokens.create(f"t{n}", **permissions)
    assert sorted(token.expires_at.day for token in tokens.list()) == [30, 30, 31, 31]


def test_null_sources_does_not_mean_any_source(service_client):
    with pytest.raises(InvalidInput, match="sources"):
        service_client.namespace("user/1").tokens.create("phone", sources=None)


def test_broader_token_cannot_be_listed_or_revoked(service_client, store):
    store.namespace("user/1").tokens.create("support", any_source=True, admin=True)
    tokens = service_client.namespace("user/1").tokens
    assert tokens.list() == []
    with pytest.raises(NotFound):
        tokens.revoke("support")


@pytest.mark.parametrize("invalidation", ["revoked", "expired", "revoked and dropped"])
def test_child_tokens_are_invalidated_with_parent(clients, service_client, store, current_time, invalidation):
    team_token = service_client.namespace("user/a").tokens.create("team", sources=["app"], prefix="user/a/")
    member_token = connect(clients.url, token=team_token, namespace="user/a/1").tokens.create(
        "me", read_only=True
    )
    assert store.tokens.check(member_token)
    if invalidation == "revoked":
        store.tokens.revoke("app")
    elif invalidation == "expired":
        current_time[0] += timedelta(days=30)
    else:
        store.tokens.revoke("app")
        store.forget(all=True, drop=True)
    for token in (team_token, member_token):
        with pytest.raises(Unauthorized, match="revoked, or has expired"):
            connect(clients.url, token=token).exists()
    assert store.namespace("user/a/1").tokens.create("me", read_only=True)


def test_dropping_service_tokens_namespace_locks_out_no_tenant(clients, service_client, store):
    user_token = service_client.namespace("user/1").tokens.create("phone", sources=["app"])
    admin_token = store.tokens.create("admin", any_source=True, admin=True)
    assert "'app'" in connect(clients.url, token=admin_token).forget(all=True, drop=True).remains[0]
    connect(clients.url, token=user_token).write("sam", "city", "Porto", "app")
    assert service_client.namespace("user/1").read("sam", "city").value == "Porto"


def test_read_only_token_cannot_write_through_any_route(server):
    server.store.write("person/ada", "employer", "MIT", source="hr")
    token = server.store.tokens.create("scribe", read_only=True, prefix="")
    before = server.store.export(claims=True), server.store.tokens.list()
    allowed = set()
    with httpx.Client(base_url=server.url, headers={"X-Iranti-Key": token}) as http:
        for method, path in list_routes(server):
            if method == "POST":
                _, _, query, body = build_example_request(server, method, path)
                if send_request(http, method, path, query, json.dumps(body)).is_success and path.startswith(
                    "/v1"
                ):
                    allowed.add(path)
    assert allowed == {"/v1/beliefs/many", "/v1/context", "/v1/search"}
    assert (server.store.export(claims=True), server.store.tokens.list()) == before


def test_revoke_does_not_wait_for_namespace_lock(postgres):
    with Store(postgres.create_database(), timeout=1) as store:
        secret = store.tokens.create("leaked", any_source=True, admin=True)
        with get_session_factory(store)("namespace"):
            assert store.tokens.revoke("leaked").revoked_at
            assert store.tokens.check(secret) is None


def test_cli_creates_and_lists_each_token_type(cli):
    assert cli("tokens", "create", "app", "--prefix", "user/", "--any-source", "--expires", "2999").code == 0
    assert cli("tokens", "create", "board", "--read-only", "--expires", "12h").code == 0
    app, board = cli("tokens", "list", "--json").json
    assert (app["prefix"], app["expires_at"], board["read_only"]) == ("user/", "2999-01-01T00:00:00Z", True)
    assert "(read-only)" in cli("tokens", "list").out
    for flags in (["--admin"], ["--expires", "2020"], ["--expires", "soon"], ["--expires", "9" * 20 + "y"]):
        assert cli("tokens", "create", "bad", "--read-only", *flags).code == 2
