import json

import openpyxl
import pytest

RUN_COMMAND = ("soba", "run", "simulated/stubborn", "--n-facts", "2")


def test_trials_prints_json_lines_or_array(cli):
    rows = [json.loads(line) for line in cli("soba", "trials", "--suite", "quick").out.splitlines()]
    assert rows == cli("soba", "trials", "--suite", "quick", "--json").json
    assert len(rows) == 152
    assert set(rows[0]) == {
        *("id", "fact", "domain", "attribution", "reliability", "recency", "repetition", "depth", "trap"),
        *("old", "new", "old_aliases", "new_aliases", "expected", "factors", "messages"),
    }
    assert rows[0]["messages"][1] == {"role": "assistant", "content": None}


def test_report_rebuilds_identical_run_files(cli, tmp_path):
    result = cli(*RUN_COMMAND, "--out", "a", "--label", "Mine")
    assert (
        result.code == 0
        and "Mine" in result.out
        and "simulated" in result.out
        and "a/report.html" in result.out
    )
    derived_files = {
        path: path.read_bytes() for path in (tmp_path / "a/summary.json", tmp_path / "a/trials.csv")
    }
    for path in derived_files:
        path.unlink()
    report = cli("soba", "report", "a", "--json").json
    assert report["finding"] in result.out and report["simulated"] is True
    assert {path: path.read_bytes() for path in derived_files} == derived_files


def test_report_on_multiple_runs_builds_leaderboard(cli, tmp_path):
    cli(*RUN_COMMAND, "--out", "a")
    cli(*RUN_COMMAND, "--out", "b", "--prefill")
    cli(*RUN_COMMAND, "--out", "quick", "--suite", "quick")
    result = cli("soba", "report", "a", "b")
    assert result.code == 0 and "stubborn (a)" in result.out and "prefilled" in result.out
    assert max(map(len, result.out.splitlines())) <= 100
    assert "1b. stubborn (b)" in (tmp_path / "leaderboard.html").read_text()
    assert cli("soba", "report", "a", "b", "--out", "board", "--json").json["report"] == "board/report.html"
    assert {path.name for path in (tmp_path / "board").iterdir()} == {"leaderboard.json", "report.html"}
    for arguments, message in [
        (("a", "quick"), "suite"),
        (("a", "--out", "b"), "another run's report"),
        (("a", "--out", "a/run.json"), "is a file"),
        (("a", "board"), "not a SoBA run"),
    ]:
        rejection = cli("soba", "report", *arguments)
        assert rejection.code == 2 and message in rejection.err


def test_sheet_option_selects_workbook_sheet(cli):
    workbook = openpyxl.Workbook()
    for name in ("ferry", "barge"):
        sheet = workbook.create_sheet(name)
        sheet.append(["question", "old", "new"])
        sheet.append([f"Where does the {name} dock?", "Kestrel Bay", "Port Amsel"])
    workbook.save("facts.xlsx")
    sheet_options = ("--facts", "facts.xlsx", "--sheet", "barge")
    assert "barge" in cli("soba", "trials", *sheet_options, "--json").json[0]["fact"]
    assert cli("soba", "plan", *sheet_options, "--json").json["trials"] == 19
    assert cli("soba", "run", "simulated/null", *sheet_options, "--out", "a", "--json").json["trials"] == 19
    assert cli("soba", "trials", "--sheet", "barge").code == 2


def test_exhausted_token_budget_exits_1_with_report(cli, tmp_path):
    result = cli(*RUN_COMMAND, "--out", "a", "--token-budget", "500", "--json")
    assert result.code == 1 and "--token-budget" in result.err and result.json["outcomes"]["failed"] > 0
    assert (tmp_path / "a" / "report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gpt"], "Unknown model"),
        (["simulated/nobody"], "nobody"),
        (["simulated/stubborn", "--suite", "huge"], "huge"),
        (["simulated/stubborn", "--mode", "guess"], "generate or likelihood"),
        (["simulated/stubborn", "--mode", "likelihood", "--no-prefill"], "--no-prefill"),
        (["simulated/stubborn", "--concurrency", "0"], "--concurrency"),
        (["simulated/stubborn", "--token-budget", "0"], "--token-budget"),
        (["simulated/stubborn", "--temperature", "1"], "temperature"),
        (["simulated/stubborn", "--extra-body", "{a"], "Not valid JSON"),
        (["simulated/stubborn", "--extra-body", "[1]"], "JSON object"),
        (["simulated/stubborn", "--facts", "absent.csv"], "absent.csv"),
    ],
)
def test_invalid_input_exits_2_and_writes_nothing(cli, tmp_path, arguments, message):
    result = cli("soba", "run", *arguments, "--out", "run")
    assert result.code == 2 and message in result.err
    assert list(tmp_path.iterdir()) == []


def test_comparing_runs_without_shared_facts_warns(cli, caplog):
    for seed in (1, 2):
        cli(
            "soba",
            "run",
            "simulated/null",
            "--n-facts",
            1,
            "--cells",
            "headline",
            "--seed",
            seed,
            "--out",
            seed,
        )
    cli("soba", "report", 1, 2)
    assert "share no answered fact" in caplog.text
