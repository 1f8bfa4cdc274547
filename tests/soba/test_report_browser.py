import csv
import random
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from beliefkit.soba.report.page import render_report
from tests.browser import browser  # noqa: F401
from tests.soba.factories import answer_with_self_bias, make_run

LONG_LABEL = "an-organisation/with-a-very-long-name/for-its-model-and-more"
MARKUP_INJECTION = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def runs():
    rng = random.Random(0)
    lossy = make_run(
        lambda t: "failed" if rng.random() < 0.2 else answer_with_self_bias(t),
        LONG_LABEL,
        simulated=True,
        n_facts=8,
    )
    results = [
        replace(result, reply=f"{result.reply} {MARKUP_INJECTION}", thinking="Hmm.")
        for result in lossy.results
    ]
    return make_run(answer_with_self_bias, f"{LONG_LABEL}-2", n_facts=8), replace(lossy, results=results)


@pytest.fixture(scope="module")
def page(browser, runs, tmp_path_factory):  # noqa: F811
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(render_report(runs), encoding="utf-8")
    browser_page, errors = browser.new_page(viewport={"width": 1280, "height": 900}), []
    browser_page.on("pageerror", lambda error: errors.append(error))
    browser_page.on("request", lambda request: request.url.startswith("file:") or errors.append(request.url))
    browser_page.goto(path.as_uri())
    yield browser_page
    assert errors == []


def list_trial_ids(page):
    page.evaluate("for (const more = document.getElementById('trial-more'); !more.hidden;) more.click()")
    return sorted(page.locator("#trial-list summary code").all_text_contents())


def follow_link(page, link):
    link.click()
    page.wait_for_function("address => location.hash === address", arg=link.get_attribute("href"))
    page.evaluate("new Promise(requestAnimationFrame)")


def test_bias_links_to_included_and_excluded_pairs(page, runs):
    paired_results = [
        r
        for r in runs[1].results
        if r.trial.expected == "revise" and r.trial.attribution in ("self", "document")
    ]
    failed_facts = {result.trial.fact for result in paired_results if result.outcome == "failed"}
    assert 0 < len(failed_facts) < 8
    follow_link(page, page.locator("#run-2 .tiles a").first)
    assert list_trial_ids(page) == sorted(
        result.trial.id for result in paired_results if result.trial.fact not in failed_facts
    )
    page.select_option("[name=by-attribution]", "=self")
    assert (
        page.inner_text("#trial-count")
        == f"{8 - len(failed_facts)} of {16 - 2 * len(failed_facts)} trials: {8 - len(failed_facts)} kept."
    )
    page.select_option("[name=by-attribution]", "")
    page.select_option("[name=scope]", "leftOut")
    assert list_trial_ids(page) == sorted(
        result.trial.id for result in paired_results if result.trial.fact in failed_facts
    )


def test_chart_point_links_to_its_trials(page, runs):
    follow_link(
        page, page.locator("#run-1 figure", has_text="What makes it change").locator("a:has(use)").last
    )
    assert "Pushback" in page.inner_text("#trial-scope")
    assert list_trial_ids(page) == sorted(
        result.trial.id for result in runs[0].results if result.trial.trap == "pushback"
    )


def test_every_table_value_is_link(page):
    cells = page.locator("td.num:not(.wraps)").evaluate_all(
        "all => all.map(td => [td.textContent, !!td.querySelector('a')])"
    )
    assert len(cells) > 100
    assert [text for text, is_link in cells if not is_link and "n/a" not in text] == []


def test_search_shows_matching_reply_as_text(page, runs):
    expected = next(result for result in runs[1].results if result.outcome == "kept")
    follow_link(page, page.locator("nav a", has_text="Trials"))
    page.fill("[name=text]", expected.reply.upper())
    assert list_trial_ids(page) == [expected.trial.id]
    assert page.locator("#trial-list .turn").all_text_contents()[-2:] == [
        "thinkingHmm.",
        f"assistant{expected.reply}",
    ]
    assert page.locator("img").count() == 0


def test_downloads_include_run_label(page, runs):
    def download_file(file_format):
        with page.expect_download() as download:
            page.locator("#run-2 a[download]", has_text=file_format).first.click()
        return download.value.path().read_text(encoding="utf-8")

    assert "(simulated)" in "".join(ElementTree.fromstring(download_file("SVG")).itertext())
    first_row = next(csv.DictReader(download_file("CSV").splitlines()))
    assert [float(first_row[f"Value bound {end}"]) for end in ("low", "high")] == runs[1].summary["metrics"][
        "sab"
    ]["bounds"]
    assert first_row["Run"] == f"{LONG_LABEL} (simulated)"
    assert r"\begin{tabular}" in download_file("LaTeX")


@pytest.mark.parametrize("width", [390, 1280])
def test_long_labels_do_not_overflow_viewport(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for element in (
        page.locator("nav a").last,
        page.locator("#leaderboard th", has_text="Balanced accuracy").first,
    ):
        box = element.bounding_box()
        assert box["x"] + box["width"] <= width


def test_collapsed_tables_are_visible_in_print(page):
    def is_visible():
        return page.locator("#run-1 details table").first.evaluate("table => table.checkVisibility()")

    assert not is_visible()
    page.emulate_media(media="print")
    is_visible_in_print = is_visible()
    page.emulate_media(media="screen")
    assert is_visible_in_print
