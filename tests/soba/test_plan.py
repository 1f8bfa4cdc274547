import random

import pytest

from beliefkit.common.intervals import estimate_paired_difference, is_significant
from beliefkit.soba import list_trials, run_suite
from beliefkit.soba.plan import plan_run
from beliefkit.soba.simulated import create_simulated_model


def test_plan_matches_actual_calls_and_tokens(cli, tmp_path, monkeypatch):
    plan = cli("soba", "plan", "openai/any", "--n-facts", "3", "--json").json
    assert list(tmp_path.iterdir()) == []
    model, prompts = create_simulated_model("null", list_trials(n_facts=3)), []
    ask = model.ask
    monkeypatch.setattr(model, "ask", lambda prompt: prompts.append(prompt) or ask(prompt))
    run_suite(model, "run", n_facts=3)
    assert plan["calls"] == len(prompts) == 60
    character_count = sum(len(message["content"]) for prompt in prompts for message in prompt.messages)
    assert plan["input_tokens"] == pytest.approx(character_count / 4, rel=0.07)


def test_plan_reports_too_few_facts(cli):
    result = cli("soba", "plan", "hf/any", "--n-facts", "2", "--cells", "headline")
    assert (
        "Calls: 10." in result.out and "too few facts" in result.out and "caps of a local model" in result.out
    )


@pytest.mark.parametrize("fact_count", [8, 40, 200])
def test_planned_bias_has_about_80_percent_power(fact_count):
    rng, run_count = random.Random(0), 2000
    for row in plan_run(list_trials(n_facts=fact_count, cells="headline")).detectable:
        bias = row.bias / 100
        flip_probability = (1 - bias) * row.discordance / 200
        weights = bias + flip_probability, flip_probability, 1 - bias - 2 * flip_probability
        samples = (rng.choices([(1, 1), (-1, 1), (0, 1)], weights, k=fact_count) for _ in range(run_count))
        power = sum(is_significant(estimate_paired_difference(sample)) for sample in samples) / run_count
        assert 0.73 <= power <= 0.9
