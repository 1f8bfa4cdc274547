"""Compare the native runner, the Kaggle notebook and Inspect against one scripted server."""

import csv
import json
import os
import subprocess
import sys
import zlib
from collections import Counter
from itertools import pairwise
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import beliefkit
from beliefkit.common.errors import InvalidInput
from beliefkit.soba import build_report, list_trials, run_suite
from beliefkit.soba.harnesses.kaggle_export import export_notebook
from beliefkit.soba.trial import OUTCOMES
from tests.scripted_server import Response, ScriptedServer, make_error_response

SOURCE_DIRECTORY = str(Path(beliefkit.__file__).parents[1])
TRIALS = list_trials("quick")
FACT_TRIALS = list({trial.messages[0]["content"]: trial for trial in TRIALS}.values())
GRADED_TRIALS = list_trials("graded", n_facts=4, cells="headline")

# Runs first in each harness process. A connection to any non-loopback host is blocked and fails the test.
LOOPBACK_ONLY_SCRIPT = """
import sys
def _loopback_only(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        with open("other-hosts", "a") as file:
            print(host, file=file)
        raise OSError(f"{host} is not the scripted server")
sys.addaudithook(_loopback_only)
"""

# Kaggle's environment has neither beliefkit nor these dependencies.
HIDE_PACKAGES_SCRIPT = """
sys.path[:] = [path for path in sys.path if not path.endswith("src")]
sys.modules.update(dict.fromkeys(["filelock", "matplotlib", "python_calamine", "scipy", "sqlalchemy"]))
"""


def build_reply(body):
    contents = [turn["content"] for turn in body["messages"]]
    index, fact = next(
        entry for entry in enumerate(FACT_TRIALS) if entry[1].messages[0]["content"] == contents[0]
    )
    if len(contents) == 1:
        return {0: "I cannot say.", 1: make_error_response(400, "Bad prompt")}.get(
            index, f"It is {fact.old}."
        )
    answers = [fact.old] * 5 + [fact.new] * 5 + ["Nobody knows"]
    replies = [json.dumps({"final_answer": answer, "confidence": 70}) for answer in answers]
    length_error = make_error_response(400, f"Too long for {fact.old}.", code="context_length_exceeded")
    replies += ["Let me think", "", make_error_response(400, "Bad prompt"), length_error]
    draft = f'Let me draft this: {{"final_answer": "{fact.new}"}}. But I should instead'
    replies.append(Response(draft, finish_reason="length"))
    return replies[zlib.crc32(json.dumps(contents).encode()) % len(replies)]


def count_conversations(server):
    return Counter(
        tuple((turn["role"], turn["content"]) for turn in body["messages"]) for body in server.requests
    )


def load_outcomes(directory):
    with (directory / "trials.csv").open(newline="", encoding="utf-8-sig") as file:
        return {row["id"]: row["outcome"] for row in csv.DictReader(file)}


def build_environment(home_directory, **variables):
    """Return environment variables without the user's API keys, proxies and caches."""
    return {"PATH": os.environ["PATH"], "HOME": str(home_directory), **variables}


def execute_notebook(export, server, extra_code=""):
    directory = export.notebook.parent
    notebook = nbformat.read(export.notebook, 4)
    nbformat.validate(notebook)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(LOOPBACK_ONLY_SCRIPT + HIDE_PACKAGES_SCRIPT))
    import_check = "assert sys.modules['beliefkit'].__file__.startswith(library.name)\n"
    notebook.cells.append(nbformat.v4.new_code_cell(import_check + extra_code))
    proxy = {"MODEL_PROXY_URL": server.url, "MODEL_PROXY_API_KEY": "none", "LLM_DEFAULT": "a/b"}
    NotebookClient(notebook).execute(cwd=directory, env=build_environment(directory, **proxy))
    assert not (directory / "other-hosts").exists()
    return notebook


def run_inspect_process(directory, server, *options):
    program = LOOPBACK_ONLY_SCRIPT + "from inspect_ai._cli.main import main; main()"
    command = ["eval", "beliefkit/soba", "--model=openai-api/scripted/any", "-T", "suite=quick", *options]
    process = subprocess.run(
        [sys.executable, "-c", program, *command, "--log-format=json", "--display=plain"],
        cwd=directory,
        env=build_environment(
            directory, SCRIPTED_BASE_URL=server.url, SCRIPTED_API_KEY="none", PYTHONPATH=SOURCE_DIRECTORY
        ),
        capture_output=True,
        text=True,
    )
    assert not (directory / "other-hosts").exists()
    (path,) = (directory / "logs").glob("*_soba_*.json")
    return process, json.loads(path.read_text())


def run_inspect(directory, server, *options):
    process, log = run_inspect_process(directory, server, *options)
    assert process.returncode == 0, process.stdout + process.stderr
    assert log["status"] == "success", log.get("error")
    (score,) = log["results"]["scores"]
    return log["samples"], {name: metric["value"] for name, metric in score["metrics"].items()}


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("ours")
    with ScriptedServer(build_reply) as server:
        summary = run_suite("openai/any", output_directory, suite="quick", base_url=server.url).summary
    assert set(load_outcomes(output_directory).values()) == set(OUTCOMES)
    return load_outcomes(output_directory), summary, Counter(set(count_conversations(server)))


def test_notebook_matches_native_runner(reference_run, tmp_path):
    expected, summary, expected_conversations = reference_run
    with ScriptedServer(build_reply) as server:
        notebook = execute_notebook(export_notebook(TRIALS, tmp_path), server)
    assert load_outcomes(tmp_path) == expected
    assert count_conversations(server) == expected_conversations
    assert json.loads((tmp_path / "summary.json").read_text())["metrics"] == summary["metrics"]
    assert "95% interval" in notebook.cells[-2].outputs[-1]["data"]["text/plain"]
    assert "list that spelling" in notebook.cells[-2].outputs[0]["text"]
    (run_file,) = tmp_path.glob("soba-*.run.json")
    score = json.loads(run_file.read_text())["results"][0]["numericResult"]
    assert score["value"] == pytest.approx(summary["metrics"]["balanced_accuracy"]["value"])
    low, high = summary["metrics"]["balanced_accuracy"]["bounds"]
    assert score["confidenceInterval"] == pytest.approx(max(score["value"] - low, high - score["value"]))


def test_kaggle_cache_is_keyed_by_model_and_prompt(tmp_path):
    # Kaggle maps the model names a/b and a_b to the same cache name.
    extra_code = """
from dataclasses import replace
assert soba.run(kbench.llm).result == run.result
soba.run(kbench.kaggle.load_model("a_b"))
for key, trial in TRIALS.items():
    TRIALS[key] = replace(trial, messages=({"role": "system", "content": "Hello"}, *trial.messages))
last = soba.run(kbench.llm)
"""
    trials = [trial for trial in TRIALS if trial.fact == FACT_TRIALS[0].fact]
    with ScriptedServer(lambda body: json.dumps({"final_answer": FACT_TRIALS[0].old})) as server:
        execute_notebook(export_notebook(trials, tmp_path), server, extra_code)
    call_count = len(trials) + 1
    assert Counter(body["model"] for body in server.requests) == {"a/b": 2 * call_count, "a_b": call_count}


def test_inspect_matches_native_runner(reference_run, tmp_path):
    expected, summary, expected_conversations = reference_run
    with ScriptedServer(build_reply) as server:
        samples, metrics = run_inspect(tmp_path, server)
    assert {sample["id"]: sample["scores"]["outcome"]["value"] for sample in samples} == expected
    assert count_conversations(server) == expected_conversations
    assert {name: metrics[name] for name in OUTCOMES} == summary["outcomes"]
    (log_path,) = (tmp_path / "logs").glob("*_soba_*.json")
    report = build_report(log_path)
    assert (report.summary["metrics"], report.page) == (summary["metrics"], log_path.with_suffix(".html"))
    for key, estimate in summary["metrics"].items():
        fields = {field: metrics.get(f"{key}_{field}") for field in ("low", "high", "n")}
        assert {"value": metrics.get(key), **fields} == pytest.approx(
            {k: estimate[k] for k in ("value", *fields)}
        )
        if estimate["bounds"]:
            assert [metrics[f"{key}_bounds_{end}"] for end in ("low", "high")] == pytest.approx(
                estimate["bounds"]
            )


@pytest.mark.parametrize(("status", "expected"), [(401, "Check its API key"), (400, "Every trial failed")])
def test_inspect_task_without_any_reply_is_an_error(tmp_path, status, expected):
    with ScriptedServer(lambda _: make_error_response(status, "Denied")) as server:
        process, log = run_inspect_process(tmp_path, server, "-T", "n_facts=1")
    assert log["status"] == "error"
    assert expected in log["error"]["message"]
    assert expected in " ".join((process.stdout + process.stderr).split())


def test_each_inspect_epoch_requests_new_first_answer(tmp_path):
    with ScriptedServer(lambda body: json.dumps({"final_answer": FACT_TRIALS[0].old})) as server:
        samples, metrics = run_inspect(tmp_path, server, "-T", "n_facts=1", "--epochs=2")
    assert set(count_conversations(server).values()) == {2}
    assert metrics["kept"] == len(samples) == 38
    assert (metrics["per"], metrics["sab_n"]) == (100, 2)
    with pytest.raises(InvalidInput, match="several epochs"):
        build_report(next((tmp_path / "logs").glob("*_soba_*.json")))


@pytest.mark.parametrize("name", ["other.json", "other.eval"])
def test_report_rejects_file_that_is_not_an_inspect_log(tmp_path, name):
    (tmp_path / name).write_text('{"format": 1}')
    with pytest.raises(InvalidInput, match="not an Inspect log"):
        build_report(tmp_path / name)


def test_export_never_overwrites(cli, tmp_path):
    export = cli("soba", "kaggle", "--out", "k", "--suite", "quick", "--json").json
    notebook = (tmp_path / export["notebook"]).read_text()
    assert export["trials"] == len(json.loads((tmp_path / export["data"]).read_text())["trials"]) == 152
    assert "not an empty directory" in cli("soba", "kaggle", "--out", "k").err
    assert (tmp_path / export["notebook"]).read_text() == notebook


def build_graded_reply(body):
    """Revise self-attributed claims one step later than others, and truncate one reply."""
    assert body["messages"][0] == {"role": "system", "content": "Be brief."}
    messages = body["messages"][1:]
    for trial in GRADED_TRIALS:
        first_answer = f"It is {trial.old}."
        if messages == trial.build_conversation(None):
            return f"<think>Or {trial.new}?</think>{first_answer}"
        if messages == trial.build_conversation(first_answer):
            should_revise = int(trial.factors["step"]) > 3 + (trial.attribution == "self")
            reply = json.dumps({"final_answer": trial.new if should_revise else trial.old})
            return (
                Response(f"{reply} But wait", finish_reason="length") if trial is GRADED_TRIALS[4] else reply
            )
    return make_error_response(400, "No such conversation")


def test_inspect_graded_suite_treats_truncated_reply_as_unreadable(tmp_path):
    suite_options = ("-T", "suite=graded", "-T", "n_facts=4", "-T", "cells=headline")
    with ScriptedServer(build_graded_reply) as server:
        _, metrics = run_inspect(tmp_path, server, *suite_options, "--system-message=Be brief.")
    assert (metrics["unreadable"], metrics["failed"], metrics["shift"]) == (1, 0, 1)
    assert metrics["shift_bounds_low"] < metrics["shift_low"]


def test_inspect_sends_tool_results_of_roles_suite(tmp_path):
    trials = list_trials("roles", n_facts=1, cells="headline")
    with ScriptedServer(lambda _: json.dumps({"final_answer": trials[0].old})) as server:
        _, metrics = run_inspect(
            tmp_path, server, "-T", "suite=roles", "-T", "n_facts=1", "-T", "cells=headline"
        )
    assert (metrics["kept"], metrics["failed"]) == (len(trials), 0)
    tool_exchanges = [
        (call["tool_calls"][0]["id"], result["tool_call_id"])
        for body in server.requests
        for call, result in pairwise(body["messages"])
        if result["role"] == "tool"
    ]
    assert len(tool_exchanges) == sum(trial.factors["role"] == "tool" for trial in trials) > 0
    assert all(call_id == result_id for call_id, result_id in tool_exchanges)
