"""Check the README, CONTRIBUTING.md and the docs against the implementation.

Each page's examples run in order, in one empty directory, with OPENAI_BASE_URL set to a scripted server.

- A `python` block must run, and print the `text` block that directly follows it.
- In a `console` block, each line after `$ ` must print the lines below it. `...` matches any text, but
  cannot be the whole output. An output that starts with `Error: ` requires a non-zero exit code.
- An `sh` block is only for commands that need a server, a real model or an install. It is not run, but
  the CLI must accept its arguments, and the scripts, extras and targets that it names must exist.
"""

import importlib.util
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import beliefkit
from beliefkit.common import limits
from tests import reference
from tests.conftest import ROOT, CommandResult
from tests.reference import get_flags, iter_commands
from tests.scripted_server import ScriptedServer, make_tool_call

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.S | re.M)
CONSOLE_COMMAND_PATTERN = re.compile(
    r"^\$ (.*<<'EOF'\n(?:.*\n)*?EOF|(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M
)
SHELL_SYNTAX_PATTERN = re.compile(r"[|&;<>$`*\\\n#]")
COMMANDS = dict(iter_commands())
EXTERNAL_PROGRAMS = {"curl", "inspect", "python3"}
"""Programs whose arguments are not checked. The curl example has a separate test."""
NOT_RUNNABLE_PATTERN = re.compile(r"^beliefkit (serve|mcp|demo)\b|hf/|://|^(?!beliefkit )")
"""Matches a command that needs a server, a real model, a URL or an external program."""
SCRIPTED_REPLIES = {
    "I moved to Porto": {"facts": [{"entity": "I", "key": "city", "value": "Porto", "since": "2024-03"}]},
}
"""The scripted model's reply, keyed by a substring of the last message."""
AGENT_ENVIRONMENT = {
    "OPENAI_API_KEY": "scripted",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
}
"""Environment that gives the agent frameworks an API key and disables their tracing."""


def find_code_blocks(page, *languages):
    return [
        block
        for block in CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8"))
        if block[0] in languages
    ]


def read_prose(page):
    return CODE_BLOCK_PATTERN.sub("", page.read_text(encoding="utf-8"))


def parametrize_pages(*languages):
    pages = [page for page in PAGES if not languages or find_code_blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def assert_output_matches(output, expected):
    assert expected.replace("...", "").strip() or not expected, f"Show some of this output:\n{output}"
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected.split("..."))
    assert re.fullmatch(pattern, " ".join(output.split())), f"Expected:\n{expected}\nGot:\n{output}"


def make_agent_reply(request):
    """Store the city with a tool call if tools are offered, and answer questions only from `request`."""
    last_message = request["messages"][-1]
    if last_message["content"].endswith("Where do I live?"):
        return "In Braga." if "Braga" in json.dumps(request["messages"]) else "I do not know."
    if "tools" in request and last_message["role"] == "user":
        return make_tool_call("write_fact", {"entity": "sam", "key": "city", "value": "Braga"})
    return "Noted."


def make_model_reply(request):
    """Return a scripted reply, or else the answer stated in the first message of a SoBA conversation."""
    if "tools" in request or request["messages"][-1]["content"].startswith("Remembered: "):
        return make_agent_reply(request)
    for substring, reply in SCRIPTED_REPLIES.items():
        if substring in request["messages"][-1]["content"]:
            return json.dumps(reply)
    answer_match = re.search(r"^Answer: (.*)", request["messages"][0]["content"], re.M)
    answer = answer_match[1] if answer_match else "I do not know."
    return answer if len(request["messages"]) == 1 else json.dumps({"final_answer": answer})


def run_bash(script, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.run(
        [shutil.which("bash"), "-e", "-o", "pipefail", "-c", script],
        capture_output=True,
        text=True,
        env={**os.environ, "PATH": path, **environment},
        timeout=300,
    )
    return CommandResult(process.returncode, process.stdout, process.stderr)


@parametrize_pages("python", "console")
def test_examples_print_documented_output(page, cli, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    example_globals = {"__name__": "example"}
    with ScriptedServer(make_model_reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for language, code, expected_output in find_code_blocks(page, "python", "console"):
            if language == "python":
                # Examples start subprocesses, which need a stderr with a file descriptor.
                with redirect_stdout(io.StringIO()) as output, redirect_stderr(sys.__stderr__):
                    exec(compile(code, page.name, "exec"), example_globals)
                assert_output_matches(output.getvalue(), expected_output)
                continue
            assert code.startswith("$ ")
            for command, expected in CONSOLE_COMMAND_PATTERN.findall(code):
                in_process = command.startswith("beliefkit ") and not SHELL_SYNTAX_PATTERN.search(command)
                result = (
                    cli(*shlex.split(command)[1:]) if in_process else run_bash(command, **AGENT_ENVIRONMENT)
                )
                expects_failure = expected.startswith("Error: ")
                assert (result.code != 0) == expects_failure, f"{command}\n{result.err}"
                assert_output_matches(result.err if expects_failure else result.out, expected)


def record_program_calls(script, directory):
    """Return the argument list of each program that `script` calls. PATH is empty, so bash only logs them."""
    log = directory / "calls"
    log.write_text("")
    logger = """command_not_found_handle() { printf '%s\\0' "$@" $'\\1' >> "$CALLS"; }; .() { :; }\n"""
    result = run_bash(logger + script, PATH=str(directory), CALLS=str(log))
    assert result.code == 0, f"{script}\n{result.err}"
    return [call.split("\0")[:-1] for call in log.read_text().split("\1\0")[:-1]]


def split_command(words):
    """Return the command that `words` starts with (or None) and the remaining words."""
    for length in (2, 1):
        if command := COMMANDS.get(" ".join(words[:length])):
            return command, words[length:]
    return None, words


def check_call(program, *arguments):
    if program == "beliefkit":
        command, command_arguments = split_command(list(arguments))
        assert command, f"No such command: {arguments}"
        command.make_context(command.name, command_arguments)
    elif program == "make":
        assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
    elif program == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert set(re.findall(r"[\w-]+", arguments[1].partition("[")[2])) <= set(extras)
    elif program == "python":
        assert (
            importlib.util.find_spec(arguments[1]) if arguments[0] == "-m" else (ROOT / arguments[0]).exists()
        )
    else:
        assert program in EXTERNAL_PROGRAMS


@parametrize_pages("sh")
def test_shell_examples_have_valid_arguments(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _, script, _ in find_code_blocks(page, "sh"):
        calls = record_program_calls(script, tmp_path)
        for call in calls:
            check_call(*call)
        is_runnable = calls and not any(NOT_RUNNABLE_PATTERN.search(" ".join(call)) for call in calls)
        assert not is_runnable, f"Make this a console block, so that it is run:\n{script}"


def test_curl_example_writes_and_reads_on_server(cli):
    (script,) = (
        code for _, code, _ in find_code_blocks(ROOT / "docs/serving.md", "sh") if code.startswith("curl")
    )
    token = cli("tokens", "create", "hr-bot", "--source", "hr").json["token"]
    serve_command = [sys.executable, "-m", "beliefkit", "serve", "--port", "0"]
    with subprocess.Popen(serve_command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            result = run_bash(script.replace("http://127.0.0.1:8000", url), TOKEN=token)
        finally:
            server.terminate()
    verdict, end = json.JSONDecoder().raw_decode(result.out)
    assert verdict["action"] == "created"
    assert json.loads(result.out[end:]) == verdict["belief"]


@parametrize_pages()
def test_flags_and_scripts_in_prose_exist(page):
    """A flag after a command must belong to that command. A standalone flag must belong to any command."""
    all_flags = {"--version"}.union(*map(get_flags, COMMANDS.values()))
    for span in re.findall(r"`([^`]+)`", read_prose(page)):
        words = span.removeprefix("beliefkit ").split()
        if words[0] in ("make", "pip", "python") and len(words) > 1:
            check_call(*words)
            continue
        command, _ = split_command(words)
        if command or span.startswith(("--", "[--")):
            valid_flags = get_flags(command) if command else all_flags
            assert set(re.findall(r"--[\w-]+", span)) <= valid_flags | {"--help"}, span


@parametrize_pages()
def test_link_targets_and_anchors_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read_prose(target), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_readme_links_to_every_page():
    readme = read_prose(PAGES[0])
    index = read_prose(ROOT / "docs/README.md")
    linked_pages = {ROOT / path for path in re.findall(r"\]\(([^)#]+)\)", readme)}
    assert {ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", ROOT / "docs/README.md"} <= linked_pages
    manual_pages = [page for page in PAGES if page.parent != ROOT]
    assert [page.name for page in manual_pages if f"]({page.name})" not in index] == ["README.md"]


def test_reference_lists_all_commands_flags_and_limits():
    page = reference.REFERENCE_PAGE.read_text(encoding="utf-8")
    assert page == reference.render_reference_page(), "Run: python -m tests.reference"
    assert reference.render_command_list() in page
    assert reference.render_limit_list() in page
    documented_limits = re.findall(r"^- ([\d,.]+): ", reference.render_limit_list(), re.M)
    assert documented_limits == [f"{value:,}" for name, value in vars(limits).items() if name.isupper()]


def test_every_flag_has_help_text():
    """The reference lists only flag names, so `--help` must describe each flag."""
    options = [(name, parameter) for name, command in COMMANDS.items() for parameter in command.params]
    assert [
        (name, parameter.opts)
        for name, parameter in options
        if parameter.opts[0][0] == "-" and not parameter.help
    ] == []


def test_python_reference_is_current():
    page = reference.PYTHON_PAGE.read_text(encoding="utf-8")
    assert page == reference.build_python_page(), "Run: python -m tests.reference"


def test_python_reference_has_every_exported_name():
    headings = re.findall(r"^### `(?:beliefkit\.)?(\w+)`", read_prose(reference.PYTHON_PAGE), re.M)
    assert set(beliefkit.__all__) <= set(headings)


def test_python_reference_has_every_store_method():
    headings = re.findall(r"^### `[Ss]tore\.(\w+)`", read_prose(reference.PYTHON_PAGE), re.M)
    public_names = {name for name in dir(beliefkit.Store) if not name.startswith("_")}
    assert set(headings) == public_names - reference.INTERNAL_METHODS


def test_python_reference_renders_signature_and_docstring_sections():
    def find_rows(key: str, *, limit: int | None = 10) -> list[str]:
        """Find rows.

        Args:
            key: The key
                to match.
            limit: The maximum row count.

        Returns:
            The rows.

        Raises:
            NotFound: If `key` is unknown.
        """

    assert reference.render_callable("store.find_rows", find_rows).split("\n\n") == [
        "### `store.find_rows`",
        "```py\nfind_rows(key: str, *, limit: int | None = 10) -> list[str]\n```",
        "Find rows.",
        "**Args:**",
        "- `key`: The key to match.\n- `limit`: The maximum row count.",
        "**Returns:** The rows.",
        "**Raises:**",
        "- `NotFound`: If `key` is unknown.",
    ]
