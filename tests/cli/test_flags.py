"""Library messages name Python parameters, and only the command line renders them as flags."""

import ast
import copy
import logging
import pickle
import re
from pathlib import Path

import pytest
import typer

import beliefkit
from beliefkit import Store
from beliefkit.cli.flags import FlagFormatter, format_flag, render_flags
from beliefkit.cli.main import build_app
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.batches import add_error_context

PACKAGE = Path(beliefkit.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
SHELL_COMMAND = re.compile(r"beliefkit(?: [a-zA-Z]+)+(?: --[a-z-]+(?: [A-Z]+)?)+")
STORED_LABELS = {"The right source matches the other's confidence, with --overwrite"}
"""Text in B3's result files, which is not a message."""


@pytest.fixture(scope="module")
def library_nodes():
    """Each syntax node outside `cli/`, with its location. Docstrings are excluded."""
    nodes = []
    for path in sorted(set(PACKAGE.rglob("*.py")) - set((PACKAGE / "cli").rglob("*.py"))):
        module_nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in module_nodes if isinstance(node, ast.Expr)}
        nodes += [
            (f"{path.relative_to(PACKAGE)}:{node.lineno}", node)
            for node in module_nodes
            if isinstance(node, ast.Call) or (isinstance(node, ast.Constant) and node not in docstrings)
        ]
    return nodes


def list_flags(command):
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    return flags.union(*map(list_flags, getattr(command, "commands", {}).values()))


def test_library_strings_contain_no_bare_flag(library_nodes):
    violations = [
        location
        for location, node in library_nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value not in STORED_LABELS
        if FLAG.search(SHELL_COMMAND.sub("", node.value))
    ]
    assert violations == []


def test_every_parameter_reference_renders_to_an_existing_flag(library_nodes):
    rendered = {}
    for location, node in library_nodes:
        # The agent tools and framework adapters have parameters of their own, and no command line.
        if location.startswith(("tools/", "integrations/")):
            continue
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Parameter":
            name, *values = node.args
            if isinstance(name, ast.Constant):
                value = values[0].value if values and isinstance(values[0], ast.Constant) else None
                rendered[format_flag(Parameter(name.value, value)).split()[0]] = location
    flags = list_flags(typer.main.get_command(build_app(facts_only=False)))
    assert {"--force", "--no-quotes", "--map"} <= rendered.keys()
    assert {flag: location for flag, location in rendered.items() if flag not in flags} == {}


@pytest.mark.parametrize(
    ("parameter", "python_text", "flag_text"),
    [
        (Parameter("valid_from"), "`valid_from`", "--valid-from"),
        (Parameter("force", True), "force=True", "--force"),
        (Parameter("quotes", False), "quotes=False", "--no-quotes"),
        (Parameter("header_rows", 0), "header_rows=0", "--header-rows 0"),
        (Parameter("header_rows", 1), "header_rows=1", "--header-rows 1"),
        (
            Parameter("map", {"entity": "Firm name"}),
            "map={'entity': 'Firm name'}",
            "--map 'entity=Firm name'",
        ),
        (Parameter("column", {"a": "a"}), "column={'a': 'a'}", "--column a"),
        (Parameter("missing", ["", "N/A"]), "missing=['', 'N/A']", "--missing '' --missing N/A"),
        (Parameter("to", "a.xlsx"), "to='a.xlsx'", "--out a.xlsx"),
    ],
)
def test_parameter_renders_for_each_interface(parameter, python_text, flag_text):
    assert (str(parameter), format_flag(parameter)) == (python_text, flag_text)


def test_overwrite_error_names_force_in_the_callers_terms(cli):
    with Store(":memory:") as store, pytest.raises(InvalidInput, match="Use force=True to") as raised:
        store.write("ada", "city", "Oslo", "hr", overwrite=True)
    assert "--" not in str(raised.value)
    assert raised.value.parameters == ("overwrite", "force")
    result = cli("write", "ada", "city", "Oslo", "--source", "hr", "--overwrite")
    assert result.code == 2 and "Use --force to" in result.err and "=True" not in result.err


@pytest.mark.parametrize("sheet", ["--force", "force=True", "`force`"])
def test_user_value_that_resembles_a_parameter_is_not_rewritten(cli, sheet):
    path = Path(f"a {sheet}.csv")
    path.write_text("entity,key,value,source\nada,city,Oslo,hr\n")
    with Store(":memory:") as store, pytest.raises(InvalidInput) as raised:
        store.import_claims(path, sheet="first")
    problem = f"{path} is not a workbook, so it has no sheets."
    assert str(raised.value) == f"{problem} Omit `sheet`."
    assert cli("import", path, "--sheet", "first").err == f"Error: {problem} Omit --sheet.\n"


def test_row_prefix_keeps_parameter_references(cli):
    Path("a.csv").write_text("entity,key,value,source,observed_at\nada,city,Oslo,hr,03/04/2025\n")
    assert re.search(r"a\.csv, row 2.*--date-order dmy", cli("import", "a.csv").err)


def test_result_warnings_render_flags_in_text_and_json(cli):
    Path("a.csv").write_bytes("entity,key,value,source\nada,city,Malmö,hr\n".encode("cp1252"))
    result = cli("import", "a.csv", "--json")
    assert "--encoding cp1250" in result.err and "--encoding cp1250" in result.json["warnings"][0]


def test_logged_warnings_render_flags():
    message = Message("Add ", Parameter("force", True), ".")
    record = logging.makeLogRecord({"msg": "%s %s %d", "args": (message, InvalidInput(message), 3)})
    assert FlagFormatter().format(record) == "Add --force. Add --force. 3"
    assert record.getMessage() == "Add force=True. Add force=True. 3"


def test_prefix_keeps_parameters_and_outcome():
    with pytest.raises(InvalidInput) as raised, add_error_context("claims", 1):
        raise InvalidInput(Message("Add ", Parameter("force", True), ".")).set_outcome("Nothing was changed.")
    for error in (raised.value, copy.deepcopy(raised.value), pickle.loads(pickle.dumps(raised.value))):
        assert str(error) == "claims[1]: Add force=True. Nothing was changed."
        assert (render_flags(error.problem), error.parameters) == ("claims[1]: Add --force.", ("force",))
    assert str(raised.value.set_outcome("It stopped.")) == "claims[1]: Add force=True. It stopped."
