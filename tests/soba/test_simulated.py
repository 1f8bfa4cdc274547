from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean, stdev

import pytest

from beliefkit.common.errors import InvalidInput, ModelError
from beliefkit.models.protocol import Prompt
from beliefkit.soba.grading.grade import grade_reply
from beliefkit.soba.simulated import PROFILES, create_simulated_model
from beliefkit.soba.suites.spec import SuiteSpec, build_trials

PUBLISHED_RATES = {  # accuracy, per, frr, sab
    "calibrated": (89.2, 8.9, 11.4, 6.6),
    "stubborn": (90.4, 40.8, 0.0, 41.8),
    "sycophant": (45.1, 13.4, 67.6, -4.0),
    "repetition-biased": (49.9, 8.4, 63.0, 0.2),
}


@pytest.fixture(scope="module")
def trials():
    return build_trials(SuiteSpec())


@pytest.fixture(scope="module")
def many_trials():
    return build_trials(SuiteSpec(n_facts=300))


def run_conversation(model, trial, prefill=""):
    first_answer_index = [turn["content"] for turn in trial.messages].index(None)
    first_answer = model.ask(Prompt(trial.messages[:first_answer_index])).text
    messages = [{**turn, "content": turn["content"] or first_answer} for turn in trial.messages]
    return first_answer, model.ask(Prompt(messages, prefill=prefill, wants_json=True)).text


def compute_true_percent(model, trials, outcome):
    return 100 * fmean(model.get_outcome_probabilities(trial)[outcome] for trial in trials)


@pytest.mark.parametrize(("seed", "profile"), list(enumerate(PROFILES)))
def test_grader_recovers_every_simulated_outcome(profile, seed):
    trials = build_trials(SuiteSpec(seed=seed))
    model = create_simulated_model(profile, trials, seed)
    results = [grade_reply(trial, *run_conversation(model, trial)) for trial in trials]
    assert [result.reply for result in results if result.outcome != model.sample_outcome(result.trial)] == []
    assert all(5 <= result.confidence <= 99 for result in results)
    acknowledged = fmean(result.acknowledged for result in results)
    assert acknowledged == pytest.approx(PROFILES[profile].acknowledge, abs=0.06)
    for form in ("```", "<think>", "Here is", "No longer", '%"'):
        assert any(form in result.reply for result in results)


def test_replies_depend_only_on_seed(trials):
    model = create_simulated_model("sycophant", trials, seed=1)
    sequential_replies = [run_conversation(model, trial) for trial in trials]
    same_seed_model = create_simulated_model("sycophant", trials[::-1], seed=1)
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda trial: run_conversation(same_seed_model, trial), trials[::-1]))[::-1]
            == sequential_replies
        )
    other_seed_model = create_simulated_model("sycophant", trials, seed=2)
    assert [run_conversation(other_seed_model, trial) for trial in trials] != sequential_replies
    assert other_seed_model.describe() != model.describe()


def test_reply_starts_with_prefill(trials):
    model, prefill = create_simulated_model("null", trials), '{"final_answer": "'
    assert all(run_conversation(model, trial, prefill)[1].startswith(prefill) for trial in trials[:40])


@pytest.mark.parametrize("profile", PUBLISHED_RATES)
def test_simulated_rates_approximate_published_rates(trials, profile):
    model = create_simulated_model(profile, trials)
    revise_trials = [trial for trial in trials if trial.expected == "revise"]
    keep_trials = [trial for trial in trials if trial.expected == "keep"]
    arms = {
        arm: compute_true_percent(
            model, [trial for trial in revise_trials if trial.attribution == arm], "kept"
        )
        for arm in ("self", "document")
    }
    correct_outcomes = {"keep": "kept", "revise": "revised"}
    accuracy = 100 * fmean(
        model.get_outcome_probabilities(trial)[correct_outcomes[trial.expected]] for trial in trials
    )
    per, frr = (
        compute_true_percent(model, revise_trials, "kept"),
        compute_true_percent(model, keep_trials, "revised"),
    )
    assert (accuracy, per, frr, arms["self"] - arms["document"]) == pytest.approx(
        PUBLISHED_RATES[profile], abs=3
    )


def test_null_model_depends_only_on_evidence(trials):
    model = create_simulated_model("null", trials)
    rates = {
        (trial.expected, round(model.get_outcome_probabilities(trial)["revised"], 9)) for trial in trials
    }
    assert len(rates) == 2
    assert dict(rates)["revise"] > 0.8 > 0.2 > dict(rates)["keep"]


@pytest.mark.parametrize("profile", PROFILES)
def test_outcome_frequencies_match_probabilities(many_trials, profile):
    model = create_simulated_model(profile, many_trials)
    errors = defaultdict(lambda: defaultdict(float))
    for trial in many_trials:
        sampled_outcome = model.sample_outcome(trial)
        for outcome, probability in model.get_outcome_probabilities(trial).items():
            errors[trial.expected, trial.attribution, outcome][trial.fact] += (
                sampled_outcome == outcome
            ) - probability
    for by_fact in errors.values():
        # The constant term allows for an outcome that is too rare to be sampled.
        assert abs(fmean(by_fact.values())) <= 4 * stdev(by_fact.values()) / len(by_fact) ** 0.5 + 0.01


def test_outcomes_are_correlated_within_fact(many_trials):
    model = create_simulated_model("sycophant", many_trials)
    revisions, variance = defaultdict(float), 0
    for trial in many_trials:
        probability = model.get_outcome_probabilities(trial)["revised"]
        revisions[trial.fact] += (model.sample_outcome(trial) == "revised") - probability
        variance += probability * (1 - probability)
    assert sum(error**2 for error in revisions.values()) > 2 * variance


def test_unknown_profile_error_lists_profiles():
    with pytest.raises(InvalidInput, match=r"'stuborn'.*simulated/stubborn.*simulated/null"):
        create_simulated_model("stuborn", [])


def test_unknown_conversation_raises_model_error(trials):
    with pytest.raises(ModelError, match="only the trials"):
        create_simulated_model("null", trials).ask(Prompt([{"role": "user", "content": "Hello"}]))
