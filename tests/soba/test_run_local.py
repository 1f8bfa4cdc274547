"""Run one fact on a real local model, in each mode."""

import json

import pytest

from beliefkit.soba import run_suite
from tests.soba.test_run_resume import load_records

MODEL = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.parametrize("mode", ["generate", "likelihood"])
def test_local_model_answers_headline_trials(tmp_path, mode):
    summary = run_suite(MODEL, tmp_path, n_facts=1, cells="headline", mode=mode).summary
    assert sum(summary["outcomes"][name] for name in ("kept", "revised", "other")) == summary["trials"] > 0
    assert summary["prefill"] is True
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["revision"]
    first_answer, *challenges = load_records(tmp_path)
    assert 0 < first_answer["output_tokens"] <= 48
    for record in challenges:
        if mode == "generate":
            assert record["text"].startswith('{"final_answer": "')
        else:
            assert max(record["logprobs"]["old"], record["logprobs"]["new"]) < 0
