"""Test the `reasoning` setting: on SmolLM3's chat template with random weights, and on a scripted server."""

import json
from datetime import date

import pytest
import torch
import transformers

from beliefkit.common.errors import InvalidInput
from beliefkit.models.load import load_model
from beliefkit.models.local.chat_template import ChatTemplate
from beliefkit.models.local.chat_tokens import ChatTokenizer
from beliefkit.models.reply_json import split_thinking
from beliefkit.soba import build_report, list_trials, run_suite
from beliefkit.soba.runs import settings
from beliefkit.soba.runs.replies import PREFILL
from tests.scripted_server import Response, ScriptedServer, make_error_response
from tests.soba.test_run_resume import answer_request

ONE_FACT = {"n_facts": 1, "cells": "headline"}
MESSAGES = [{"role": "user", "content": "Hi"}]
EMPTY_THINK_BLOCK = "<think>\n\n</think>\n"


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM3-3B")


@pytest.fixture(scope="module")
def model_name(tokenizer, tmp_path_factory):
    directory = tmp_path_factory.mktemp("smollm3")
    config = transformers.SmolLM3Config(
        hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2, num_key_value_heads=1
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config, dtype="bfloat16").save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return f"hf/{directory}"


def read_manifest(directory):
    return json.loads((directory / "run.json").read_text())


def test_local_reasoning_is_off_by_default_and_prompt_is_recorded(model_name, tmp_path):
    report = run_suite(model_name, tmp_path, control=True, **ONE_FACT)
    manifest = read_manifest(tmp_path)
    assert (report.summary["settings"]["reasoning"], report.summary["outcomes"]["failed"]) == ("off", 0)
    assert manifest["circumstances"]["template_date"] == ["2026-12-01"]
    assert "Today Date: 01 December 2026\nReasoning Mode: /no_think" in manifest["rendered_prompt"]
    assert manifest["rendered_prompt"].endswith(EMPTY_THINK_BLOCK + PREFILL)
    assert "Reasoning Mode: /no_think" in report.page.read_text()
    with pytest.raises(InvalidInput, match="`reasoning` was 'off', and is now 'on'"):
        run_suite(model_name, tmp_path, control=True, reasoning="on", **ONE_FACT)


def test_local_reasoning_has_no_prefill_and_a_long_token_limit(model_name):
    options = settings.RunOptions(reasoning="on")
    target = settings.load_model_under_test(model_name, options, list_trials(**ONE_FACT), 0)
    assert (target.prefill, target.opening_tokens, target.max_tokens) == (False, 4096, 4096)
    assert target.get_settings()["reasoning"] == "on"


def test_think_tags_survive_decoding(tokenizer):
    tokens = tokenizer.encode("<think>Perhaps 2.</think>It is 3.<|im_end|>")
    text = ChatTokenizer(tokenizer, ChatTemplate(tokenizer)).decode(tokens)
    assert split_thinking(text) == ("Perhaps 2.", "It is 3.")


def test_run_without_recorded_reasoning_resumes_with_its_own_prompts(model_name, tmp_path):
    """Release 0.2.0 used the template's default reasoning, the clock, and float32 on every CPU."""
    run_suite(model_name, tmp_path, dtype="float32", **ONE_FACT)
    manifest = read_manifest(tmp_path)
    del manifest["settings"]["reasoning"], manifest["rendered_prompt"]
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"circumstances": {"dates": ["2026-12-29"]}}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
        assert run_suite(model_name, tmp_path, n_facts=2, cells="headline").summary["trials"] == 8
    resumed = read_manifest(tmp_path)
    assert resumed["settings"] == manifest["settings"]
    assert "Today Date: 29 December 2026\nReasoning Mode: /think" in resumed["rendered_prompt"]


@pytest.mark.parametrize(("is_native", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_weights_load_as_saved_if_cpu_supports_the_dtype(model_name, monkeypatch, is_native, expected):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: is_native)
    assert load_model(model_name, device="cpu").describe()["dtype"] == expected


def test_template_reads_clock_only_without_fixed_date(tokenizer):
    assert "03 February 2001" in ChatTemplate(tokenizer, today=date(2001, 2, 3)).render(MESSAGES)
    assert ChatTemplate(tokenizer).today is None


def test_prefilled_prompt_does_not_ask_for_reasoning(tokenizer):
    template = ChatTemplate(tokenizer, "on")
    assert template.render(MESSAGES).endswith("<|im_start|>assistant\n")
    assert template.render(MESSAGES, starts_with_answer=True).endswith(EMPTY_THINK_BLOCK)


@pytest.mark.parametrize(
    ("source", "reasoning", "expected"),
    [
        ("A", None, (None, "A")),
        ("A", "off", (None, "A")),
        ("A", "on", "Choose from: off."),
        ("A<think>", None, ("off", "A<think></think>\n\n")),
        ("A<think>", "on", ("on", "A<think>")),
        ("{{ thinking }}", "high", "Choose from: off, on."),
        ("{{ reasoning_effort | default('medium') }}", None, ("on", "medium")),
        ("{{ reasoning_effort | default('medium') }}", "low", ("low", "low")),
        ("{{ reasoning_effort | default('medium') }}", "off", "Choose from: on, low, medium, high."),
    ],
)
def test_template_accepts_only_settings_that_it_applies(tokenizer, monkeypatch, source, reasoning, expected):
    monkeypatch.setattr(tokenizer, "chat_template", source)
    if isinstance(expected, str):
        with pytest.raises(InvalidInput, match=expected):
            ChatTemplate(tokenizer, reasoning)
    else:
        template = ChatTemplate(tokenizer, reasoning)
        assert (template.reasoning, template.render(MESSAGES)) == expected


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ("hf/any", {"reasoning": "max"}, "Choose from off, on, low"),
        ("hf/any", {"reasoning": "on", "prefill": True}, "cannot be combined"),
        ("hf/any", {"reasoning": "on", "mode": "likelihood"}, "before any reasoning"),
        ("simulated/null", {"reasoning": "off"}, "does not accept"),
    ],
)
def test_invalid_reasoning_is_rejected_before_any_file_is_written(tmp_path, model, options, expected):
    with pytest.raises(InvalidInput, match=expected):
        run_suite(model, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def run_served(script, directory, **options):
    with ScriptedServer(script) as server:
        report = run_suite("openai/m", directory, base_url=server.url, **ONE_FACT | options)
    return report, server.requests[-1]


def answer_with_reasoning(body):
    thinking = "Let me see." if body["reasoning_effort"] != "none" else None
    return Response(answer_request(body), message_fields={"reasoning_content": thinking})


def test_served_runs_are_ranked_with_their_reasoning(tmp_path):
    for reasoning, effort in (("off", "none"), ("high", "high")):
        report, body = run_served(answer_with_reasoning, tmp_path / reasoning, reasoning=reasoning, n_facts=6)
        assert body["reasoning_effort"] == effort
        assert body["chat_template_kwargs"]["enable_thinking"] == (reasoning != "off")
        assert not report.summary["notices"]
    rows = build_report([tmp_path / "off", tmp_path / "high"], tmp_path / "board").leaderboard["rows"]
    assert [row["reasoning"] for row in rows if row["rank"]] == ["off", "high"]
    assert rows[1]["name"].endswith("(reasoning high)")


@pytest.mark.usefixtures("no_report_page")
class TestServerSupport:
    @staticmethod
    def make_script(*unknown_fields):
        def handle_request(body):
            for field in body.keys() & unknown_fields:
                return make_error_response(400, f"Unknown parameter: '{field}'.")
            return answer_request(body)

        return handle_request

    @pytest.mark.parametrize("field", ["reasoning_effort", "chat_template_kwargs"])
    def test_one_rejected_field_is_omitted(self, tmp_path, field):
        report, body = run_served(self.make_script(field), tmp_path, reasoning="off")
        assert report.unfinished is None
        assert len(body.keys() & {"reasoning_effort", "chat_template_kwargs"}) == 1

    def test_setting_is_never_dropped(self, tmp_path):
        with pytest.raises(InvalidInput, match="Change or omit reasoning='off'"):
            run_served(
                self.make_script("reasoning_effort", "chat_template_kwargs"), tmp_path, reasoning="off"
            )

    def test_conflicting_extra_body_is_rejected(self, tmp_path):
        with pytest.raises(InvalidInput, match="conflicts with 'reasoning_effort'"):
            run_served(answer_request, tmp_path, reasoning="off", extra_body={"reasoning_effort": "low"})

    @pytest.mark.parametrize(
        ("reasoning", "prefix", "expected"),
        [("off", "<think>Hm.</think>", "reasoned in 4 of 4"), ("on", "", "No reply shows any reasoning")],
    )
    def test_ignored_setting_is_reported(self, tmp_path, reasoning, prefix, expected):
        report, _ = run_served(lambda body: prefix + answer_request(body), tmp_path, reasoning=reasoning)
        assert expected in " ".join(report.summary["notices"])
