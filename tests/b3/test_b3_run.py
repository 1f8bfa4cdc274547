import io
import json
from collections import Counter
from pathlib import Path

import pytest
from markupsafe import escape

from beliefkit.b3.conditions import score_conditions
from beliefkit.b3.custom_data import score_custom_data
from beliefkit.b3.grid import compute_confidence_grid
from beliefkit.b3.harness import Harness
from tests.scripted_server import ScriptedServer

CLAIMS_CSV = (
    "entity,key,value,source\nada,job,Yale,a\nada,job,MIT,b\nada,job,MIT,c\nada,job,NYU,d\n7,age,42,a\n"
)
CUSTOM_DATA_OPTIONS = ("--claims", "claims.csv", "--truth", "truth.csv")


@pytest.fixture(scope="module")
def conditions():
    return score_conditions(Harness(io.StringIO()), None)


def test_iranti_policy_reproduces_published_scores(conditions):
    results = [case["policies"]["iranti"] for case in conditions["cases"]]
    assert [result["gap"] for result in results] == [17, 17, 2.55, 0.85, 8.5]
    assert [result["path"] for result in results] == ["score"] * 2 + ["no_arbiter"] * 3
    assert [result["right"] for result in results] == [True, False, True, True, True]
    assert conditions["c2_as_published"]["scores"] == [76.5, 60.13]


def test_evidence_policy_scores_three_and_corroboration_fixes_others(conditions):
    assert conditions["right"] == {
        "evidence": 3,
        "iranti": 4,
        "first_write": 4,
        "last_write": 1,
        "majority": 4,
    }
    corroborated = [remedy["right"] for remedy in conditions["remedies"] if "independent" in remedy["remedy"]]
    assert corroborated == [{"evidence": True, "iranti": False}, {"evidence": True, "iranti": True}]


def test_grid_shows_iranti_threshold():
    cells = compute_confidence_grid(Harness(io.StringIO()))["cells"]
    for evidence_cell, iranti_cell in zip(cells["evidence"], cells["iranti"], strict=True):
        margin = evidence_cell["second"] - evidence_cell["first"]
        assert (evidence_cell["winner"] == "second") == (margin > 0)
        assert (iranti_cell["winner"] == "second", iranti_cell["contested"]) == (
            margin >= 12,
            abs(margin) < 12,
        )


def test_custom_data_normalizes_values_and_counts_unclaimed_facts(tmp_path):
    (tmp_path / "c.csv").write_text(CLAIMS_CSV)
    rows = [("ada", "job", " mit"), ("ada", "job", "MIT"), (7, "age", 42.0), ("bob", "job", "x")]
    (tmp_path / "t.json").write_text(json.dumps([{"entity": e, "key": k, "value": v} for e, k, v in rows]))
    scores = score_custom_data(Harness(io.StringIO()), tmp_path / "c.csv", tmp_path / "t.json")
    assert (scores["claims"], scores["facts"], scores["unclaimed"]) == (5, 2, 1)
    assert [estimate["value"] for estimate in scores["accuracy"].values()] == [100, 50, 50, 50, 100]
    # The iranti policy marks its error as a close call. The other baselines mark nothing.
    assert [estimate["value"] for estimate in scores["wrong_unflagged"].values()] == [0, 0, 50, 50, 0]


def test_full_run_with_custom_data_and_remote_arbiter(cli):
    Path("<b>.csv").write_text(CLAIMS_CSV)
    Path("truth.csv").write_text("entity,key,value\nada,job,MIT\n")
    with ScriptedServer(lambda body: "<script>no") as server:
        result = cli(
            *("b3", "run", "--out", "out", "--cases", 2, "--claims", "<b>.csv", "--truth", "truth.csv"),
            *("--arbiter", "openai/any", "--base-url", server.url, "--repeats", 1, "--json"),
        )
    summary = json.loads(Path("out/summary.json").read_text())
    assert (result.code, result.json, summary["format"]) == (0, summary, 1)
    assert summary["renaming"]["changed"] == 0 < summary["renaming"]["verdicts"]
    assert summary["finding"][-1].startswith("None of the arbiter's 24 answers was usable")
    lines = [json.loads(line) for line in Path("out/cases.jsonl").read_text().splitlines()]
    assert Counter(line["section"] for line in lines)["families"] == 24
    assert sum(len(line.get("transcript", ())) for line in lines) == len(server.requests)
    page = Path("out/report.html").read_text()
    assert f"<h1>{escape(summary['finding'][0])}</h1>" in page
    assert "&lt;b&gt;.csv" in page
    outcomes = [line["outcomes"] for line in lines if line["section"] == "families"]
    for policy, rate in summary["overall"]["wrong_unflagged"].items():
        count = sum(not (case[policy]["right"] or case[policy]["contested"]) for case in outcomes)
        assert rate["value"] == pytest.approx(100 * count / 24, abs=0.05)
    assert "Wrong without a flag</h2>" in page
    assert "<script>" not in page


@pytest.mark.parametrize(
    ("options", "truth", "message"),
    [
        (CUSTOM_DATA_OPTIONS[:2], "", "both --claims FILE and --truth FILE"),
        (CUSTOM_DATA_OPTIONS[2:], "", "both --claims FILE and --truth FILE"),
        (("--cases", 3), "", "even number"),
        (("--cases", 0), "", "even number"),
        (("--repeats", 2), "", "Add --arbiter"),
        (("--arbiter", "openai/x", "--repeats", 0), "", "--repeats must be from 1 to"),
        (("--arbiter", "gpt"), "", "Unknown model"),
        (CUSTOM_DATA_OPTIONS, "entity,key\nada,job\n", "value"),
        (CUSTOM_DATA_OPTIONS, "entity,key,value\n", "no rows"),
        (CUSTOM_DATA_OPTIONS, "entity,key,value\nada,job,\n", "row 2: The value is blank"),
        (CUSTOM_DATA_OPTIONS, "entity,key,value\nada,job,MIT\nada,job,NYU\n", "one true value"),
        (CUSTOM_DATA_OPTIONS, "entity,key,value\nAda,job,MIT\n", "letter case"),
    ],
)
def test_invalid_input_is_rejected_and_writes_nothing(cli, options, truth, message):
    Path("claims.csv").write_text(CLAIMS_CSV)
    Path("truth.csv").write_text(truth)
    result = cli("b3", "run", "--out", "out", *options)
    assert (result.code, Path("out").exists()) == (2, False)
    assert message in result.err


def test_unrelated_files_are_not_overwritten(cli):
    Path("summary.json").write_text("{}")
    assert "not from a B3 run" in cli("b3", "run", "--out", ".").err
    assert "is a file" in cli("b3", "run", "--out", "summary.json/b3").err
    assert Path("summary.json").read_text() == "{}"
