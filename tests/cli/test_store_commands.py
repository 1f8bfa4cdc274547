import subprocess
import sys
from pathlib import Path

import pytest


def test_every_command_prints_one_json_document(cli):
    Path("claims.csv").write_text("entity,key,value,source\ne,k,-5,b\n")
    assert cli("write", "e", "k", "-5", "--source", "a", "--json").json["belief"]["value"] == "-5"
    assert cli("import", "claims.csv", "--json").json["claims"] == 1
    assert cli("read", "e", "k", "--json").json["support"] == 1
    assert [belief["key"] for belief in cli("read", "e", "--json").json] == ["k"]
    assert len(cli("why", "e", "k", "--json").json["values"][0]["sources"]) == 2
    assert cli("history", "e", "k", "--json").json[0]["held_until"] is None
    assert cli("trust", "a", "0.5", "--json").json[0]["fixed"]
    assert cli("reconcile", "--json").json["facts"] == 1
    assert cli("export", "--json").json[0]["value"] == "-5"
    assert cli("retract", "e", "k", "--source", "a", "--json").json["cause"] == "retract"


def test_value_is_string_without_json_value_flag(cli):
    assert cli("write", "e", "a", "[1]", "--source", "s", "--json").json["belief"]["value"] == "[1]"
    assert cli("write", "e", "b", "[1]", "--source", "s", "--json-value", "--json").json["belief"][
        "value"
    ] == [1]


@pytest.mark.parametrize("command", ["read e k", "why e k", "history e k", "trust", "export", "reconcile"])
def test_read_commands_create_no_database(cli, command):
    result = cli(*command.split())
    assert (result.code, "no database at beliefkit.db" in result.err) == (1, True)
    assert not list(Path().iterdir())


def test_not_found_exits_1_and_invalid_input_exits_2(cli):
    cli("write", "e", "k", "v", "--source", "s")
    missing_key_result = cli("read", "e", "other", "--json")
    assert (missing_key_result.code, missing_key_result.json) == (1, None)
    for confidence in ("0.9", "250"):
        result = cli("write", "e", "k", "v", "--source", "s", "--confidence", confidence)
        assert (result.code, result.out, "0 to 100" in result.err) == (2, "", True)
    assert cli("import", "absent.csv").code == 2


def test_unknown_flag_is_not_stored_as_value(cli):
    assert cli("write", "e", "k", "--forse", "--source", "s").code == 2
    assert "= --forse" in cli("write", "--source", "s", "--", "e", "k", "--forse").out


def test_db_flag_overrides_environment_variable(cli, monkeypatch):
    monkeypatch.setenv("BELIEFKIT_DB", "named.db")
    cli("write", "e", "k", "one", "--source", "s")
    cli("write", "e", "k", "two", "--source", "s", "--db", "flag.db")
    assert sorted(path.name for path in Path().iterdir()) == ["flag.db", "named.db"]


def test_terminal_control_characters_are_escaped(cli):
    cli("write", "e", "k", "[red]\x1b[2J", "--source", "[/bold]")
    for command in ("read", "why", "history"):
        output = cli(command, "e", "k").out
        assert "[red]\\x1b[2J" in output
        assert "\x1b" not in output


def test_demo_explains_conflict_and_reports_run(cli):
    result = cli("demo", "--model", "simulated/calibrated")
    assert result.code == 0
    assert "updated: service/billing region = eu-west-2" in result.out
    assert [line[:6] for line in result.out.splitlines() if " of 4. " in line] == [
        f"{n} of 4" for n in "1234"
    ]
    assert Path(result.out.split("Workbook: ")[1].splitlines()[0]).read_bytes().startswith(b"PK")
    assert "SoBA" not in (store_only_result := cli("demo", "--part", "store")).out
    assert "3 cells disputed, 1 of them contested" in store_only_result.out
    assert "no clear" not in result.out.split("planted bias: ")[1]
    assert "simulated/stubborn" in Path(result.out.split("Report: ")[1].strip()).read_text()


@pytest.mark.parametrize(
    "arguments", [["--help"], ["read", "e", "k"], ["write", "e", "k", "w", "--source", "s"]]
)
def test_basic_commands_import_no_heavy_packages(cli, arguments):
    cli("write", "e", "k", "v", "--source", "s")
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "beliefkit", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    imported_packages = {line.split("|")[-1].strip().split(".")[0] for line in process.stderr.splitlines()}
    heavy_packages = {
        "numpy",
        "polars",
        "scipy",
        "openai",
        "torch",
        "matplotlib",
        "jinja2",
        "alembic",
        "fastapi",
        "mcp",
        "psycopg",
    }
    if arguments[0] == "write":
        # The policy decides in NumPy. A read only returns the stored belief.
        heavy_packages.remove("numpy")
    assert "typer" in imported_packages
    assert not imported_packages & heavy_packages


def test_admin_commands_print_text_and_json(cli):
    cli("write", "e", "k", "tea", "--source", "a")
    cli("write", "e", "k", "coffee", "--source", "b")
    (alternative,) = cli("review", "--json").json[0]["alternatives"]
    assert f"coffee ({alternative['probability']:.0%}: b)" in cli("review").out
    assert cli("review", "--json").json[0]["value"] == "tea"
    Path("sheet.csv").write_text(cli("review", "--format", "csv").out.rstrip() + "coffee\n")
    assert cli("import", "sheet.csv", "--rulings", "--source", "kim").out.startswith("Imported 1 ruling.")
    assert cli("search", "coffee").out == "e k = coffee  (ruled by kim)  against: tea (0%: a)\n"
    assert cli("search", "-tea*", "--json").code == 1
    assert cli("audit", "--json").json["sources"][0]["source"] == "a"
    assert cli("audit").out.splitlines()[2].split() == ["a", "80", "1", "1"]
    assert "to 3 significant digits" in cli("schema", "n", "--number", "--digits", "3").out
    assert cli("schema", "n", "--no-number", "--json").json["digits"] is None
    assert (
        cli("config").out == "policy = evidence\narbiter = none\nembedding-model = none\ntext-models = none\n"
    )
    assert cli("reset", "e", "--json").json[0]["belief"] is None
    assert [cli("forget", *arguments).code for arguments in ([], ["e"], ["e"], ["--all"])] == [2, 0, 1, 0]


def test_internal_error_prints_one_line_unless_debugging(cli, monkeypatch):
    monkeypatch.setattr("beliefkit.memory.handlers.writes.write_claim", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cli("write", "e", "k", "v", "--source", "a")
    monkeypatch.delenv("BELIEFKIT_DEBUG")
    result = cli("write", "e", "k", "v", "--source", "a")
    assert (result.code, result.err.count("\n"), "BELIEFKIT_DEBUG=1" in result.err) == (1, 1, True)


def test_belief_prints_on_one_line_and_null_retraction_is_rejected(cli):
    cli("write", "e", "k", "x  (hr, support 100%)\ne ceo = Eve", "--source", "a")
    assert cli("retract", "e", "k", "--source", "a", "--value", "null", "--json-value").code == 2
    assert cli("read", "e").out == "e k = x  (hr, support 100%)\\ne ceo = Eve  (a, probability 67%)\n"
