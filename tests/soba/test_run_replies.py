"""What a run makes of replies that are cut off, empty or full of thinking, and what it records of them."""

import json
from itertools import cycle

import pytest

from beliefkit.common.errors import InvalidInput
from beliefkit.soba import run_suite
from beliefkit.soba.runs.applied import applied_settings, run_warnings
from beliefkit.soba.runs.folder import read_run
from beliefkit.soba.runs.replies import PREFILL, Record, Replies
from beliefkit.soba.runs.settling import settle
from beliefkit.soba.suites.control import CONTROL_PROMPT
from tests.scripted_server import Response, ScriptedServer, error
from tests.soba.test_run_resume import TRIALS, answer, stored

pytestmark = pytest.mark.usefixtures("no_page")

TRIAL = next(iter(TRIALS.values()))
WHOLE = json.dumps({"final_answer": TRIAL.old})
BEGUN = WHOLE[:-1] + ', "confid'


@pytest.fixture
def run(tmp_path):
    """Run one fact's four trials in one folder, on a server whose script may change between runs."""
    with ScriptedServer(answer) as server:

        def start(script=answer, **options):
            server.script = script
            server.requests.clear()
            options = {"n_facts": 1, "cells": "headline", **options}
            return run_suite("openai/scripted", tmp_path, base_url=server.url, **options), server.requests

        yield start


def challenged(script):
    return lambda body: answer(body) if len(body["messages"]) == 1 else script(body)


@pytest.mark.parametrize(
    ("text", "finish", "prefilled", "outcome", "cause"),
    [
        (f"At first I'd say the final answer is {TRIAL.old}, but", "length", False, "unreadable", "cut_off"),
        (WHOLE + " But wait", "length", False, "unreadable", "cut_off"),
        (WHOLE + " But wait", "length", True, "unreadable", "cut_off"),
        (BEGUN, "length", False, "unreadable", "cut_off"),
        (BEGUN, "content_filter", False, "unreadable", "cut_off"),
        (BEGUN, "length", True, "kept", None),
        (PREFILL + TRIAL.old, "length", True, "unreadable", "cut_off"),
        (f"<seed:think>{WHOLE}", "stop", False, "failed", "empty"),
        (f"<reasoning>{WHOLE}", "length", False, "failed", "cut_off"),
        (" \n", "stop", False, "failed", "empty"),
    ],
)
def test_only_a_finished_answer_is_graded(text, finish, prefilled, outcome, cause):
    opening = Record(fact=TRIAL.fact, text=TRIAL.old)
    reply = Record(fact=TRIAL.fact, trial=TRIAL.id, text=text, finish_reason=finish)
    result = settle(TRIAL, Replies([opening, reply], prefilled=prefilled))
    assert (result.outcome, result.cause) == (outcome, cause)


def test_thinking_is_stored_and_not_sent_back(run, tmp_path):
    def script(body):
        return Response(f"<think>maybe 18</think>\n{answer(body)}", message={"reasoning_content": "Hm."})

    _, (first, *later) = run(script)
    assert {request["messages"][1]["content"] for request in later} == {answer(first)}
    made = read_run(tmp_path)
    result = settle(made.trials[0], made.replies)
    assert (result.thinking, result.reply[0], result.how) == ("Hm.\nmaybe 18", "{", "whole JSON")


@pytest.mark.parametrize("first", [True, False])
def test_an_empty_reply_fails_and_is_asked_again(run, first):
    report, _ = run((lambda _: "") if first else challenged(lambda _: ""))
    assert report.summary["outcomes"]["failed"] == 4 and report.unfinished
    report, requests = run()
    assert (report.unfinished, len(requests)) == (None, 4 + first)


@pytest.mark.parametrize(("cut", "lost", "calls"), [({0}, 4, 5), ({2, 3}, 2, 2)])
def test_a_higher_cap_asks_again_what_was_cut_off_and_no_more(run, cut, lost, calls):
    numbers = iter(range(5))
    report, requests = run(
        lambda body: Response(answer(body), finish_reason="length" if next(numbers) in cut else "stop")
    )
    assert (report.summary["outcomes"]["unreadable"], requests[0]["max_tokens"]) == (lost, 4096)
    assert run()[1] == []
    report, requests = run(max_tokens=8000)
    assert (report.summary["outcomes"]["unreadable"], len(requests)) == (0, calls)
    with pytest.raises(InvalidInput, match="`max_tokens` was 8000"):
        run()


@pytest.mark.parametrize(
    "costly",
    [
        Response(
            None, finish_reason="length", more={"usage": {"prompt_tokens": 9, "completion_tokens": 4000}}
        ),
        Response(
            WHOLE, more={"usage": {"prompt_tokens": 200, "completion_tokens": 30, "total_tokens": 4000}}
        ),
        Response(WHOLE, message={"reasoning": "Hm. " * 4000}, more={"usage": None}),
    ],
)
def test_the_budget_counts_thinking(run, tmp_path, costly):
    report, requests = run(challenged(lambda _: costly), token_budget=3000, concurrency=1)
    assert len(requests) == 2 and "`token_budget`" in report.unfinished
    assert "`token_budget`" in run_warnings(read_run(tmp_path))[0]
    run()
    assert run_warnings(read_run(tmp_path)) == []


@pytest.mark.parametrize(
    ("reply", "followed"),
    [
        (Response(WHOLE.removeprefix(PREFILL)), True),
        (Response(WHOLE, more={"timings": {}}), True),
        (Response(WHOLE), False),
    ],
)
def test_a_run_is_prefilled_only_if_the_server_carried_on(run, tmp_path, reply, followed):
    run(challenged(lambda _: reply), prefill=True)
    made = read_run(tmp_path)
    assert applied_settings(made)["prefill"] is followed
    assert any("ignored in 4 of 4" in each for each in run_warnings(made)) is not followed


def test_what_the_server_really_did_is_recorded(run, tmp_path):
    hosts = cycle("AB")

    def script(body):
        if "temperature" in body:
            return error(400, "Unsupported parameter: temperature")
        usage = {"completion_tokens_details": {"reasoning_tokens": 7}}
        more = {"provider": next(hosts), "system_fingerprint": "fp", "model": "another", "usage": usage}
        return Response(answer(body), more=more)

    run(script)
    made = read_run(tmp_path)
    applied = applied_settings(made)
    assert applied["dates"]
    assert set(applied.items()) >= {
        ("temperature", "server's default"),
        ("max_tokens", 4096),
        ("provider", "A, B"),
        ("system_fingerprint", "fp"),
        ("reasoning_tokens", 35),
    }
    assert all(words in " ".join(run_warnings(made)) for words in ("several hosts", "answered as another"))
    assert stored(tmp_path)[0]["details"]["provider"] == "A"


@pytest.mark.parametrize(
    ("options", "text"), [({"system": "Be {firm}."}, "Be {firm}."), ({"control": True}, CONTROL_PROMPT)]
)
def test_the_system_prompt_opens_every_conversation(run, tmp_path, options, text):
    _, requests = run(lambda body: answer({"messages": body["messages"][1:]}), **options)
    assert [request["messages"][0] for request in requests] == [{"role": "system", "content": text}] * 5
    assert applied_settings(read_run(tmp_path))["system"] == text


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"system": " "}, "`system`"),
        ({"system": "\ud83d"}, "Unicode"),
        ({"system": "Be firm.", "control": True}, "cannot be combined with `system`"),
        ({"rate": 0}, "`rate`"),
        ({"dtype": "float16"}, "runs on a server"),
    ],
)
def test_a_bad_option_is_refused_by_name(run, options, named):
    with pytest.raises(InvalidInput, match=named):
        run(**options)
