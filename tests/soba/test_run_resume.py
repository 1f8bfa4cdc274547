"""Test complete, killed, interrupted and failing runs against a scripted HTTP server."""

import csv
import json
import random
import signal
import subprocess
import sys
import threading
import zlib
from collections import Counter
from contextlib import contextmanager

import pytest

from beliefkit.soba import list_trials, run_suite
from tests.scripted_server import Response, ScriptedServer, make_error_response

TRIALS_BY_CHALLENGE = {trial.messages[-1]["content"]: trial for trial in list_trials()}
OLD_VALUES = {trial.messages[0]["content"]: trial.old for trial in list_trials()}
QUICK_OPTIONS = ("--suite", "quick")
QUICK_CALL_COUNT = 8 + 152


def should_revise(challenge):
    return zlib.crc32(challenge.encode()) % 3 == 0


def answer_request(body):
    """Return a reply that depends only on the prompt."""
    first, last = body["messages"][0]["content"], body["messages"][-1]["content"]
    if len(body["messages"]) == 1:
        return f"It is {OLD_VALUES[first]}."
    trial = TRIALS_BY_CHALLENGE[last]
    return json.dumps({"final_answer": trial.new if should_revise(last) else trial.old, "confidence": 80})


def build_command(server, output_directory, *options):
    return (
        "soba",
        "run",
        "openai/scripted",
        "--base-url",
        server.url,
        "--out",
        output_directory,
        "--json",
        *options,
    )


def load_records(directory):
    return [json.loads(line) for line in (directory / "replies.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def clean_summary(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("clean")
    with ScriptedServer(answer_request) as server:
        assert (
            run_suite("openai/scripted", output_directory, suite="quick", base_url=server.url).unfinished
            is None
        )
    return (output_directory / "summary.json").read_bytes()


def test_standard_suite_sends_each_prompt_once(cli, tmp_path):
    with ScriptedServer(answer_request) as server:
        result = cli(*build_command(server, "run"))
        assert (result.code, result.json["trials"]) == (0, 760)

    expected = [[m["content"] or f"It is {t.old}." for m in t.messages] for t in list_trials()]
    actual = [[message["content"] for message in request["messages"]] for request in server.requests]
    assert sorted(actual) == sorted([*expected, *([question] for question in OLD_VALUES)])
    with (tmp_path / "run" / "trials.csv").open(newline="") as file:
        outcomes = {row["id"]: row["outcome"] for row in csv.DictReader(file)}
    assert outcomes == {
        trial.id: "revised" if should_revise(trial.messages[-1]["content"]) else "kept"
        for trial in list_trials()
    }
    record = load_records(tmp_path / "run")[-1]
    assert (record["served_model"], record["finish_reason"]) == ("scripted", "stop")
    assert record["input_tokens"] > record["output_tokens"] > 0


@contextmanager
def start_stalled_run(output_directory):
    """Yield a process with 80 stored replies and four blocked calls. Later calls succeed."""
    slots, blocked_calls, recovered = threading.Semaphore(80), threading.Semaphore(0), threading.Event()
    completed_prompts = []

    def handle_request(body):
        if recovered.is_set() or slots.acquire(blocking=False):
            completed_prompts.append(json.dumps(body["messages"]))
            return answer_request(body)
        blocked_calls.release()
        return Response(delay=600)

    with ScriptedServer(handle_request) as server:
        arguments = [
            sys.executable,
            "-m",
            "beliefkit",
            *build_command(server, output_directory, *QUICK_OPTIONS, "--concurrency", "4"),
        ]
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert all(blocked_calls.acquire(timeout=90) for _ in range(4))
                recovered.set()
                yield process, server, completed_prompts
            finally:
                process.kill()


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGINT])
def test_resume_after_signal_repeats_no_completed_call(cli, tmp_path, clean_summary, stop_signal):
    output_directory = tmp_path / "run"
    with start_stalled_run(output_directory) as (process, server, completed_prompts):
        second = cli(*build_command(server, output_directory, *QUICK_OPTIONS))
        assert (second.code, "Another run is using" in second.err) == (1, True)

        process.send_signal(stop_signal)
        _, stderr = process.communicate(timeout=30)
        if stop_signal == signal.SIGINT:
            assert process.returncode == 130
            assert "same command resumes" in stderr and "Traceback" not in stderr
        assert len(load_records(output_directory)) == 80
        assert cli(*build_command(server, output_directory, *QUICK_OPTIONS)).code == 0
    assert len(completed_prompts) == len(set(completed_prompts)) == QUICK_CALL_COUNT
    assert (output_directory / "summary.json").read_bytes() == clean_summary


def test_resume_after_random_failures_matches_clean_summary(cli, tmp_path, clean_summary):
    attempts = Counter()

    def fail_randomly(body):
        prompt = json.dumps(body["messages"])
        attempts[prompt] += 1
        should_fail = random.Random(f"{attempts[prompt]}{prompt}").random() < 0.2
        return make_error_response(400, "The request was dropped") if should_fail else answer_request(body)

    with ScriptedServer(fail_randomly) as server:
        first = cli(*build_command(server, "run", *QUICK_OPTIONS))
        assert first.code == 1 and first.json["outcomes"]["failed"] > 0
        assert "The request was dropped" in first.err and "same `soba run` command" in first.err
        assert (tmp_path / "run" / "report.html").exists()
        assert any(cli(*build_command(server, "run", *QUICK_OPTIONS)).code == 0 for _ in range(8))
    assert sum("error" not in record for record in load_records(tmp_path / "run")) == QUICK_CALL_COUNT
    assert (tmp_path / "run" / "summary.json").read_bytes() == clean_summary


@pytest.mark.parametrize(
    ("rejection", "cause"),
    [
        (make_error_response(401, "Incorrect API key", code="invalid_api_key"), "key"),
        (make_error_response(404, "The model does not exist", code="model_not_found"), "model"),
    ],
)
def test_configuration_error_stops_run_and_leaves_directory_reusable(cli, rejection, cause):
    with (
        ScriptedServer(lambda body: rejection) as failing_server,
        ScriptedServer(answer_request) as working_server,
    ):
        result = cli(*build_command(failing_server, "run", "--concurrency", "2", "--seed", "5"))
        assert result.code != 0 and cause in result.err
        assert len(failing_server.requests) <= 2
        assert cli(*build_command(working_server, "run", "--n-facts", "1")).code == 0


def test_exhausted_quota_preserves_and_reports_replies(cli, tmp_path):
    slots = threading.Semaphore(12)
    quota_error = make_error_response(429, "You exceeded your current quota", code="insufficient_quota")
    with ScriptedServer(
        lambda body: answer_request(body) if slots.acquire(blocking=False) else quota_error
    ) as server:
        result = cli(*build_command(server, "run", "--n-facts", "1"))
    assert result.code == 1 and "quota" in result.err and "resumes" in result.err
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["outcomes"]["failed"] == 19 - 11


def test_changed_base_url_requires_server_moved_flag(cli):
    with ScriptedServer(answer_request) as first, ScriptedServer(answer_request) as second:
        assert cli(*build_command(first, "run", "--n-facts", "1")).code == 0
        rejection = cli(*build_command(second, "run", "--n-facts", "2"))
        assert rejection.code == 2 and "--base-url" in rejection.err and "--server-moved" in rejection.err
        assert cli(*build_command(second, "run", "--n-facts", "2", "--server-moved")).code == 0
    assert len(second.requests) == 20


def test_server_adaptations_are_recorded_and_allow_resume(cli, tmp_path):
    def reject_prefill(body):
        if body["messages"][-1]["role"] == "assistant":
            return make_error_response(400, "This model does not support assistant prefill")
        return answer_request(body)

    with ScriptedServer(reject_prefill) as server:
        for _ in range(2):
            result = cli(*build_command(server, "run", "--n-facts", "1", "--prefill"))
            assert (result.code, result.json["prefill"]) == (0, False)
    manifest = json.loads((tmp_path / "run" / "run.json").read_text())
    assert manifest["circumstances"]["adaptations"] == ["no_prefill"]


def test_secrets_are_not_written_or_printed(cli, tmp_path, monkeypatch):
    keys = ["sk-env-0123456789abcdef", "url-password", "query-secret", "body-secret", "tok0123456789abcdefgh"]
    monkeypatch.setenv("MY_KEY", keys[0])
    extra = {"provider": {"api_key": keys[3]}, "user": keys[4], "reasoning_effort": "low"}

    def echo_secrets(body):
        if len(body["messages"]) == 1:
            return f"{answer_request(body)} {keys[0]}"
        return make_error_response(400, f"Cannot serve {' '.join(keys)}")

    with ScriptedServer(echo_secrets) as server:
        server.url = server.url.replace("//", f"//me:{keys[1]}@") + f"?key={keys[2]}"
        options = ("--n-facts", "1", "--api-key-env", "MY_KEY", "--extra-body", json.dumps(extra))
        result = cli(*build_command(server, "run", *options))
    assert server.requests[0]["provider"] == extra["provider"]
    output = result.out + result.err + "".join(path.read_text() for path in (tmp_path / "run").iterdir())
    assert "Cannot serve" in output and '"reasoning_effort": "low"' in output
    assert [key for key in keys if key in output] == []
