"""Follow the instructions and examples of the API page in Chromium."""

import json
import shlex

import pytest
from playwright.sync_api import expect

from tests.browser import browser  # noqa: F401
from tests.exports import is_empty


@pytest.fixture
def db(tmp_path):
    return str(tmp_path / "memory.db")


@pytest.fixture
def page(browser, server, cli, db):  # noqa: F811
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{server.url}/docs")
        _, *command = shlex.split(page.locator("#token-command").inner_text())
        page.get_by_label("Token").fill(cli(*command, "--db", db).json["token"])
        page.locator("details").evaluate_all("elements => elements.forEach(element => element.open = true)")
        yield page


def submit_form(form):
    form.evaluate("form => form.requestSubmit()")
    expect(form.locator("pre")).not_to_contain_text("Waiting", timeout=15_000)
    status, _, body = form.locator("pre").text_content().partition("\n")
    return int(status.split()[0]), body


def test_all_examples_run_in_order(page, server):
    upload = {"name": "claims.csv", "mimeType": "text/csv", "buffer": b"entity,key,value,source\ne,k,v,s\n"}
    page.get_by_label("File").set_input_files(upload)
    replies = [
        (form.get_by_label("URL").input_value(), *submit_form(form)) for form in page.locator("form").all()
    ]
    assert len(replies) > 30
    errors = {(url, status): body for url, status, body in replies if status != 200}
    expected_errors = {("/kb/ingest", 501): "a model", ("/v1/remember", 422): "no model"}
    expected_errors["/v1/separate", 404] = "no note"
    expected_errors |= dict.fromkeys([("/v1/tokens", 403), ("/v1/tokens/revoke", 403)], "service token")
    assert errors.keys() == expected_errors.keys(), errors
    assert all(expected_errors[route] in body for route, body in errors.items())
    assert is_empty(server.store)


def test_response_is_displayed_without_altering_values(page):
    value = [2**53 + 1, 1.0, {}, [], {"a\\": 'b", [c]: {d}'}]
    form = page.locator("form").first
    form.get_by_label("Body").fill(json.dumps({"entity": "e", "key": "k", "value": value, "source": "s"}))
    _, body = submit_form(form)
    assert json.dumps(json.loads(body)["belief"]["value"]) == json.dumps(value)
    assert body == json.dumps(json.loads(body), indent=2)
