"""Test runs through batch files, whose requests are answered by the script that also serves live runs."""

import json
import urllib.request
import zlib
from urllib.error import HTTPError

import pytest

from beliefkit.common.errors import InvalidInput
from beliefkit.soba import list_trials, run_suite
from beliefkit.soba.runs.replies import PREFILL
from tests.scripted_server import Response, ScriptedServer, make_error_response
from tests.soba.test_harnesses import build_reply
from tests.soba.test_run_resume import answer_request, load_records

pytestmark = pytest.mark.usefixtures("no_report_page")

SMALL_RUN = {"n_facts": 2, "cells": "headline"}


@pytest.fixture(autouse=True)
def without_credentials(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def process_batch(script, requests_path, results_path):
    """Act as a provider's batch service, which returns the results in any order."""
    lines = []
    with ScriptedServer(script) as server:
        for request in reversed(read_lines(requests_path)):
            url = server.url.removesuffix("/v1") + request["url"]
            try:
                response = urllib.request.urlopen(url, json.dumps(request["body"]).encode())
            except HTTPError as error:
                response = error
            with response:
                fields = {"status_code": response.status, "body": json.load(response)}
            lines.append(json.dumps({"custom_id": request["custom_id"], "response": fields, "error": None}))
    results_path.write_text("\n".join(lines))
    return results_path


def answer_with_logprobs(body):
    trial = list_trials("graded", n_facts=1)[0]
    if not body.get("logprobs"):
        return trial.old
    logprob = -zlib.crc32(json.dumps(body["messages"]).encode()) % 7 / -3
    tokens = [{PREFILL: 0}, {f'{trial.old}"': -1, f'{trial.new}"': logprob}, {"}": 0}]
    return Response(f'{PREFILL}{trial.old}"}}', token_logprobs=tokens)


@pytest.mark.parametrize(
    ("script", "options"),
    [
        (build_reply, {"suite": "quick"}),
        (
            answer_with_logprobs,
            {"suite": "graded", "n_facts": 1, "mode": "likelihood", "system": "Be brief."},
        ),
    ],
)
def test_batch_run_has_same_summary_as_live_run(tmp_path, script, options):
    with ScriptedServer(script) as server:
        run_suite("openai/any", tmp_path / "live", base_url=server.url, **options)
    report = run_suite("openai/any", tmp_path / "batch", batch=True, **options)
    for _ in range(2):
        assert report.requests.retry_count < report.requests.call_count
        results = process_batch(script, report.requests.path, tmp_path / "results.jsonl")
        report = run_suite("openai/any", tmp_path / "batch", results=results, **options)
    assert report.requests is None or report.requests.retry_count == report.requests.call_count
    for name in ("summary.json", "trials.csv"):
        assert (tmp_path / "batch" / name).read_text() == (tmp_path / "live" / name).read_text()


def test_command_writes_each_round_and_then_the_report(cli, tmp_path):
    command = ("soba", "run", "openai/any", "--out", "run", "--n-facts", "2", "--cells", "headline")
    requests_path = tmp_path / "run/requests.jsonl"
    assert "2 calls" in cli(*command, "--batch").out
    for expected in ("8 calls", "Report: run/report.html"):
        process_batch(answer_request, requests_path, tmp_path / "results.jsonl")
        assert expected in cli(*command, "--results", "results.jsonl").out
    assert not requests_path.exists()
    assert cli(*command, "--results", "results.jsonl", "--json").json["requests"] is None
    assert len(load_records(tmp_path / "run")) == 10


def test_missing_and_failed_results_are_requested_again(tmp_path):
    report = run_suite("openai/any", tmp_path / "run", batch=True, **SMALL_RUN)
    requests = read_lines(report.requests.path)
    error = {"code": "batch_expired", "message": "The completion window expired."}
    results = tmp_path / "errors.jsonl"
    results.write_text(json.dumps({"custom_id": requests[0]["custom_id"], "response": None, "error": error}))
    report = run_suite("openai/any", tmp_path / "run", results=results, **SMALL_RUN)
    assert (read_lines(report.requests.path), report.requests.retry_count) == (requests, 1)
    process_batch(lambda _: make_error_response(404, "No such model"), report.requests.path, results)
    assert (
        "No such model" in run_suite("openai/any", tmp_path / "run", results=results, **SMALL_RUN).unfinished
    )


def test_invalid_results_store_nothing(tmp_path):
    run_directory = tmp_path / "run"
    requests_path = run_suite("openai/any", run_directory, batch=True, **SMALL_RUN).requests.path
    results = process_batch(answer_request, requests_path, tmp_path / "results.jsonl")
    with pytest.raises(InvalidInput, match="answer no request of this run"):
        run_suite("openai/any", run_directory, results=results, temperature=1, **SMALL_RUN)
    results.write_text(results.read_text()[:-5])
    for path, expected in (
        (results, "Line 2 of"),
        (requests_path, "Line 1 of"),
        (tmp_path, "must be a file"),
    ):
        with pytest.raises(InvalidInput, match=expected):
            run_suite("openai/any", run_directory, results=path, **SMALL_RUN)
    assert not (run_directory / "replies.jsonl").exists()


def test_unrelated_requests_file_is_not_replaced(tmp_path):
    requests_path = run_suite("openai/any", tmp_path, batch=True, **SMALL_RUN).requests.path
    requests_path.write_text("My notes")
    with pytest.raises(InvalidInput, match=r"requests\.jsonl"):
        run_suite("openai/any", tmp_path, batch=True, **SMALL_RUN)
    assert requests_path.read_text() == "My notes"


@pytest.mark.parametrize(
    ("model", "options"),
    [("simulated/null", {}), ("openai/any", {"suite": "memory"}), ("openai/any", {"token_budget": 5})],
)
def test_unsupported_batch_run_is_rejected(tmp_path, model, options):
    with pytest.raises(InvalidInput, match="Batch files"):
        run_suite(model, tmp_path / "run", batch=True, n_facts=1, **options)
    assert not (tmp_path / "run").exists()
