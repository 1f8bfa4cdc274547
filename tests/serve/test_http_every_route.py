"""Test invariants of every route. Routes are discovered from the app, so new ones are covered."""

import json
import random
import re
from urllib.parse import quote, urlencode

import httpx
from fastapi.routing import iter_route_contexts

from tests.conftest import ROOT

PUBLIC_PATHS = {"/", "/health", "/ready", "/metrics", "/docs", "/openapi.json", "/review", "/review/{name}"}
SECRET = "xyzzy"
VALID_FIELDS = {
    "entity": "person/ada",
    "key": "employer",
    "source": "hr",
    "value": "MIT",
    "q": "ada",
    "query": "ada",
    "type": "person",
    "id": "ada",
    "rest": "ada/employer",
    "agent": "scribe",
    "confidence": 90,
}
IRANTI_BODY = {
    **VALID_FIELDS,
    "summary": "s",
    "agentId": "scribe",
    "name": "n",
    "description": "d",
    "capabilities": [],
    "teamId": "t",
    "fromEntity": "person/ada",
    "toEntity": "org/mit",
    "relationshipType": "at",
    "createdBy": "scribe",
}
EDGE_CASE_TEXT = [
    "",
    " ",
    "\x00",
    "\ud800",
    "%",
    "é" * 1500,
    "-1",
    "nan",
    "1e999",
    "9" * 5000,
    "0001-01-01T00:00+23:59",
]
EDGE_CASE_JSON = [
    *map(
        json.dumps,
        [*EDGE_CASE_TEXT, None, True, -1, 0.5, 2**63, 10**300, 1e308, [], {}, [None], {"\ud800": "\x00"}],
    ),
    *("NaN", "1e999", "9" * 5000, "[" * 33 + "]" * 33, "[" * 5000 + "]" * 5000),
]


def list_routes(server):
    return sorted(
        (method, route.path)
        for route in iter_route_contexts(server.app.routes)
        for method in set(route.methods or ("GET", "POST", "DELETE")) - {"HEAD"}
    )


def get_body_fields(document, operation):
    """Return the OpenAPI schemas of the fields in a route's JSON body, by name."""
    content = operation.get("requestBody", {}).get("content", {})
    schema = content.get("application/json", {}).get("schema", {})
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    return schema.get("properties", {})


def build_example_request(server, method, path):
    """Return a route's query parameter names, its body field names, a valid query and a valid body."""
    operation = server.app.openapi()["paths"].get(path.replace(":path", ""), {}).get(method.lower(), {})
    query = {p["name"]: p for p in operation.get("parameters", ()) if p["in"] == "query"}
    fields = get_body_fields(server.app.openapi(), operation) if path.startswith("/v1") else {}
    body = {name: field["examples"][0] for name, field in fields.items() if "examples" in field}
    if path == "/mcp":
        call = {"name": "read_facts", "arguments": {"entity": "person/ada"}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    elif path == "/v1/import":
        body = {name: VALID_FIELDS[name] for name in ("entity", "key", "value", "source")}
    elif not path.startswith("/v1"):
        body = IRANTI_BODY
    body = body if method == "POST" else {}
    # On these routes `source` and `agent` are filters, which would exclude the belief.
    query_names = query.keys() & VALID_FIELDS.keys() - (
        {"source", "agent"} if path in ("/v1/beliefs", "/v1/search") else set()
    )
    return [*query], [*fields | body], {name: VALID_FIELDS[name] for name in sorted(query_names)}, body


def encode_path_segment(text):
    return quote(str(text), errors="surrogatepass")


def send_request(http, method, path, query, body, path_values=VALID_FIELDS):
    url = re.sub(r"\{(\w+)[^}]*\}", lambda match: encode_path_segment(path_values.get(match[1], "x")), path)
    url += "?" * bool(query) + urlencode(query, errors="surrogatepass")
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    with http.stream(method, url, content=body if method == "POST" else None, headers=headers) as reply:
        if reply.headers.get("content-type", "").startswith("text/event-stream"):
            return httpx.Response(reply.status_code, text=next(reply.iter_text()))
        reply.read()
        return reply


def test_missing_revoked_or_foreign_token_gets_no_data(server):
    server.store.write("person/ada", "employer", SECRET, source=SECRET, agent=SECRET)
    server.store.write("person/ada", "employer", f"{SECRET}2", source="hr")
    before = server.store.export(claims=True)
    http = httpx.Client(base_url=server.url)

    def call_all_routes(headers, methods=("GET", "POST", "DELETE")):
        http.headers = headers
        for method, path in list_routes(server):
            if method in methods:
                _, _, query, body = build_example_request(server, method, path)
                yield path, send_request(http, method, path, query, json.dumps(body))

    revoked_token = server.create_token(admin=True, name="gone")
    paths_with_secret = {
        path
        for path, reply in call_all_routes({"X-Iranti-Key": revoked_token}, ["GET"])
        if SECRET in reply.text
    }
    assert {"/v1/beliefs", "/v1/why", "/v1/export", "/v1/search", "/kb/search"} <= paths_with_secret
    server.store.tokens.revoke("gone")
    for headers in ({}, {"Authorization": f"Bearer {revoked_token}"}, {"X-Iranti-Key": b"\xff\xfe"}):
        for path, reply in call_all_routes(headers):
            assert SECRET not in reply.text, path
            assert path in PUBLIC_PATHS or (reply.status_code, reply.json()["code"]) == (
                401,
                "unauthorized",
            ), path
    for path, reply in call_all_routes({"X-Iranti-Key": server.create_token(admin=True, namespace="other")}):
        assert SECRET not in reply.text, path
    assert server.store.export(claims=True) == before


def test_no_input_causes_server_error(server):
    rng = random.Random(server.store.location.startswith("postgres"))
    http = httpx.Client(base_url=server.url, headers={"X-Iranti-Key": server.create_token(admin=True)})
    failures = []
    for method, path in list_routes(server):
        query_names, body_names, query, body = build_example_request(server, method, path)
        server.store.write("person/ada", "employer", "MIT", source="hr")
        attempts = [(query, raw, VALID_FIELDS) for raw in (b"\xff", "[]", "[" * 5000) if method == "POST"]
        for name in re.findall(r"\{(\w+)", path):
            attempts += [
                (query, json.dumps(body), VALID_FIELDS | {name: edge_case})
                for edge_case in rng.sample(EDGE_CASE_TEXT, 5)
            ]
        for name in query_names:
            attempts += [
                (query | {name: edge_case}, json.dumps(body), VALID_FIELDS)
                for edge_case in rng.sample(EDGE_CASE_TEXT, 5)
            ]
        for name in [*body_names, "\ud800"] if body else ():
            template = json.dumps(body | {name: "@"})
            count = 7 if path.startswith(("/v1", "/mcp")) else 1
            attempts += [
                (query, template.replace('"@"', edge_case), VALID_FIELDS)
                for edge_case in rng.sample(EDGE_CASE_JSON, count)
            ]
        for attempt in attempts:
            reply = send_request(http, method, path, *attempt)
            if reply.status_code in (500, 503):
                failures.append((path, ascii(attempt[:2])[:300], reply.text))
            elif reply.is_error and path != "/mcp":
                assert reply.json().keys() >= {"error", "code"}, path
    assert failures == []


def test_every_route_is_documented(server):
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    page = httpx.get(f"{server.url}/docs", timeout=60).text
    for method, path in list_routes(server):
        if path.startswith("/v1"):
            assert f"`{method} {path}`" in manual
            assert f"<code>{path}</code>" in page
        else:
            assert path.partition("/{")[0] in manual or f"`{path.rpartition('/')[2]}`" in manual, path
    assert not re.search(r"https?://", page)
