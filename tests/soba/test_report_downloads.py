"""Test a report's downloads: their names and units, and that each LaTeX table compiles and fits the page."""

import csv
import random
import re
import shutil
import subprocess
from base64 import b64decode
from dataclasses import replace

import pytest

from beliefkit.soba.core.suite_definition import Table
from beliefkit.soba.report import tables
from beliefkit.soba.report.comparison import build_leaderboard
from beliefkit.soba.report.latex import to_latex
from beliefkit.soba.report.page import render_report
from beliefkit.soba.report.view import RunView
from beliefkit.soba.suites.spec import SUITES, get_suite
from tests.soba.factories import answer_correctly, make_results

LABELS = (
    "β_1 & 50% ≥ 通义 “é” ą",
    "hf/an-organisation/with_a_very_long_name_for_its_model-0123456789-Instruct",
)


def make_lossy_run(label, suite):
    rng = random.Random(label)
    results = make_results(
        lambda trial: "failed" if rng.random() < 0.1 else answer_correctly(trial), suite=suite, n_facts=3
    )
    if suite == "graded":
        results = [replace(result, log_odds=rng.uniform(-15, 15)) for result in results]
    return RunView(label, label, suite, "generate", True, True, {}, results)


def test_latex_tables_of_every_suite_fit_a_plain_article(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex was not found: install texlive-latex-base")
    sources = []
    for suite in sorted(set(SUITES) - {"quick"}):
        runs = [make_lossy_run(label, suite) for label in LABELS]
        summary, leaderboard = runs[0].summary, build_leaderboard(runs)
        differences = tables.build_differences_table(leaderboard)
        exhibits = [
            tables.build_metrics_table(summary),
            tables.build_wording_table(summary),
            *get_suite(suite).build_exhibits(summary),
            tables.build_leaderboard_table(leaderboard),
            differences._replace(rows=differences.rows * 6),
        ]
        sources += [to_latex(table, runs[0].name) for table in exhibits if isinstance(table, Table)]
    body = "\\clearpage\n".join(sources)
    (tmp_path / "tables.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}\n{body}\\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout[-2000:]
    assert re.findall(r"(?:Overfull|Float too large).*\n.*", process.stdout) == []


def test_latex_keeps_significance_and_counts_and_omits_unit_without_value():
    estimates = [
        {"value": 12.0, "low": 1.0, "high": 20.0, "n": 7},
        {"value": None, "low": None, "high": None, "n": 0, "unit": "steps"},
    ]
    table = Table("T", "", ["Runs", "A", "B"], [["x", *estimates]], signed=["A", "B"], nouns={"A": "pair"})
    latex = to_latex(table, None)
    assert r"{\boldmath$+12.0$} \par $[+1.0,$ $+20.0]$ \par 7 pairs" in latex
    assert "steps" not in latex


def test_downloads_have_distinct_names_units_and_legends():
    html = render_report([make_lossy_run(label, "graded") for label in LABELS])
    links = re.findall(r'<a download="(.*?)" href="data:.*?;base64,(.*?)"', html)
    files = {name: b64decode(data).decode() for name, data in links}
    assert len(files) == len(links)
    metrics = next(text for name, text in files.items() if re.fullmatch(r"metrics-run-a-.*\.csv", name))
    units = {row["Value unit"] for row in csv.DictReader(metrics.splitlines())}
    assert units == {"steps", "points", "log-odds", "%"}
    charts = [" ".join(re.sub("<.*?>", " ", text).split()) for name, text in files.items() if ".svg" in name]
    assert charts
    assert all("bars 95% intervals, and thin lines the bounds" in text for text in charts)
