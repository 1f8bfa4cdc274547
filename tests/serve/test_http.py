import http.client
import json
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from beliefkit import Store
from beliefkit.common import limits
from beliefkit.common.errors import TooManyRequests
from beliefkit.memory.store import get_session_factory
from beliefkit.server.rate_limiter import RateLimiter
from beliefkit.server.runner import is_exposed
from tests.serve.conftest import run_server

FACT = {"entity": "person/ada", "key": "employer"}
CLAIM = {**FACT, "value": "MIT", "source": "hr"}
CLAIMS_CSV = "entity;key;value;source\nperson/bo;city;Oslo;crm\n"


def make_client(server, **permissions):
    token = server.create_token(**permissions)
    return httpx.Client(base_url=f"{server.url}/v1", headers={"Authorization": f"Bearer {token}"})


def test_routes_match_cli_json_output(server, db, cli):
    api = make_client(server, name="scribe")
    assert api.post("/claims", json=CLAIM | {"agent": "someone else"}).json()["action"] == "created"
    verdict = api.post("/claims", json=CLAIM | {"value": "ETH", "source": "web", "confidence": 70}).json()
    assert (verdict["action"], verdict["contested"]) == ("outweighed", True)
    for path, query, command in [
        ("/beliefs", FACT, ["read", *FACT.values()]),
        ("/beliefs", {"entity": "person/ada"}, ["read", "person/ada"]),
        ("/history", FACT, ["history", *FACT.values()]),
        ("/search", {"q": "ada", "limit": 1}, ["search", "ada"]),
        ("/review", {}, ["review"]),
        ("/review/counts", {"source": "web"}, ["review", "--counts", "--source", "web"]),
        ("/search", {"q": "ET", "partial": True}, ["search", "ET", "--partial"]),
        ("/audit", {}, ["audit"]),
        ("/trust", {}, ["trust"]),
        ("/trust", {"key": "employer"}, ["trust", "--key", "employer"]),
        ("/schema", {"key": "employer"}, ["schema", "employer"]),
        ("/config", {}, ["config"]),
        ("/export", {"format": "json", "claims": True}, ["export", "--claims"]),
    ]:
        # Only the command line spells parameters as flags.
        response_text = api.get(path, params=query).text.replace("force=True", "--force")
        assert json.loads(response_text) == cli(*command, "--db", db, "--json").json, path
    # The steps in `would_change` name flags on the command line, and parameters over HTTP.
    explanation = api.get("/why", params=FACT).json()
    cli_explanation = cli("why", *FACT.values(), "--db", db, "--json").json
    assert len(explanation.pop("would_change")) == len(cli_explanation.pop("would_change")) > 0
    assert explanation == cli_explanation
    assert {row["agent"] for row in api.get("/export?claims=1&format=json").json()} == {"scribe"}
    assert api.get("/beliefs", params=FACT | {"as_of": "2001-01-01"}).json()["code"] == "not_found"
    assert api.get("/token").json()["name"] == "scribe"


def test_privileged_routes_require_admin(server):
    agent, admin = make_client(server), make_client(server, admin=True)
    agent.post("/claims", json=CLAIM)
    for path, body, expected in [
        ("/rulings", CLAIM | {"value": "ETH"}, '"decided_by":"person"'),
        ("/claims", CLAIM | {"force": True}, '"decided_by":"person"'),
        ("/retract", FACT | {"ruling": True}, '"decided_by":"score"'),
        ("/trust", {"source": "hr", "reliability": 0.25}, '"reliability":0.25'),
        ("/trust", {"source": "echo", "copies": "hr"}, '"copies":["hr"]'),
        ("/owner", {"source": "hr", "key": "employer"}, '[{"source":"hr","entity":null,"key":"employer"}]'),
        ("/schema", {"key": "employer", "half_life": "2w"}, '"half_life_days":14'),
        ("/reconcile", {}, '"facts":1'),
        ("/reset", FACT, '"belief":null'),
        ("/config", {"name": "policy", "value": "iranti"}, "iranti"),
        ("/claims", CLAIM | {"overwrite": True}, "MIT"),
        ("/forget", {"all": True}, '{"facts":1,'),
        ("/import", [CLAIM], '"claims":1'),
    ]:
        before = server.store.export(claims=True)
        assert agent.post(path, json=body).status_code == 403
        assert server.store.export(claims=True) == before
        assert expected in admin.post(path, json=body).text


def test_ruling_on_stale_evidence_returns_409(server):
    api = make_client(server, admin=True)
    api.post("/claims", json=CLAIM)
    version = {"evidence_version": api.get("/why", params=FACT).json()["evidence_version"]}
    ruling = CLAIM | version | {"source": "ann", "request_id": "ann-1"}
    verdict = api.post("/rulings", json=ruling).json()
    for path, body in [
        ("/rulings", CLAIM | version),
        ("/claims", CLAIM | version | {"force": True}),
        ("/retract", FACT | version | {"ruling": True}),
    ]:
        response = api.post(path, json=body)
        assert (response.status_code, response.json()["code"]) == (409, "evidence_changed")
    assert api.post("/rulings", json=ruling).json() == verdict
    assert server.store.read(**FACT).source == "ann"


def test_admin_token_is_limited_to_its_sources(server):
    server.store.write(**CLAIM)
    api = make_client(server, sources=["Zoë"], admin=True)
    for path, body in [("/claims", CLAIM), ("/rulings", CLAIM), ("/retract", FACT | {"source": "hr"})]:
        assert api.post(path, json=body).status_code == 403
    assert api.post("/import", content=CLAIMS_CSV).status_code == 403
    assert api.post("/claims", json=CLAIM | {"source": " ZOE\u0308 "}).status_code == 200
    assert api.post("/retract", json=FACT).json()["cause"] == "retract"


def test_admin_cannot_configure_model_over_http(server, tmp_path):
    api = make_client(server, admin=True)
    with Store(":memory:") as other_store:
        other_store.write(**CLAIM)
        other_store.config("arbiter", f"hf/{tmp_path}")
        for format in ("jsonl", "csv", "json"):
            assert (
                api.post("/import", content=other_store.export(claims=True, format=format)).status_code == 403
            )
        for name in ("arbiter", " Embedding_Model"):
            assert api.post("/config", json={"name": name, "value": f"hf/{tmp_path}"}).status_code == 403
            assert api.post("/config", json={"name": name, "value": "none"}).status_code == 200
        assert server.store.config() == {
            "policy": "evidence",
            "arbiter": None,
            "embedding-model": None,
            "text-models": None,
        }
        other_store.config("arbiter", "none")
        assert api.post("/import", content=other_store.export(claims=True)).json()["claims"] == 1


@pytest.fixture(scope="module")
def shared_server():
    with Store(":memory:") as store, run_server(store) as running_server:
        yield running_server


def test_import_applies_options_and_hides_server_paths(shared_server):
    api = make_client(shared_server, admin=True, namespace="files")
    sheet = "Who,key,value\nbo,city,Oslo\ncy,city,N/A\n".encode("utf-16")
    assert api.post("/import?map=entity=Who&source=crm&missing=N/A", content=sheet).json()["claims"] == 1
    assert api.get("/export?format=csv&wide=true").text.split()[-1] == "bo,Oslo"
    assert api.post("/import?map=entity=Who", content=sheet).json()["error"].startswith("The file has no")


def test_import_replace_and_undo_over_http(shared_server):
    api = make_client(shared_server, admin=True, namespace="editions")
    options = "source=crm&wide=1&entity_column=1&column=City=2&only=1&header_rows=0&encoding=cp1250&quotes=0"
    api.post(f"/import?{options}", content="bo;Łódź;x\ncy;Oslo;x\n".encode("cp1250"))
    assert api.post("/import?source=crm&replace=1", content=b"cy;Oslo\n").json()["changes"] == [
        {"entity": "bo", "key": "City", "before": "Łódź", "after": None}
    ]
    assert make_client(shared_server, namespace="editions").post("/undo", json={}).status_code == 403
    assert api.post("/undo", json={}).json()["restored"] == 1
    assert [record["undone_at"] is None for record in api.get("/imports").json()] == [True, False]


@pytest.mark.parametrize("options", ["encoding=utf-16-le", "source=crm", "source=crm&replace=1"])
def test_import_options_cannot_bypass_model_restriction(shared_server, options):
    api = make_client(shared_server, admin=True, namespace="models")
    api.post("/import?source=crm&encoding=utf-16-le", content=CLAIMS_CSV.encode("utf-16-le"))
    with Store(":memory:") as other_store:
        other_store.config("arbiter", "hf/some/model")
        backup = other_store.export(claims=True, format="csv").encode("utf-16-le")
    assert api.post(f"/import?{options}", content=backup).status_code == 422
    assert api.get("/config").json()["arbiter"] is None


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (json.dumps(CLAIM | {"confidense": 9}), "no field 'confidense'"),
        (json.dumps(CLAIM | {"confidence": 0.9}), "did you mean 90"),
        (json.dumps(CLAIM | {"confidence": True}), "'confidence'"),
        (json.dumps(CLAIM | {"value": "\ud800"}), "surrogate"),
        (json.dumps(FACT), "'value' is missing"),
        ("[" * 100_000, "nested"),
        (b"\xff", "UTF-8"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_invalid_body_error_names_cause(shared_server, body, cause):
    response = make_client(shared_server).post("/claims", content=body)
    assert response.status_code == 422
    assert cause in response.json()["error"]


@pytest.mark.parametrize(
    ("method", "url", "body", "cause"),
    [
        ("POST", "/claims?source=hr", json.dumps(CLAIM), "Move them there from the URL."),
        ("POST", "/claims", '{"entity": "a", "entity": "b"}', "'entity' appears twice"),
        ("POST", "/claims", json.dumps(CLAIM | {"value": float("nan")}), "'NaN' is not a finite number"),
        ("POST", "/claims", "[]", "must be one JSON object. This route takes: entity, key, value"),
        ("POST", "/claims", "", "'entity' is missing. 'key' is missing."),
        ("POST", "/reconcile", '{"copies": "no"}', "'copies': Input should be a valid boolean."),
        ("GET", "/why?entity=a&entity=b&key=k", None, "'entity' is given twice"),
        ("GET", "/why?entity=%ff&key=k", None, "percent-encoded UTF-8"),
        ("GET", "/why?entity=a", None, "'key' is missing."),
        ("GET", "/audit?limit=1", None, "no field 'limit'. This route takes: none."),
        ("GET", "/search?q=a&limit=x", None, "'limit': Input should be a valid integer"),
    ],
)
def test_input_is_validated_strictly(shared_server, method, url, body, cause):
    response = make_client(shared_server, admin=True).request(method, url, content=body)
    assert (response.status_code, response.json()["code"]) == (422, "invalid_input")
    assert cause in response.json()["error"]


def test_body_is_parsed_regardless_of_content_type(shared_server):
    api = make_client(shared_server, admin=True, namespace="types")
    form_headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert api.post("/claims", content=json.dumps(CLAIM), headers=form_headers).json()["action"] == "created"
    assert api.post("/import", content=CLAIMS_CSV, headers={"Content-Type": "application/json"}).json()[
        "claims"
    ]
    assert api.post("/reconcile").json()["facts"] == 2


@pytest.mark.parametrize("body", ["{", '{"copies": 1}'])
def test_authorization_precedes_validation(shared_server, body):
    api = make_client(shared_server, name=f"short-lived {body}")
    assert api.post("/reconcile", content=body).status_code == 403
    shared_server.store.tokens.revoke(f"short-lived {body}")
    assert api.post("/reconcile", content=body).status_code == 401


def test_blocked_writes_do_not_starve_reads(tmp_path):
    with Store(tmp_path / "m.db") as store, run_server(store) as server:
        headers = make_client(server).headers
        writers = [http.client.HTTPConnection(server.url.removeprefix("http://")) for _ in range(60)]
        reader = httpx.Client(base_url=server.url, headers=headers)
        assert reader.get("/v1/review").json() == []
        with get_session_factory(store)("namespace"):
            for writer in writers:
                writer.request("POST", "/v1/claims", json.dumps(CLAIM), dict(headers))
            assert [reader.get("/v1/review").json() for _ in range(20)] == [[]] * 20
        for writer in writers:
            assert writer.getresponse().status == 200
            writer.close()


@pytest.mark.parametrize(
    ("is_valid_token", "size", "status"), [(True, limits.BODY_BYTES + 1, 413), (False, 10, 401)]
)
def test_rejection_does_not_wait_for_body(shared_server, is_valid_token, size, status):
    connection = http.client.HTTPConnection(shared_server.url.removeprefix("http://"), timeout=10)
    headers = {
        "Content-Length": size,
        "Authorization": f"Bearer {shared_server.create_token() if is_valid_token else 'wrong'}",
    }
    connection.request("POST", "/v1/claims", headers=headers)
    assert connection.getresponse().status == status
    connection.close()


def test_streamed_body_size_is_limited(shared_server):
    api, claim = make_client(shared_server), json.dumps(CLAIM).encode()
    padding = b" " * (limits.BODY_BYTES - len(claim))
    assert api.post("/claims", content=iter([claim, padding])).status_code == 200
    assert api.post("/claims", content=iter([claim, padding, b" "])).status_code == 413


def test_rate_limit_is_per_token_or_address(monkeypatch):
    monkeypatch.setattr(limits, "FAILED_SIGN_IN_RATE", 0.01)
    with Store(":memory:") as store, run_server(store, rate_limit=0.01) as server:
        limited_client = make_client(server)
        assert limited_client.get("/token").status_code == 200
        assert 0 < int(limited_client.get("/token").headers["Retry-After"]) <= 100
        assert [limited_client.get("/token", headers={"Authorization": "x"}).status_code for _ in "ab"] == [
            401,
            429,
        ]
        assert make_client(server).get("/token").status_code == 200


def test_token_bucket_refills_up_to_burst():
    now = 0
    limit = RateLimiter(10, "requests", lambda: now)
    for elapsed, allowed_count in [(0, 50), (2, 20), (1000, 50)]:
        now += elapsed
        for _ in range(allowed_count):
            limit.record_request("a")
        with pytest.raises(TooManyRequests):
            limit.record_request("a")


def test_locked_database_rejects_writes_and_allows_reads(tmp_path):
    with Store(tmp_path / "m.db", timeout=0.05) as store, run_server(store) as server:
        api = make_client(server)
        with get_session_factory(store)("namespace"):
            assert api.post("/claims", json=CLAIM).json()["code"] == "database_busy"
            assert api.get("/review").json() == []


def test_tokens_commands_create_list_and_revoke(cli):
    assert cli("tokens", "create", "a").code == 2
    assert cli("tokens", "create", "a", "--source", "hr", "--any-source").code == 2
    secret = cli("tokens", "create", "a", "--source", "hr", "--source", "crm").json["token"]
    assert "hr, crm" in cli("tokens", "list").out
    assert secret not in cli("tokens", "list", "--json").out
    assert cli("tokens", "revoke", "a", "--json").json["revoked_at"]
    assert cli("tokens", "revoke", "a").code == 1


def test_serve_reports_port_in_use(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = cli("serve", "--port", listener.getsockname()[1])
    assert (result.code, "is in use" in result.err) == (1, True)


def test_only_loopback_addresses_are_private():
    assert [is_exposed(address) for address in ("127.0.0.1", "::1", "0.0.0.0")] == [False, False, True]


def test_serve_prints_url_accepts_new_token_and_exits_cleanly(cli):
    command = [sys.executable, "-m", "beliefkit", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127.0.0.1:\d+", process.stdout.readline())[0]
            assert httpx.get(f"{url}/health", timeout=30).json()["status"] == "ok"
            headers = {"X-Iranti-Key": cli("tokens", "create", "a", "--any-source").json["token"]}
            assert httpx.post(f"{url}/v1/claims", json=CLAIM, headers=headers).status_code == 200
        finally:
            process.send_signal(signal.SIGINT)
        assert re.fullmatch(r".*tokens create.*\n", process.stderr.read())
    assert process.returncode == 0


def test_schema_is_suggested_and_applied_over_http(server):
    api = make_client(server, admin=True)
    content = "entity;key;value;source\nA;area;1.204,5;de\nA;area;1200;en\nA;tags;x;de\nA;tags;y;de\n"
    import_result = api.post("/import", params={"locale": "de"}, content=content).json()
    assert "schema with suggest=True" in import_result["warnings"][-1]
    (suggestion,) = api.get("/schema", params={"suggest": True}).json()
    assert (suggestion["key"], suggestion["quantity"], suggestion["removed"]) == ("area", True, 1)
    assert api.post("/schema", json={"suggest": True, "apply": True}).json() == [suggestion]
    assert api.post("/schema", json={"key": "area", "within": 5}).json()["within"] == "5"
    api.post("/schema", json={"key": "tags", "list": True, "ignore": ["accents"], "same": {"x": "z"}})
    members = api.get("/beliefs", params={"entity": "A", "key": "tags"}).json()["members"]
    assert [(member["value"], member["sources"]) for member in members] == [("x", ["de"]), ("y", ["de"])]
    assert api.get("/schema").status_code == 422
