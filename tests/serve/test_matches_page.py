"""Test the review page's view of candidate duplicate names, in Chromium."""

from playwright.sync_api import expect

from tests.browser import browser  # noqa: F401
from tests.serve.test_review_page import MARKUP, db, page, sign_in  # noqa: F401


def test_matches_are_merged_rejected_or_bulk_merged(page, server):  # noqa: F811
    store = server.store
    for name in ("Acme", "Birch", "Coral"):
        store.write(name, "Account Owner", f"{name} {MARKUP}", "crm")
        store.write(f"{name.upper()} Ltd.", "account_owner", name, "sales")
    sign_in(page, server, "#matches")
    cards = page.locator(".matches li")
    expect(cards).to_have_count(3)
    expect(cards.first).to_contain_text(MARKUP)

    cards.filter(has_text="Acme").get_by_label("Same", exact=True).check()
    cards.filter(has_text="Birch").get_by_label("Different").check()
    expect(page.get_by_role("button", name="Merge the")).to_be_hidden()
    page.get_by_role("button", name="Save answers").click()
    expect(page.locator("#status")).to_have_text("1 name merged, and 1 pair kept apart.")
    expect(cards).to_have_count(1)
    page.get_by_role("button", name="Merge the 1 likely pair").click()
    expect(page.get_by_role("dialog")).to_contain_text("Coral")
    page.get_by_role("dialog").get_by_role("button", name="Merge").click()
    expect(page.get_by_text("No two entities seem to be one.")).to_be_visible()
    assert [len(store.read_all(name)) for name in ("Acme", "Birch", "Coral")] == [2, 1, 2]

    page.get_by_role("link", name="Keys").click()
    cards.get_by_label("Same", exact=True).check()
    page.get_by_role("button", name="Save answers").click()
    expect(page.get_by_text("No two keys seem to be one.")).to_be_visible()
    assert store.read("Acme", "account_owner").key == "Account Owner"


def test_answers_survive_navigation_conflict_and_are_taken_back(page, server):  # noqa: F811
    store = server.store
    for name in ("Acme", "Birch"):
        store.write(name, "value", f"{name} deal", "crm")
        store.write(f"{name.upper()} Ltd.", "value", f"{name} deal", "sales")
    sign_in(page, server, "#matches")
    cards = page.locator(".matches li")
    expect(cards.filter(has_text="Acme").locator("td").last).to_have_text("Acme deal")
    cards.filter(has_text="Acme").get_by_label("Same", exact=True).check()
    page.get_by_role("link", name="Sources").click()
    expect(page.locator(".sources > li")).to_have_count(2)
    page.go_back()
    expect(cards.filter(has_text="Acme").get_by_label("Same", exact=True)).to_be_checked()

    store.import_claims([{"a": "Acme", "b": "ACME Ltd.", "same": "no"}], matches=True)
    page.get_by_role("button", name="Save answers").click()
    expect(page.locator("#alert")).to_contain_text("Nothing was saved. Someone has marked")
    store.merge("Birch", "BIRCH Ltd.")
    page.get_by_role("link", name="Sources").click()
    page.go_back()
    for label, expected_status in (("different", "may be proposed again"), ("merged", "by itself again")):
        page.locator("main:not([inert]) .decided li").filter(has_text=label).get_by_role("button").click()
        expect(page.locator("#status")).to_contain_text(expected_status)
    expect(cards).to_have_count(2)
    assert store.match(decided=True) == []
