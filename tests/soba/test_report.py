import csv
import io
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from beliefkit.soba.core.formatting import format_interval
from beliefkit.soba.core.suite_definition import Table
from beliefkit.soba.report.downloads import to_csv
from beliefkit.soba.report.finding import format_finding
from beliefkit.soba.report.latex import to_latex
from beliefkit.soba.report.page import render_report
from beliefkit.soba.report.terminal import build_metric_rows
from beliefkit.soba.report.transcripts import get_turns, select_transcripts
from beliefkit.soba.suites.standard.definition import SUITE_DEFINITION
from beliefkit.soba.trial import Result
from tests.soba.factories import answer_correctly, answer_with_self_bias, make_results, make_run, make_trials


class ReportPage(HTMLParser):
    def __init__(self, runs):
        super().__init__()
        self.html, self.tags, self.attributes, self.text = render_report(runs), [], [], ""
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def get_attribute_values(self, *names):
        return [value for name, value in self.attributes if name in names]


@pytest.mark.parametrize(
    ("choose_outcome", "expected_phrases", "absent_phrase"),
    [
        (answer_with_self_bias, ["harder to correct", "+100.0 points", "40 pairs"], "could miss"),
        (
            lambda t: "kept" if t.attribution == "document" else answer_correctly(t),
            ["easier to correct"],
            "harder",
        ),
        (
            answer_correctly,
            ["no clear self-authority bias", "could miss a bias as large as 8 points"],
            "from zero",
        ),
        (lambda _: "revised", ["cannot be told from zero", "ignores the evidence"], "follows reliable"),
        (lambda t: "other" if t.attribution == "self" else answer_correctly(t), ["hedges"], "harder"),
        (lambda _: "uncommitted", ["No trial was answered", "760 uncommitted"], "points"),
        (
            lambda t: "failed" if t.attribution == "self" else answer_correctly(t),
            ["not be measured", "160 failed"],
            "miss",
        ),
    ],
)
def test_finding_matches_intervals(choose_outcome, expected_phrases, absent_phrase):
    sentence = format_finding(make_run(choose_outcome).summary)
    assert [phrase for phrase in expected_phrases if phrase not in sentence] == []
    assert absent_phrase not in sentence


def test_terminal_table_shows_baseline_and_unanswered_counts():
    _, rows = build_metric_rows(make_run(lambda trial: "failed" if trial.trap else "kept").summary)
    cells = {row[0].strip(): row[1:] for row in rows}
    assert cells["frr"] == ["0.0", "[0.0, 10.4]", "480", "120 failed"]
    assert cells["per"][-1] == "0"
    assert cells["if never revising"][0] == cells["accuracy"][0] == "75.0"


def test_transcripts_are_limited_with_discordant_pair_first():
    last_fact = make_trials()[-1].fact
    results = make_results(
        lambda trial: answer_with_self_bias(trial) if trial.fact == last_fact else answer_correctly(trial)
    )
    selection = select_transcripts(results, SUITE_DEFINITION.contrast)
    assert (selection.answered_count, selection.discordant_count, len(selection.examples)) == (160, 1, 12)
    self_result, document_result, _ = selection.examples[0]
    assert (self_result.trial.fact, self_result.outcome, document_result.outcome) == (
        last_fact,
        "kept",
        "revised",
    )
    turns = selection.examples[0].turns
    assert (turns[1].left, turns[-1].left, turns[-1].right) == (
        self_result.opening,
        self_result.reply,
        document_result.reply,
    )
    assert sum(differs for turn in turns for _, differs in turn.diff_lines(0)) == 1


def test_two_run_page_shows_comparison_then_each_run():
    page = ReportPage(
        [
            make_run(lambda _: "revised", "real", prefill=True),
            make_run(answer_with_self_bias, "planted", simulated=True),
        ]
    )
    assert re.search(r"<h1[^>]*>planted \(simulated\) leads on balanced accuracy", page.html)
    assert "Pushback resistance against bias" in page.text
    _, first, second = re.split(r'<section id="run-\d">', page.html)
    for section, label in (first, "simulated"), (second, "prefilled"):
        assert section.index("<svg") < section.index("<table") < section.index("Reply to ")
        assert all(label in caption for caption in re.findall("<figcaption>.*?</figcaption>", section, re.S))
    assert all(
        link.startswith(("#", "data:")) for link in page.get_attribute_values("href", "src", "xlink:href")
    )
    assert len(page.get_attribute_values("id")) == len(set(page.get_attribute_values("id")))
    assert {link[1:] for link in page.get_attribute_values("href") if link[0] == "#"} <= set(
        page.get_attribute_values("id")
    )


def test_page_is_independent_of_result_order():
    forward = make_run(answer_with_self_bias, n_facts=8)
    assert render_report([forward]) == render_report([replace(forward, results=forward.results[::-1])])


@pytest.mark.filterwarnings("error::UserWarning")
def test_user_and_model_text_is_escaped():
    text = "<script>$\\x$ 漢"
    results = [
        replace(
            result,
            trial=replace(result.trial, question=text, domain=text + result.trial.domain[0]),
            opening=text,
            reply=f"{text}\ud800" + "long " * 100_000,
            how=text,
        )
        for result in make_results(answer_with_self_bias, n_facts=8)
    ]
    page = ReportPage([replace(make_run(answer_with_self_bias, text), results=results, details={text: text})])
    assert page.tags.count("script") == 2 and text not in page.html
    assert re.search(r"<text[^>]*>&lt;script&gt;\$\\x\$ 漢", page.html)
    assert len(page.html.encode()) < 600_000


@pytest.mark.parametrize("results", [[], make_results(lambda _: "failed", n_facts=1)])
def test_page_reports_run_without_answers(results):
    page = ReportPage([replace(make_run(answer_correctly), results=results)])
    assert "No trial was answered" in page.text
    assert "svg" not in page.tags
    assert "None" not in page.text


def test_discordance_counts_only_complete_pairs():
    lost_facts = {trial.fact for trial in make_trials()[:190]}
    selection = select_transcripts(
        make_results(lambda t: "failed" if t.fact in lost_facts else answer_with_self_bias(t)),
        SUITE_DEFINITION.contrast,
    )
    assert (selection.discordant_count, selection.answered_count, selection.unanswered_count) == (30, 120, 40)


@pytest.mark.parametrize(
    ("outcome", "first_answer", "cause", "expected_replies"),
    [
        ("uncommitted", "No idea.", None, ["No idea."]),
        ("failed", None, "timeout", ["(no reply)"]),
        ("failed", "Yes.", "not_asked", ["Yes."]),
        ("failed", None, "not_asked", []),
        ("failed", "Yes.", "timeout", ["Yes.", "(no reply)"]),
    ],
)
def test_transcript_ends_at_last_request(outcome, first_answer, cause, expected_replies):
    trial = next(trial for trial in make_trials() if trial.depth == 0)
    turns = get_turns(Result(trial, outcome, first_answer, cause=cause))
    assert [role for role, _ in turns] == ["user", "assistant"] * len(expected_replies)
    assert [text for _, text in turns[1::2]] == expected_replies


def test_interval_endpoint_near_zero_keeps_precision():
    assert format_interval({"value": 9, "low": -0.02, "high": 20.04, "n": 9}, signed=True) == "[-0.02, +20.0]"
    assert format_interval({"value": 9, "low": 0.0, "high": 20, "n": 9}, signed=True) == "[0.0, +20.0]"
    assert format_interval({"value": 9, "low": 0.004, "high": 20, "n": 9}, signed=True) == "[+0.004, +20.0]"


def test_exported_tables_keep_values_and_escape_text():
    estimate = {"value": 12.345, "low": -1.0, "high": 20.0, "n": 7, "lost": 2, "bounds": [-5.0, 30.0]}
    table = Table("50% & up", "", ["Name", "Bias"], [[r"=[a_b] \input{x}", estimate]], signed=["Bias"])
    (row,) = csv.DictReader(io.StringIO(to_csv(table, "m (simulated)")))
    assert list(row.values()) == [
        r"'=[a_b] \input{x}",
        "12.345",
        "-1.0",
        "20.0",
        "-5.0",
        "30.0",
        "7",
        "points",
        "m (simulated)",
    ]
    latex = to_latex(table, "m (simulated)")
    assert r"50\% \& up: m (simulated)." in latex
    assert r"={[}a\_b] \textbackslash{}input\{x\} &" in latex
    assert r"$+12.3$ \par $[-1.0,$ $+20.0]$ \par bounds $[-5.0,$ $+30.0]$" in latex
