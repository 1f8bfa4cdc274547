"""Test two reviewers in separate browsers while an agent keeps writing, on each database backend.

The evidence that each page displayed is compared with the stored claims at the time of each ruling.
"""

import itertools
import json
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
from playwright.sync_api import expect

from beliefkit import EvidenceChanged, Store
from tests.browser import browser, launch_chromium  # noqa: F401

ENTITIES = [f"ship{number}" for number in range(3)]
READ_EVIDENCE_SCRIPT = """() => [
  [...document.querySelectorAll(".backers li")].map((each) =>
    [each.querySelector("a").textContent, each.closest(".candidate").querySelector("h3").textContent]),
  document.querySelector(".intro.total bdi")?.textContent ?? null,
]"""


class Reviewer:
    def __init__(self, name, choice, context, server):
        self.name, self.choice, self.url = name, choice, server.url
        self.page = context.new_page()
        self.page.goto(server.url)
        self.page.get_by_label("Admin token").fill(server.create_token(admin=True, name=name))
        self.page.get_by_role("button", name="Sign in").click()
        self.page.get_by_role("button", name="Sign out").wait_for()
        self.pending_routes = []
        self.page.route("**/v1/rulings", lambda route: self.pending_routes.append(route))

    def open_fact(self, entity):
        self.page.goto(f"{self.url}/review#search?q={entity}&entity={entity}&key=port")
        expect(self.page.locator("main:not([inert]) h1")).to_contain_text(entity, timeout=30_000)

    def submit_ruling(self):
        """Click the ruling button and intercept the request, so that two can be released together."""
        claims, ruling_source = self.page.evaluate(READ_EVIDENCE_SCRIPT)
        self.displayed_evidence = dict(claims), ruling_source
        self.page.locator(".candidate", has_text=self.choice).get_by_role("button").click()
        while not self.pending_routes:
            self.page.wait_for_timeout(5)

    def is_ruling_confirmed(self):
        expect(self.page.locator("#waiting")).to_have_js_property("hidden", True, timeout=30_000)
        message = self.page.locator(".messages").text_content()
        assert message.startswith(("Ruled: ", "Since you saw")), message
        return message.startswith("Ruled")


@contextmanager
def run_background_writer(server):
    """Write repeated claims and other facts that change the weights. Yield a queue for new claims."""
    new_claims, stop_event = queue.Queue(), threading.Event()

    def write_until_stopped():
        headers = {"Authorization": f"Bearer {server.create_token()}"}
        with httpx.Client(base_url=server.url, headers=headers, timeout=30) as http:

            def post_claim(entity, source, value):
                claim = {"entity": entity, "key": "port", "value": value, "source": source}
                http.post("/v1/claims", json=claim).raise_for_status()

            for number in itertools.takewhile(lambda _: not stop_event.is_set(), itertools.count()):
                post_claim(ENTITIES[number % len(ENTITIES)], "tracker", "Bergen")
                post_claim(
                    f"boat{number // 3}", ("tracker", "registry", "customs")[number % 3], f"P{number % 2}"
                )
                try:
                    post_claim(*new_claims.get(timeout=0.05))
                    new_claims.task_done()
                except queue.Empty:
                    continue
            return number

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(write_until_stopped)
        try:
            yield new_claims
        finally:
            stop_event.set()
        assert future.result() > len(ENTITIES)


def load_rulings(store):
    """Return each ruling with the claims and the previous ruling's source when it was recorded."""
    claims, ruling_sources, rulings = {}, {}, []
    for row in map(json.loads, store.export(claims=True).splitlines()):
        entity, source = row["entity"], row["source"]
        if row["kind"] == "ruling":
            rulings.append((entity, source, row["value"], claims[entity], ruling_sources.get(entity)))
            ruling_sources[entity] = source
        else:
            claims[entity] = claims.get(entity, {}) | {source: row["value"]}
    return rulings


def test_concurrent_rulings_match_displayed_evidence(browser, server):  # noqa: F811
    for entity in ENTITIES:
        server.store.write(entity, "port", "Oslo", source="registry")
        server.store.write(entity, "port", "Bergen", source="tracker")
    confirmed_rulings = []

    def submit_rulings(entity, reviewers, before_release=lambda: None):
        for reviewer in reviewers:
            reviewer.submit_ruling()
        before_release()
        for reviewer in reviewers:
            reviewer.pending_routes.pop().continue_()
        winners = [reviewer for reviewer in reviewers if reviewer.is_ruling_confirmed()]
        confirmed_rulings.extend(
            (entity, winner.name, winner.choice, *winner.displayed_evidence) for winner in winners
        )
        return winners

    with (
        browser.new_context() as first_context,
        launch_chromium(browser.browser_type) as second_browser,
        run_background_writer(server) as new_claims,
    ):
        all_reviewers = [
            Reviewer("ann", "Oslo", first_context, server),
            Reviewer("bob", "Bergen", second_browser.new_context(), server),
        ]
        for number, entity in enumerate(ENTITIES):
            for reviewer in all_reviewers:
                reviewer.open_fact(entity)
            if number == 0:
                assert (
                    submit_rulings(
                        entity,
                        all_reviewers,
                        lambda: (new_claims.put((ENTITIES[0], "pilot", "Bodø")), new_claims.join()),
                    )
                    == []
                )
            # The new claim races with the two rulings, so any of the three may be recorded first.
            if number < 2 or not submit_rulings(
                entity, all_reviewers, lambda entity=entity: new_claims.put((entity, "pilot", "Hull"))
            ):
                (winner,) = submit_rulings(entity, all_reviewers)
                # The other reviewer has now seen that ruling, and may replace it.
                others = [reviewer for reviewer in all_reviewers if reviewer is not winner]
                assert submit_rulings(entity, others) == others
            all_reviewers.reverse()
    assert load_rulings(server.store) == confirmed_rulings
    assert {entity for entity, *_ in confirmed_rulings} == set(ENTITIES)


def test_only_one_concurrent_ruling_per_version_is_recorded(db):
    with Store(db) as store, ThreadPoolExecutor(6) as pool:
        barrier = threading.Barrier(6)

        def try_ruling(name, version):
            barrier.wait()
            try:
                return store.write("e", "k", name, name, force=True, evidence_version=version)
            except EvidenceChanged:
                return None

        store.write("e", "k", "X", "a")
        for _ in range(5):
            version = store.why("e", "k").evidence_version
            (verdict,) = filter(None, pool.map(try_ruling, "uvwxyz", [version] * 6))
            assert store.read("e", "k") == verdict.belief
