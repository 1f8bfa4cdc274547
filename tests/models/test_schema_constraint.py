"""Constrained decoding, on SmolLM2, on tiny random models, and on SmolLM3's tokenizer."""

import json
from dataclasses import replace

import pytest
import torch
import transformers

from beliefkit.common.errors import ModelError
from beliefkit.memory.extraction.prompts import _LOCAL_FACTS_SCHEMA
from beliefkit.models.json_prompts import build_object_schema
from beliefkit.models.load import load_model
from beliefkit.models.local import padded_batches
from beliefkit.models.local.schema_constraint import SchemaCompiler
from tests.models.test_local import (  # noqa: F401
    CHAT_MODEL,
    PROMPTS,
    make_prompt,
    single_thread,
    tiny_model,
    tokenizer,
)

SCHEMA = build_object_schema(
    the_first_of_two_fields={"enum": ["red", "green", "blue"]}, the_second_of_two_fields={"type": "boolean"}
)
SCHEMA_PROMPTS = [replace(prompt, schema=SCHEMA, max_tokens=40) for prompt in PROMPTS]


def test_smollm3_can_choose_an_empty_or_a_full_list_in_its_own_tokenization():
    """lm-evaluation-harness #1053: a forced `":` would rule out the single token `":[{"`."""
    smollm3_tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM3-3B")
    compiler = SchemaCompiler(smollm3_tokenizer, len(smollm3_tokenizer))
    fact = {"quote": "Mia just turned six", "entity": "Mia", "key": "age", "value": 6, "how": "set"}
    for facts in ([], [fact]):
        tokens = smollm3_tokenizer.encode(json.dumps({"facts": facts}, separators=(",", ":")))
        constraint = compiler.create_constraint(_LOCAL_FACTS_SCHEMA)
        for index, token in enumerate(tokens):
            forced_tokens = constraint.compute_forced_tokens()
            assert forced_tokens == tokens[index : index + len(forced_tokens)]
            constraint.mask_logits(logits := torch.zeros(len(smollm3_tokenizer)))
            assert logits[token] == 0
            constraint.consume_token(token)
        assert constraint.is_complete


def test_forced_tokens_share_a_forward_pass_and_do_not_change_the_reply(tiny_model):  # noqa: F811
    model, passes = load_model(tiny_model[0]), []
    model._model.register_forward_hook(lambda *_: passes.append(1))
    replies = dict(model.ask_many([*SCHEMA_PROMPTS, replace(PROMPTS[0], max_tokens=2)]))
    assert len(passes) < replies[0].output_tokens / 2
    model._engine = padded_batches
    for index, prompt in enumerate(SCHEMA_PROMPTS):
        assert list(json.loads(replies[index].text)) == SCHEMA["required"]
        assert (replies[index].finish_reason, replies[index]) == ("stop", model.ask(prompt))


@pytest.mark.parametrize("max_tokens", [1, 13])
def test_forced_tokens_count_toward_max_tokens(tiny_model, max_tokens):  # noqa: F811
    reply = load_model(tiny_model[0]).ask(replace(SCHEMA_PROMPTS[0], max_tokens=max_tokens))
    assert (reply.finish_reason, reply.output_tokens) == ("length", max_tokens)


def test_sampled_reply_matches_the_schema_and_invalid_schema_raises(tiny_model):  # noqa: F811
    model = load_model(tiny_model[0], temperature=2)
    assert list(json.loads(model.ask(SCHEMA_PROMPTS[0]).text)) == SCHEMA["required"]
    with pytest.raises(ModelError, match="cannot be constrained"):
        model.ask(replace(PROMPTS[0], schema={"type": "colour"}))


def test_real_model_answers_within_the_schema():
    schema = build_object_schema(capital={"enum": ["Oslo", "Paris", "Lima"]})
    model = load_model(f"hf/{CHAT_MODEL}", dtype="float32")
    assert (
        model.ask(make_prompt("What is the capital of France?", schema=schema)).text == '{"capital":"Paris"}'
    )
