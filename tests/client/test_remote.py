"""Test the remote client with lost responses, timeouts and wrong URLs."""

import asyncio
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest

from beliefkit import (
    InvalidInput,
    RequestIdConflict,
    StorageError,
    TooManyRequests,
    Unauthorized,
    connect,
    connect_async,
)
from beliefkit.api.fact_store import StoreOperations, TokenOperations
from beliefkit.api.operation import Operation
from beliefkit.api.requests.base import get_fields
from beliefkit.api.routes import select_route
from beliefkit.memory.store import get_session_factory
from beliefkit.server.runner import bind_socket, format_url
from tests.exports import export_rows
from tests.memory.test_conversations import ScriptedExtractor
from tests.serve.conftest import run_server
from tests.serve.test_http_every_route import get_body_fields

CLAIM = {"entity": "ada", "key": "city", "value": "Lisbon", "source": "hr"}


@pytest.fixture
def server_store(clients, tmp_path):
    with clients.serve_store(tmp_path / "memory.db") as store:
        yield store


@pytest.fixture
def remote_store(clients, server_store):
    with connect(clients.url, token=clients.token, namespace="default") as store:
        yield store


def count_claims(store):
    return len(export_rows(store))


@contextmanager
def run_stub_server(respond):
    """Yield a stub server's URL. `respond` returns (status, headers, body), or None to disconnect."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if response := respond(self):
                self.send_response(response[0])
                for name, value in response[1].items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response[2])

        do_POST = do_GET

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def connect_through_lossy_proxy(clients, drop_count, **options):
    """Yield a client whose first `drop_count` responses are lost, and the list of response statuses."""
    statuses = []

    def forward_request(request):
        response = http.request(
            request.command, request.path, content=request.body, headers=dict(request.headers)
        )
        statuses.append(response.status_code)
        return (
            None
            if len(statuses) <= drop_count
            else (response.status_code, response.headers, response.content)
        )

    with (
        httpx.Client(base_url=clients.url) as http,
        run_stub_server(forward_request) as url,
        connect(url, token=clients.token, namespace="default", **options) as store,
    ):
        yield store, statuses


@pytest.mark.parametrize(
    ("send_write", "claim_count"),
    [
        (lambda store: store.write(**CLAIM), 1),
        (lambda store: store.deny(**CLAIM), 1),
        (lambda store: store.note("Ada likes tea.", source="hr"), 1),
        (lambda store: store.write_many(CLAIM | {"value": n} for n in range(3)), 3),
    ],
)
def test_write_with_lost_response_is_recorded_once(clients, server_store, send_write, claim_count):
    with connect_through_lossy_proxy(clients, 1) as (store, statuses):
        send_write(store)
        assert (statuses, count_claims(server_store)) == ([200, 200], claim_count)


def test_repeated_failed_write_reuses_request_id_once(clients, server_store):
    with connect_through_lossy_proxy(clients, 1, retries=0) as (store, _):
        with pytest.raises(StorageError, match="safe to retry"):
            store.write(**CLAIM)
        store.write(**CLAIM | {"key": "home"})
        assert store.write(**CLAIM).action == "created"
        assert store.write(**CLAIM).action == "confirmed"
    assert count_claims(server_store) == 3


def test_intervening_write_discards_pending_request_id(clients, server_store):
    with connect_through_lossy_proxy(clients, 1, retries=0) as (store, _):
        with pytest.raises(StorageError):
            store.write(**CLAIM)
        store.write(**CLAIM | {"value": "Porto"})
        store.write(**CLAIM)
    assert server_store.read("ada", "city").value == "Lisbon"


def test_non_idempotent_request_is_not_retried(clients, server_store):
    server_store.write(**CLAIM)
    with (
        connect_through_lossy_proxy(clients, 1) as (store, statuses),
        pytest.raises(StorageError, match="Check the stored state"),
    ):
        store.retract("ada", "city", "hr")
    assert statuses == [200]


@pytest.mark.parametrize("over_http", [False, True])
def test_cancelled_write_is_recorded_once_when_repeated(clients, server_store, over_http):
    async def write_and_retry():
        options = {"target": clients.url, "token": clients.token} if over_http else {"target": server_store}
        async with connect_async(**options, namespace="default") as store:
            with get_session_factory(server_store)("namespace"), pytest.raises(TimeoutError):
                await asyncio.wait_for(store.write(**CLAIM), 0.2)
            async with asyncio.timeout(30):
                while await store.read("ada", "city") is None:
                    await asyncio.sleep(0.01)
            return await store.write(**CLAIM)

    assert (asyncio.run(write_and_retry()).action, count_claims(server_store)) == ("created", 1)


def test_unresponsive_server_times_out():
    with bind_socket("127.0.0.1", 0) as idle_socket, pytest.raises(StorageError, match="no response"):
        connect(format_url(idle_socket), token="t", timeout=0.05, retries=0).read("ada", "city")


def test_wrong_url_raises_instead_of_returning_none(clients, server_store):
    def assert_reads_fail(url, error, message):
        with connect(url, token=clients.token, namespace="default", retries=1) as store:
            for read in (store.read, store.why, store.follow, store.history, lambda *_: store.export()):
                with pytest.raises(error, match=message):
                    read("ada", "city")

    for path in ("/api", "/v1"):
        assert_reads_fail(clients.url + path, InvalidInput, "Pass the URL")
    json = {"content-type": "application/json"}
    for response in [(404, json, b'{"error": "Not Found", "code": "not_found"}'), (200, json, b"[]")]:
        with run_stub_server(lambda _, response=response: response) as url:
            assert_reads_fail(url, InvalidInput, "Pass the URL")
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        assert_reads_fail(format_url(closed_socket), StorageError, "could not be reached")


@pytest.mark.parametrize("url", ["http://", "http://me:hunter2@host", "http://host:port", "http://host/?a=b"])
def test_malformed_url_is_rejected_without_echoing_it(url):
    with pytest.raises(InvalidInput, match="http://HOST:PORT") as raised:
        connect(url, token="t")
    assert "hunter2" not in str(raised.value)


def test_token_is_required_and_defaults_to_environment(clients, server_store, monkeypatch):
    monkeypatch.delenv("BELIEFKIT_TOKEN", raising=False)
    with pytest.raises(InvalidInput, match="BELIEFKIT_TOKEN"):
        connect(clients.url)
    with pytest.raises(Unauthorized):
        connect(clients.url, token="bk_wrong").read("ada", "city")
    monkeypatch.setenv("BELIEFKIT_TOKEN", clients.token)
    assert connect(clients.url).exists()


def test_rate_limited_request_is_retried_unless_delay_is_long(server_store):
    token = server_store.tokens.create("me", any_source=True)
    with run_server(server_store, rate_limit=0.001) as server, connect(server.url, token=token) as store:
        store.write(**CLAIM)
        with pytest.raises(TooManyRequests) as raised:
            store.write(**CLAIM)
    assert raised.value.retry_after > 900
    api_headers = {"beliefkit-api": "1", "content-type": "application/json"}
    responses = [
        (200, api_headers, b"[]"),
        (429, api_headers | {"retry-after": "0"}, b'{"error": "", "code": "rate_limited"}'),
    ]
    with run_stub_server(lambda _: responses.pop()) as url:
        assert connect(url, token="t").reset("ada") == []


@pytest.mark.parametrize("over_http", [False, True])
def test_reused_request_id_raises_and_errors_name_parameters(remote_store, server_store, over_http):
    store = remote_store if over_http else connect(server_store)
    store.write(**CLAIM, request_id="r")
    with pytest.raises(RequestIdConflict, match=r"^Nothing was recorded"):
        store.write(**CLAIM | {"value": "Porto"}, request_id="r")
    with pytest.raises(InvalidInput, match="`digits` rounds numbers, so it needs number=True"):
        store.schema("city", digits=2)
    assert "(write with force=True)" in store.why("ada", "city").would_change[-1]
    assert server_store.write(**CLAIM | {"value": "Porto"}, request_id="r").refused


def test_remember_uses_server_model_and_is_idempotent(clients, server_store):
    messages = [SimpleNamespace(role="user", content=[SimpleNamespace(text="I moved to Porto.")])]
    model = ScriptedExtractor({"I moved to Porto.": [("I", "city", "Porto")]})
    with (
        run_server(server_store, model=model) as server,
        connect_through_lossy_proxy(SimpleNamespace(url=server.url, token=clients.token), 1) as (
            store,
            statuses,
        ),
    ):
        assert [verdict.belief.value for verdict in store.remember(messages, user="sam").verdicts] == [
            "Porto"
        ]
        with pytest.raises(InvalidInput, match="omit `model`"):
            store.remember(messages, user="sam", model=model)
    assert (statuses, len(server_store.history("sam", "city"))) == ([200, 200], 1)
    assert server_store.export(claims=True).count('"kind":"claim"') == 2


def test_dataframes_long_queries_and_workbooks_are_transferred(remote_store, tmp_path):
    frame = pd.DataFrame(
        {"pop": [5, None], "city": ["Oslo", "Bern"]}, index=pd.Index(["no", "ch"], name="id")
    )
    assert remote_store.import_claims(frame, wide=True, entity_column="id", source="atlas").claims == 3
    assert remote_store.search("界" * 9_000 + " oslo")[0].value == "Oslo"
    remote_store.export(tmp_path / "out.xlsx", wide=True)
    assert sorted(pd.read_excel(tmp_path / "out.xlsx", engine="calamine")["city"]) == ["Bern", "Oslo"]


def test_every_argument_has_route_field(clients):
    document = httpx.get(f"{clients.url}/openapi.json").json()
    members = [*vars(StoreOperations).values(), *vars(TokenOperations).values()]
    for request_type in [member.request_type for member in members if isinstance(member, Operation)]:
        route = select_route(request_type, get_fields(request_type))
        operation = document["paths"][f"/v1{route.path}"][route.method.lower()]
        http_fields = get_body_fields(document, operation) | {
            parameter["name"]: parameter for parameter in operation.get("parameters", ())
        }
        for name in get_fields(request_type).keys() - route.local_fields:
            assert http_fields[route.aliases.get(name, name)]["description"], (request_type, name)


def test_remote_client_does_not_import_sqlalchemy(clients, server_store):
    program = (
        "import sys, beliefkit; store = beliefkit.connect(sys.argv[1], token=sys.argv[2], namespace='n');"
        "store.write('a', 'k', 1, 's');"
        "store.import_claims([dict(entity='b', key='k', value=2, source='s')]);"
        "store.review(out=sys.stderr); print(len(store.export().splitlines()), 'sqlalchemy' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, clients.url, clients.token], text=True)
    assert output.split() == ["2", "False"]


def test_server_warnings_are_logged_by_client(remote_store, caplog):
    remote_store.write(**CLAIM)
    remote_store.owner("hr", key="cïty\u2603 100%")
    remote_store.merge("ada", "adda")
    remote_store.read("ada", "city")
    client_warnings, server_warnings = (
        [record.message for record in caplog.records if record.name.startswith(f"beliefkit.{package}")]
        for package in ("client", "memory")
    )
    assert (
        client_warnings == server_warnings
        and "cïty\u2603 100%" in client_warnings[0]
        and "Did you mean 'ada'?" in client_warnings[1]
    )
