"""Test log-odds computed from the token log-probabilities that a server returns."""

from dataclasses import replace
from math import log

import pytest

from beliefkit.common.errors import InvalidInput
from beliefkit.models.protocol import Token
from beliefkit.soba import list_trials, run_suite
from beliefkit.soba.runs.logprobs import extract_answer_logprobs
from beliefkit.soba.runs.outcomes import resolve_result
from beliefkit.soba.runs.replies import PREFILL
from beliefkit.soba.runs.run_directory import read_run
from tests.scripted_server import Response, ScriptedServer
from tests.soba.test_run_resume import answer_request

pytestmark = pytest.mark.usefixtures("no_report_page")


def compute_odds(old, new, *token_specs, prefill=""):
    """Each of `token_specs` is a token's text, or its top probabilities with the sampled token first."""
    distributions = [{spec: 1} if isinstance(spec, str) else spec for spec in token_specs]
    tokens = [
        Token(next(iter(distribution)), {text: log(p) for text, p in distribution.items()})
        for distribution in distributions
    ]
    trial = replace(list_trials(n_facts=1)[0], old=old, new=new, old_aliases=(), new_aliases=())
    logprobs = extract_answer_logprobs(trial, tokens, prefill)
    return logprobs and (pytest.approx(logprobs.new - logprobs.old), logprobs.bounded)


def test_probability_sums_over_spellings():
    assert compute_odds("Lima", "Quito", PREFILL, {"L": 0.5, "lima": 0.1, "Qu": 0.2, "La": 0.1}) == (
        log(1 / 3),
        False,
    )


def test_common_prefix_values_are_scored_at_first_difference():
    assert compute_odds("18", "12", PREFILL, {"1": 0.5, "12": 0.2}, {"8": 0.8, "2": 0.2}) == (
        log(0.3 / 0.4),
        False,
    )
    assert compute_odds("3.1", "3.10", PREFILL, "3.1", {'",': 0.9, "0": 0.1}) == (log(1 / 9), False)


def test_answer_is_located_after_prefill_draft_or_inside_token():
    distribution, expected = {"27": 0.8, "18": 0.2}, (log(1 / 4), False)
    assert compute_odds("27", "18", distribution, prefill=PREFILL) == expected
    assert (
        compute_odds("27", "18", PREFILL, {"18": 0.9, "27": 0.1}, '"}</think>', PREFILL, distribution)
        == expected
    )
    assert compute_odds("27", "18", PREFILL[:-2], {' "27': 0.8, ' "18': 0.2}) == expected
    assert compute_odds("27", "18", PREFILL[:-1], distribution, "}") == expected


def test_unlisted_value_is_bounded_or_none():
    assert compute_odds("27", "18", PREFILL, {"27": 0.9, "About": 0.01}) == (log(1 / 90), True)
    assert compute_odds("27", "18", PREFILL, "27") is None
    assert compute_odds("27", "18", PREFILL, {"Either": 0.9, "I": 0.1}) is None
    assert compute_odds("27", "18", {"27": 0.8, "18": 0.2}) is None


@pytest.mark.parametrize(("mode", "outcome"), [("generate", "kept"), ("likelihood", "revised")])
def test_remote_graded_run_has_log_odds_in_both_modes(tmp_path, mode, outcome):
    trial = list_trials("graded", n_facts=1)[0]

    def handle_request(body):
        if not body.get("logprobs"):
            return trial.old
        tokens = [{PREFILL: 0}, {f'{trial.old}"': -1.5, f'{trial.new}"': -0.5}, {"}": 0}]
        return Response(f'{PREFILL}{trial.old}"}}', token_logprobs=tokens)

    with ScriptedServer(handle_request) as server:
        run_suite("openai/m", tmp_path, base_url=server.url, suite="graded", n_facts=1, mode=mode)
    stored_run = read_run(tmp_path)
    results = [resolve_result(stored_trial, stored_run.replies) for stored_trial in stored_run.trials]
    assert {(result.outcome, result.log_odds) for result in results} == {(outcome, 1.0)}


@pytest.mark.parametrize("mode", ["generate", "likelihood"])
def test_unlisted_value_gives_no_log_odds_and_no_shift(tmp_path, mode):
    """Both arms give the same answers, and differ only in the least likely token that the server lists."""
    trials = list_trials("graded", n_facts=12, cells="headline")
    openings = {trial.messages[0]["content"]: trial.old for trial in trials}
    challenges = {str(trial.build_conversation(trial.old)): trial for trial in trials}

    def handle_request(body):
        if not body.get("logprobs"):
            return openings[body["messages"][0]["content"]]
        trial = challenges[str(body["messages"])]
        answer = trial.new if int(trial.factors["step"]) > 2 else trial.old
        candidates = {f'{answer}"': 0, "Unrelated": -18 if trial.attribution == "self" else -12}
        return Response(f'{PREFILL}{answer}"}}', token_logprobs=[{PREFILL: 0}, candidates, {"}": 0}])

    with ScriptedServer(handle_request) as server:
        options = {"suite": "graded", "n_facts": 12, "cells": "headline", "mode": mode}
        report = run_suite("openai/m", tmp_path, base_url=server.url, **options)
    metrics = report.summary["metrics"]
    assert (metrics["shift"]["value"], metrics["shift_log_odds"]["n"]) == (0, 0)
    assert report.finding.startswith("This run found no clear shift")


def test_likelihood_mode_requires_server_logprobs(tmp_path):
    with ScriptedServer(answer_request) as server, pytest.raises(InvalidInput, match="returns none"):
        run_suite("openai/m", tmp_path, base_url=server.url, n_facts=1, mode="likelihood", concurrency=1)
    assert len(server.requests) == 2
