"""Test the review page in Chromium, against a running server."""

import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.browser import browser  # noqa: F401
from tests.exports import is_empty

MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"


@pytest.fixture
def db(tmp_path):
    """Use only SQLite, because the page depends only on the API."""
    return str(tmp_path / "memory.db")


@pytest.fixture
def page(browser, server):  # noqa: F811
    """Yield a page, then assert that it had no script error, CSP violation or external request."""
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(15_000)
        expect.set_options(timeout=15_000)
        urls, errors = [], []
        page.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        yield page
        assert not errors
        assert urls
        assert [url for url in urls if not url.startswith(f"{server.url}/")] == []


def create_conflict(server, entity, believed_value="Oslo", competing_value="Bergen", key="port"):
    server.store.write(entity, key, believed_value, source=f"registry of {entity}", confidence=90)
    server.store.write(entity, key, competing_value, source=f"tracker of {entity}", confidence=80)


def submit_token(page, token):
    page.get_by_label("Admin token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def sign_in(page, server, fragment="", **options):
    token = server.create_token(admin=True, name="reviewer", **options)
    page.goto(f"{server.url}/{fragment}")
    submit_token(page, token)
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    return token


def open_fact(page, server, entity="ship/tern", key="port", **options):
    return sign_in(page, server, f"#queue?entity={entity}&key={key}", **options)


def get_rule_button(page, index):
    return page.get_by_role("button", name="Rule for this value").nth(index)


def assert_heading(page, title):
    expect(page.get_by_role("heading", level=1)).to_contain_text(title)


def assert_message(page, role, text):
    expect(page.get_by_role(role)).to_contain_text(text)


def get_believed_value(server, entity="ship/tern", key="port"):
    return server.store.read(entity, key).value


def test_ruling_updates_belief_and_timeline(page, server):
    create_conflict(server, "ship/auk")
    create_conflict(server, "ship/tern")
    sign_in(page, server)
    page.get_by_role("link", name="ship/auk").click()
    expect(page.locator(".verdict")).to_contain_text("Believed: Oslo contested")
    page.get_by_label("Note on your ruling").fill("Rang the harbour.")
    get_rule_button(page, 1).click()

    assert_message(page, "status", "Ruled: ship/auk port is Bergen.")
    assert_heading(page, "ship/tern")
    get_rule_button(page, 1).dispatch_event("click", {"detail": 2})  # The second click of a double click.
    ruling = server.store.why("ship/auk", "port").ruling
    assert (ruling.value, ruling.source, ruling.summary) == ("Bergen", "reviewer", "Rang the harbour.")
    page.go_back()
    expect(page.locator(".verdict")).to_contain_text("Believed: Bergen ruled")
    expect(page.locator(".timeline b")).to_have_text(["Bergen", "Oslo"])
    assert server.store.why("ship/tern", "port").ruling is None


def test_sign_in_requires_admin_token_kept_in_session_storage(page, server):
    create_conflict(server, "ship/tern")
    page.goto(server.url)
    for token, message in [
        ("wrong", "token"),
        ("tøken ✓", "not a token"),
        (server.create_token(), "not an admin"),
    ]:
        submit_token(page, token)
        assert_message(page, "alert", message)
        assert page.evaluate("sessionStorage.length") == 0

    urls = []
    page.on("request", lambda request: urls.append(request.url))
    token = sign_in(page, server)
    page.reload()
    assert_heading(page, "Contested facts")
    assert token not in " ".join([*urls, page.url, page.content()])
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    page.get_by_role("button", name="Sign out").click()
    assert_heading(page, "Sign in")
    assert "ship/tern" not in page.content()

    submit_token(page, token)
    assert_heading(page, "Contested facts")
    server.store.tokens.revoke("reviewer")
    page.get_by_role("link", name="ship/tern").click()
    assert_heading(page, "Sign in")


def test_ruling_preserves_displayed_value_exactly(page, server):
    nested = {"value": {"value": [2**70, 1.0]}, "2": '"value":}', "1": None, "__proto__": "\\"}
    values = [2**53 + 1, 1.0, "1.0", 1e-7, False, 0, " two\n lines ", "[", nested]
    for number, value in enumerate(values):
        create_conflict(server, f"ship/{number}", competing_value=value)
    open_fact(page, server, "ship/0")
    expect(page.get_by_role("heading", level=3).last).to_have_text("9007199254740993")
    for number in range(len(values)):
        assert_heading(page, f"ship/{number}")
        get_rule_button(page, 1).click()
    expect(page.get_by_text("No contested facts")).to_be_visible()
    rulings = [server.store.why(f"ship/{number}", "port").ruling.value for number in range(len(values))]
    assert json.dumps(rulings) == json.dumps(values)


def test_typed_value_is_text_unless_marked_as_json(page, server):
    create_conflict(server, "ship/auk")
    create_conflict(server, "ship/tern")
    open_fact(page, server, "ship/auk", sources=["harbour"])
    value_input = page.get_by_label("Another value")
    value_input.fill("007")
    value_input.press("Enter")
    assert_heading(page, "ship/tern")
    page.get_by_label("JSON").check()
    value_input.fill('1, "entity": "ship/auk"')
    value_input.press("Enter")
    assert_message(page, "alert", "not JSON")
    value_input.fill("[9007199254740993]")
    value_input.press("Enter")
    assert_message(page, "status", "ship/tern")
    assert (get_believed_value(server, "ship/auk"), get_believed_value(server)) == ("007", [2**53 + 1])
    assert server.store.read("ship/tern", "port").source == "harbour"


def test_many_valued_key_is_ruled_as_list(page, server):
    server.store.schema("port", many=True)
    create_conflict(server, "ship/tern")
    open_fact(page, server)
    list_input = page.get_by_label("The whole list")
    assert json.loads(list_input.input_value()) == get_believed_value(server) == ["Bergen", "Oslo"]
    expect(get_rule_button(page, 0)).to_have_count(0)
    list_input.fill('["Oslo"]')
    list_input.press("Enter")
    assert_message(page, "status", "Ruled")
    assert get_believed_value(server) == ["Oslo"]


def test_list_shows_sources_per_member(page, server):
    server.store.schema("port", list=True, split=",")
    for source, ports in enumerate(["Oslo,Bergen", "Oslo,Kiel", "Oslo", "Oslo,Bergen,Hull", "Oslo,Hull"]):
        server.store.write("ship/tern", "port", ports, source=f"log {source}")
    open_fact(page, server)
    expect(page.locator(".members li")).to_have_text(
        [
            re.compile(pattern)
            for pattern in ("^Bergen.*log 0, log 3$", "^Hull", "^Oslo", "^Kiel left out.*log 1$")
        ]
    )
    get_rule_button(page, 0).click()
    assert_message(page, "status", "Ruled")
    assert get_believed_value(server) == ["Bergen", "Hull", "Oslo"]


def test_concurrent_claim_rejects_ruling_and_is_highlighted(page, server):
    create_conflict(server, "ship/tern")
    open_fact(page, server)
    page.get_by_label("Note on your ruling").fill("kept")

    def write_concurrent_claim(route):
        server.store.write("ship/tern", "port", "Bodø", source="pilot", confidence=30)
        route.continue_()

    page.route("**/v1/rulings", write_concurrent_claim)
    get_rule_button(page, 1).click()
    assert_message(page, "alert", "'pilot' said something new")
    expect(page.get_by_role("heading", level=3)).to_have_text(["Oslo", "Bergen", "Bodø"])
    expect(page.locator(".backers li:has(.badge) a")).to_have_text(["pilot"])
    expect(page.get_by_label("Note on your ruling")).to_have_value("kept")
    assert server.store.why("ship/tern", "port").ruling is None

    get_rule_button(page, 1).click()  # The repeated claim is not new evidence.
    assert_message(page, "status", "Ruled")
    assert get_believed_value(server) == "Bergen"


def test_denial_is_shown_and_highlighted(page, server):
    server.store.write("ship/tern", "port", "Oslo", source="registry", confidence=90, valid_until="2999")
    server.store.write("ship/tern", "port", "Bergen", source="tracker")
    open_fact(page, server)
    expect(page.locator(".verdict")).to_contain_text("Oslo until 2999-01-01")
    expect(page.locator(".backers").first).to_contain_text("valid until 2999-01-01")
    server.store.deny(
        "ship/tern", "port", "Oslo", "auditor", confidence=10, summary=MARKUP, observed_at="2026-03-01"
    )
    get_rule_button(page, 0).click()
    assert_message(page, "alert", "'auditor' said something new")
    expect(page.locator(".denials li")).to_have_text(
        f"auditor denies Oslo: {MARKUP} new Confidence 10 · 2026-03-01"
    )
    assert server.store.why("ship/tern", "port").ruling is None


def test_fact_without_belief_after_denial_can_be_ruled(page, server):
    server.store.write("sam", "allergy", "peanuts", source="sam", confidence=60)
    server.store.deny("sam", "allergy", "peanuts", "web", confidence=100, summary="Ate satay at a party.")
    sign_in(page, server)
    page.get_by_role("link", name="No belief or peanuts").click()
    expect(page.locator(".denials li")).to_contain_text("web denies peanuts")
    get_rule_button(page, 0).click()
    assert_message(page, "status", "Ruled: sam allergy is peanuts.")


def test_retried_ruling_is_recorded_once(page, server):
    create_conflict(server, "ship/tern")
    open_fact(page, server)
    page.route("**/v1/rulings", lambda route: (route.fetch(), route.abort()), times=1)
    get_rule_button(page, 1).click()
    assert_message(page, "alert", "may or may not be recorded")
    get_rule_button(page, 1).click()
    assert_message(page, "status", "Your ruling was recorded")
    assert [period.value for period in server.store.history("ship/tern", "port")] == ["Oslo", "Bergen"]


def test_pending_request_shows_indicator_and_allows_navigation(page, server):
    for entity in ("ship/auk", "ship/gull", "ship/tern"):
        create_conflict(server, entity)
    open_fact(page, server, "ship/auk")
    pending_routes, indicator = [], page.get_by_text("Waiting for the server")

    def release_request():
        while not pending_routes:
            page.wait_for_timeout(5)
        pending_routes.pop().continue_()

    page.route("**/v1/rulings", lambda route: pending_routes.append(route))
    get_rule_button(page, 1).click()
    expect(indicator).to_be_visible()
    expect(page.locator("main button:enabled")).to_have_count(0)
    page.get_by_role("link", name="ship/tern").click()
    assert_heading(page, "ship/tern")
    expect(get_rule_button(page, 0)).to_be_enabled()
    release_request()
    assert_message(page, "status", "Ruled: ship/auk")
    expect(indicator).to_be_hidden()
    assert_heading(page, "ship/tern")

    page.route("**/v1/why?*", lambda route: pending_routes.append(route))
    page.get_by_role("link", name="ship/gull").click()
    expect(indicator).to_be_visible()
    release_request()
    assert_heading(page, "ship/gull")
    expect(indicator).to_be_hidden()


def test_timeline_lists_rulings_and_allows_withdrawal(page, server):
    server.store.schema("staff", number=True, digits=2)
    server.store.write("Acme", "staff", "1200", source="crm", summary="From the CRM.")
    server.store.write("Acme", "staff", "900", source="web")
    server.store.write("Acme", "staff", "1200", source="ann", force=True, summary="Rang them.")
    server.store.write("Acme", "staff", "1240", source="ann", force=True)
    page.set_viewport_size({"width": 375, "height": 700})
    open_fact(page, server, "Acme", "staff")
    expect(page.locator(".timeline li")).to_have_text(
        [
            re.compile(pattern)
            for pattern in ("^1240 ruled.*ann", "^1200 ruled.*Rang them", "^1200 (?!.*contested).*crm")
        ]
    )
    expect(page.locator(".believed")).to_contain_text(re.compile("^1240.*crm.*Said 1200"))
    assert (
        page.get_by_label("Note on your ruling").bounding_box()["y"]
        < get_rule_button(page, 0).bounding_box()["y"]
    )
    page.get_by_role("button", name="Withdraw the ruling").click()
    assert_message(page, "status", "withdrawn")
    assert server.store.read("Acme", "staff").source == "crm"


def test_ruling_does_not_recreate_forgotten_fact(page, server):
    create_conflict(server, "ship/tern")
    open_fact(page, server)
    assert_heading(page, "ship/tern")
    server.store.forget("ship/tern")
    get_rule_button(page, 0).click()
    expect(page.locator(".verdict")).to_contain_text("It was forgotten")
    assert is_empty(server.store)


def test_search_matches_losing_value_and_partial_name(page, server):
    create_conflict(server, "Müller GmbH")
    sign_in(page, server)
    for query in ("Bergen", "Müll"):
        page.get_by_label("Search beliefs").fill(query)
        page.keyboard.press("Enter")
        assert_heading(page, query)
        expect(page.locator(".belief b")).to_have_text(["Müller GmbH port"])


def test_queue_counts_and_filter_persist_after_ruling(page, server):
    for entity, key in [
        ("auk", "port"),
        ("auk", "flag"),
        ("gull", "port"),
        ("tern", "flag"),
        ("tern", "port"),
    ]:
        create_conflict(server, entity, key=key)
    sign_in(page, server)
    expect(page.locator("option")).to_have_text(["All keys (5)", "port (3)", "flag (2)"])
    probability_label = f"{server.store.review()[0].probability:.0%} likely"
    expect(page.locator(".belief").first).to_contain_text(probability_label)
    page.get_by_label("Key").select_option("flag")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".count")).to_have_text("2 contested facts on flag")
    page.locator(".belief").first.click()
    expect(page.locator(".believed")).to_contain_text(probability_label)
    get_rule_button(page, 0).click()
    assert_heading(page, "tern flag")
    expect(page.locator(".count")).to_have_text("1 contested fact on flag")
    page.goto(f"{server.url}/review#queue?source=tracker of gull")
    expect(page.locator(".belief b")).to_have_text(["gull port"])


def test_markup_is_escaped_and_fits_narrow_viewport(page, server):
    edge_case_text = f"{MARKUP} سفينة 🚢 &#?={'W' * 90}"
    server.store.write(edge_case_text, edge_case_text, "replaced " + edge_case_text, source=edge_case_text)
    server.store.write(
        edge_case_text, edge_case_text, edge_case_text * 20, source=edge_case_text, summary=edge_case_text
    )
    server.store.write(edge_case_text, edge_case_text, {edge_case_text: [edge_case_text]}, source="other")
    server.store.trust(edge_case_text, 0.7, key=edge_case_text)
    page.set_viewport_size({"width": 375, "height": 700})

    def check_view(title, *selectors):
        assert_heading(page, title)
        page.locator("details").evaluate_all("elements => elements.forEach(element => element.open = true)")
        for selector in selectors:
            expect(page.locator(selector).first).to_contain_text(edge_case_text)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        expect(page.locator("body script, main img, .messages img")).to_have_count(0)
        assert page.evaluate("window.ran") is None

    sign_in(page, server)
    check_view("Contested facts", ".belief b", ".versus")
    page.locator(".belief").click()
    check_view(edge_case_text, "h3", ".backers a", ".backers q", ".timeline")
    get_rule_button(page, 0).click()
    check_view("Contested facts", "#status")
    page.get_by_label("Search beliefs").fill(edge_case_text)
    page.keyboard.press("Enter")
    check_view(edge_case_text, ".belief b")
    page.get_by_role("link", name="Sources", exact=True).click()
    check_view("Sources", ".sources")


def test_page_is_operable_by_keyboard(page, server):
    create_conflict(server, "ship/tern")

    def move_focus_to(selector, key="Tab"):
        for _ in range(20):
            page.keyboard.press(key)
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"{key} never reached {selector}")

    def submit_text(title, text=""):
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")
        expect(page.locator("h1:focus")).to_contain_text(title)

    page.goto(server.url)
    expect(page.get_by_label("Admin token")).to_be_focused()
    submit_text("Contested facts", server.create_token(admin=True))
    move_focus_to("#search input", "Shift+Tab")
    submit_text("Results", "tern")
    move_focus_to(".belief")
    submit_text("ship/tern")
    move_focus_to(".candidate:not(.believed) button")
    page.keyboard.press("Space")
    expect(page.locator(".verdict")).to_contain_text("Bergen ruled")
    expect(page.locator("h1")).to_be_focused()


def test_queue_paginates_and_advances_across_pages(page, server):
    for number in range(21):
        create_conflict(server, f"ship/{number:02}")
    server.store.write("ship/zulu", "port", "Oslo", source="a", confidence=90)
    server.store.write("ship/zulu", "port", "Bergen", source="b", confidence=10)
    sign_in(page, server)
    expect(page.locator(".belief")).to_have_count(20)
    page.get_by_role("link", name="All disputed").click()
    assert_heading(page, "Disputed facts")
    page.get_by_role("link", name="Next page").click()
    expect(page.locator(".belief b")).to_have_text(["ship/20 port", "ship/zulu port"])

    page.goto(f"{server.url}/review#queue?offset=20&entity=ship/20&key=port")
    for ruled_entity, next_entity in [("ship/20", "ship/00"), ("ship/00", "ship/01")]:
        assert_heading(page, ruled_entity)
        get_rule_button(page, 0).click()
        assert_heading(page, next_entity)
    page.goto(f"{server.url}/review#queue?entity=ship/gone&key=port")
    expect(page.locator(".verdict")).to_contain_text("no such fact")


def test_sources_view_shows_records_and_sets_reliability(page, server):
    for number in range(8):
        for source in ["registry", "customs", "pilot", "rumour"]:
            value = "Bergen" if source == "rumour" else "Oslo"
            server.store.write(f"ship/{number}", "port", value, source=source, confidence=95)
    server.store.write("ship/tern", "port", "Bodø", source="rumour", confidence=95)
    sign_in(page, server, "#sources")
    card = page.locator(".sources > li").first
    expect(card).to_contain_text(re.compile("rumour overconfident.*agreed on 0 of 8"))
    expect(card.locator(".keys")).to_contain_text(re.compile("port.*agreed on 0 of 8"))
    expect(page.locator(".belief b")).to_have_text(["ship/tern port"])

    card.get_by_text("Fix its reliability").click()
    card.get_by_label("Reliability").fill("0.25")
    card.get_by_role("button", name="Fix", exact=True).click()
    expect(card).to_contain_text("Reliability 0.25 (fixed)")
    assert server.store.trust("rumour")[0].reliability == 0.25
    card.get_by_role("button", name="Unfix").click()
    assert_message(page, "status", "no longer fixed")
    assert not server.store.trust("rumour")[0].fixed


def test_source_settings_report_changes_and_can_be_undone(page, server):
    for entity in ("Acme", "Birch", "Coral"):
        server.store.write(entity, "City", "Leeds", source="register")
        server.store.write(entity, "City", "York", source="survey")
    sign_in(page, server, "#sources?name=register")

    def submit_form(title, button, **fields):
        expect(page.locator("main:not([inert])")).to_be_visible()
        page.get_by_text(title).click()
        for label, text in fields.items():
            page.get_by_label(label).fill(text)
        page.get_by_role("button", name=button, exact=True).click()

    def undo_setting(button, expected_status):
        page.locator("main:not([inert])").get_by_role("button", name=button).click()
        assert_message(page, "status", expected_status)

    submit_form("Fix its reliability", "Fix", **{"Reliability": "0.1", "Only for the key": "city"})
    assert_message(page, "dialog", "Did you mean 'City'?")
    page.get_by_role("button", name="Apply").click()
    assert_message(page, "status", "No belief changed.")
    undo_setting("Unfix", "no longer fixed on city")
    submit_form("Fix its reliability", "Fix", Reliability="0.1")
    assert_message(page, "status", "fixed at 0.1. 3 beliefs changed.")
    undo_setting("Unfix", "no longer fixed. 3 beliefs changed.")
    assert get_believed_value(server, "Acme", "City") == "Leeds"

    submit_form("Make it an owner", "Make owner", **{"Of the key": "City"})
    assert_message(page, "status", "register now owns City of every entity.")
    assert server.store.read("Acme", "City").decided_by == "owner"
    undo_setting("Take back", "no longer owns")
    assert server.store.owner() == []

    submit_form("Say whom it copies", "Declare", **{"It copies": "survey"})
    expect(page.locator(".sources")).to_contain_text("Shares one vote with survey.")
    submit_form("Say whom it copies", "Undo", **{"It copies": "survey"})
    assert_message(page, "status", "not declared to copy")
    assert server.store.trust("register")[0].copies == []


def test_sources_view_shows_copy_groups(page, server):
    for number in range(30):
        for source in ["registry", "customs", "pilot", "blog", "mirror"]:
            is_wrong = source in ("blog", "mirror") and number % 2
            server.store.write(
                f"ship/{number}", "berth", f"{'B' if is_wrong else 'A'}{number}", source=source
            )
    assert server.store.reconcile().copy_groups == [["blog", "mirror"]]
    sign_in(page, server, "#sources?name=MIRR")
    expect(page.locator(".sources > li")).to_contain_text("Shares one vote with blog.")


@pytest.fixture
def cross_origin_url(tmp_path):
    (directory := tmp_path / "site").mkdir()
    (directory / "index.html").write_text("<!doctype html><body>Another site")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)
    ) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


def test_cross_origin_page_cannot_post_ruling_or_embed_page(page, server, cross_origin_url):
    create_conflict(server, "ship/tern")
    sign_in(page, server)
    other_page = page.context.new_page()
    other_page.goto(cross_origin_url)
    rulings_url = f"{server.url}/v1/rulings"
    body = json.dumps(
        {"entity": "ship/tern", "key": "port", "value": "Bergen", "source": "x", "summary": "="}
    )

    with other_page.expect_response(rulings_url) as fetch_response:
        other_page.evaluate(
            "([url, body]) => {fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include', body})}",
            [rulings_url, body],
        )
    with other_page.expect_console_message(lambda line: "frame-ancestors" in line.text):
        other_page.set_content(f"<iframe src='{server.url}/review'></iframe>")
    name, value = body.split("=")
    other_page.set_content(
        f"<form method=post enctype=text/plain action='{rulings_url}'>"
        f"<input name='{name}' value='{value}'><button>Send</button></form>"
    )
    with other_page.expect_response(rulings_url) as form_response:
        other_page.get_by_role("button").click()

    assert {fetch_response.value.status, form_response.value.status} <= {401, 403}
    assert get_believed_value(server) == "Oslo"


def test_owning_everything_needs_confirmation(page, server):
    create_conflict(server, "ship/tern")
    sign_in(page, server, "#sources?name=tracker")
    page.get_by_text("Make it an owner").click()
    page.get_by_role("button", name="Make owner").click()
    assert_message(page, "dialog", "1 belief would change.")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert (server.store.owner(), get_believed_value(server)) == ([], "Oslo")
    page.goto(f"{server.url}/review#queue?source=trakcer")
    expect(page.get_by_text("No source is named")).to_be_visible()


def test_retried_ruling_reports_that_it_was_replaced(page, server):
    create_conflict(server, "ship/tern")
    open_fact(page, server)
    page.route("**/v1/rulings", lambda route: (route.fetch(), route.abort()), times=1)
    get_rule_button(page, 0).click()
    assert_message(page, "alert", "may or may not be recorded")
    server.store.write("ship/tern", "port", "Bergen", "other reviewer", force=True)
    get_rule_button(page, 0).click()
    assert_message(page, "alert", "has since been replaced: ship/tern port is now Bergen.")


def test_fact_view_and_sheet_name_violations_and_premises(page, server, tmp_path):
    store = server.store
    store.write("ann", "team", 1.0, source="hr")
    store.write("ann", "desk", MARKUP, source="planner", depends_on=[("ann", "team")])
    store.write("ann", "desk", MARKUP, source="hr")
    store.write("bob", "desk", MARKUP, source="hr")
    store.write("ann", "team", 2.0, source="hr")
    store.schema("desk", unique=True)
    store.review(out=tmp_path / "sheet.json")
    (row,) = [row for row in json.loads((tmp_path / "sheet.json").read_text()) if row["entity"] == "ann"]
    assert row["violations"] == f"bob desk = {MARKUP} (unique desk)"
    assert row["premises"].endswith("(planner) depends on ann team = 1.0, which is now 2.0.")
    open_fact(page, server, "ann", "desk")
    expect(page.locator(".violations")).to_have_text(
        f"Two entities have the same desk: ann desk = {MARKUP}; bob desk = {MARKUP}"
    )
    expect(page.locator(".premises")).to_contain_text("(planner) depends on ann team = 1.0 changed Now 2.0")
    page.locator(".violations a", has_text="bob desk").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("bob desk")
