"""Compare local models with plain transformers, on SmolLM2 and on tiny random models."""

import json
from dataclasses import replace

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.common.errors import InvalidInput, ModelError, ModelUnavailable
from beliefkit.models.load import load_embedder, load_model
from beliefkit.models.local.batch_sizes import BatchLimits
from beliefkit.models.local.chat_template import ChatTemplate
from beliefkit.models.local.chat_tokens import ChatTokenizer
from beliefkit.models.local.generation_state import is_json_object_closed
from beliefkit.models.protocol import Choice, Prompt

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PREFILL = '{"answer": "'
TINY_CONFIG = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
ARCHITECTURES = {
    "llama": (True, {**TINY_CONFIG, "max_position_embeddings": 128}),
    "qwen3": (True, {**TINY_CONFIG, "head_dim": 8}),
    "gpt2": (True, {"n_embd": 16, "n_head": 2}),
    "mistral": (False, {**TINY_CONFIG, "sliding_window": 8}),
    "bloom": (False, {"hidden_size": 16, "n_head": 2}),
    "mamba": (False, {"hidden_size": 16}),
}


def make_prompt(question, **options):
    return Prompt(
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}], **options
    )


PROMPTS = [make_prompt(f"What is the capital of {country}?") for country in ("Peru", "New Zealand", "Peru")]


@pytest.fixture(scope="module", autouse=True)
def single_thread():
    """Use one torch thread, because thread synchronization is slow when other tests share the cores."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(CHAT_MODEL)


@pytest.fixture(scope="module")
def local_model():
    return load_model(f"hf/{CHAT_MODEL}", max_tokens=10, dtype="float32")


@pytest.fixture(scope="module")
def reference_model():
    return transformers.AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype=torch.float32)


def save_tiny_model(architecture, tokenizer, directory):
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        num_hidden_layers=2,
        initializer_range=0.5,
        bos_token_id=1,
        eos_token_id=2,
        **ARCHITECTURES[architecture][1],
    )
    torch.manual_seed(0)
    reference = transformers.AutoModelForCausalLM.from_config(config).eval()
    reference.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return reference


@pytest.fixture(scope="module")
def tiny_model(tokenizer, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tiny")
    return f"hf/{directory}", save_tiny_model("llama", tokenizer, directory)


def encode_prompt(tokenizer, prompt, suffix=""):
    rendered_prompt = tokenizer.apply_chat_template(
        prompt.messages, tokenize=False, add_generation_prompt=True
    )
    return tokenizer.encode(rendered_prompt + prompt.prefill + suffix)


def encode_with_chat_tokenizer(tokenizer, prompt):
    chat_tokenizer = ChatTokenizer(tokenizer, ChatTemplate(tokenizer))
    return chat_tokenizer.encode_texts(chat_tokenizer.render_escaped(prompt))[0]


def generate_reference_reply(reference, tokenizer, prompt, max_tokens):
    tokens = torch.tensor([encode_prompt(tokenizer, prompt)])
    output_ids = reference.generate(tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=max_tokens)
    return prompt.prefill + tokenizer.decode(output_ids[0, tokens.shape[1] :], skip_special_tokens=True)


@torch.inference_mode()
def compute_reference_scores(reference, tokenizer, choice, merged_token_count=0):
    start, scores = len(encode_prompt(tokenizer, choice.prompt)) - merged_token_count, []
    for option in choice.options:
        tokens = encode_prompt(tokenizer, choice.prompt, option)
        log_probabilities = reference(torch.tensor([tokens])).logits[0, start - 1 :].log_softmax(1)
        scores.append(sum(float(log_probabilities[i, token]) for i, token in enumerate(tokens[start:])))
    return pytest.approx(scores, abs=1e-3)


def generate_texts(model, prompts):
    return [reply.text for _, reply in sorted(model.ask_many(prompts))]


def test_packed_scores_match_reference(local_model, reference_model, tokenizer):
    choices = [Choice(replace(p, prefill=PREFILL), ["Lima", "Wellington, of course"]) for p in PROMPTS[:2]]
    assert local_model.score(choices) == [
        compute_reference_scores(reference_model, tokenizer, choice) for choice in choices
    ]


def test_option_merging_with_prefill_is_tokenized_jointly(local_model, reference_model, tokenizer):
    choice = Choice(replace(PROMPTS[0], prefill="The capital is "), ["Lima", "1990"])
    assert local_model.score([choice]) == [
        compute_reference_scores(reference_model, tokenizer, choice, merged_token_count=1)
    ]


def test_batched_replies_match_reference(local_model, reference_model, tokenizer):
    prompts = [*PROMPTS[:2], replace(PROMPTS[0], prefill="It is", max_tokens=2)]
    replies = list(local_model.ask_many(prompts))
    assert {index: reply.text for index, reply in replies} == {
        index: generate_reference_reply(reference_model, tokenizer, p, p.max_tokens or 10)
        for index, p in enumerate(prompts)
    }
    index, first = replies[0]
    assert (index, first.finish_reason, first.output_tokens) == (2, "length", 2)
    assert first.input_tokens == len(encode_prompt(tokenizer, prompts[2]))


def test_generation_stops_when_json_object_closes(local_model):
    prompt = make_prompt('Repeat: {"a": 12} and so on.', prefill='{"a": 1', max_tokens=5)
    json_reply, text_reply = (
        reply for _, reply in local_model.ask_many([replace(prompt, wants_json=True), prompt])
    )
    assert (json.loads(json_reply.text), json_reply.finish_reason) == ({"a": 12}, "stop")
    assert json_reply.output_tokens < text_reply.output_tokens


def test_description_includes_revision(local_model):
    description = json.loads(json.dumps(local_model.describe()))
    assert len(description["revision"]) == 40
    assert description["shared_prefixes"]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_other_architectures_match_reference(architecture, tokenizer, tmp_path):
    reference = save_tiny_model(architecture, tokenizer, tmp_path)
    model = load_model(f"hf/{tmp_path}", max_tokens=4)
    choices = [Choice(prompt, ["Lima", "Lima or Cusco"]) for prompt in PROMPTS]
    assert model.describe()["shared_prefixes"] == ARCHITECTURES[architecture][0]
    assert model.score(choices) == [
        compute_reference_scores(reference, tokenizer, choice) for choice in choices
    ]
    assert generate_texts(model, PROMPTS) == [
        generate_reference_reply(reference, tokenizer, prompt, 4) for prompt in PROMPTS
    ]


@pytest.mark.parametrize("architecture", ["llama", "qwen3", "gpt2"])
def test_attention_blocks_match_reference(architecture, tokenizer, tmp_path):
    """A GPU splits each forward pass into blocks. These prompts give each block other slots."""
    reference = save_tiny_model(architecture, tokenizer, tmp_path)
    model = load_model(f"hf/{tmp_path}", max_tokens=4)
    model._batch_limits = BatchLimits(pass_tokens=100, block_tokens=3)
    prompts = [make_prompt(f"{number} is a number" + " and so on" * number) for number in range(7)]
    choices = [Choice(prompt, ["Lima", "Lima or Cusco"]) for prompt in prompts]
    assert model.score(choices) == [
        compute_reference_scores(reference, tokenizer, choice) for choice in choices
    ]
    assert generate_texts(model, prompts) == [
        generate_reference_reply(reference, tokenizer, prompt, 4) for prompt in prompts
    ]


def test_results_are_independent_of_batch_sizes(tiny_model, tokenizer, monkeypatch):
    name, reference = tiny_model
    model = load_model(name, max_tokens=3)
    phrases = st.lists(st.sampled_from(["red", "green", "blue"]), max_size=8).map(" ".join)

    @settings(max_examples=20)
    @given(st.lists(st.tuples(phrases, st.lists(phrases, max_size=3)), max_size=5), st.data())
    def check_against_reference(cases, data):
        sizes = BatchLimits(
            pass_tokens=data.draw(st.integers(3, 40)),
            cached_tokens=data.draw(st.sampled_from([8192, 60, 1])),
            block_tokens=data.draw(st.sampled_from([1, 3, 384])),
        )
        monkeypatch.setattr(model, "_batch_limits", sizes)
        choices = [Choice(make_prompt(question), options) for question, options in cases]
        prompts = [choice.prompt for choice in choices]
        assert model.score(choices) == [
            compute_reference_scores(reference, tokenizer, choice) for choice in choices
        ]
        assert generate_texts(model, prompts) == [
            generate_reference_reply(reference, tokenizer, prompt, 3) for prompt in prompts
        ]

    check_against_reference()


def test_sampling_depends_on_seed_not_batch(tiny_model):
    model, other_seed_model = (
        load_model(tiny_model[0], temperature=1, max_tokens=5, seed=seed) for seed in (1, 2)
    )
    assert generate_texts(model, PROMPTS) == [model.ask(prompt).text for prompt in PROMPTS]
    assert generate_texts(model, PROMPTS) != generate_texts(other_seed_model, PROMPTS)


def test_sample_frequencies_match_model_probabilities(tiny_model, tokenizer):
    name, reference = tiny_model
    samples = generate_texts(
        load_model(name, max_tokens=1, temperature=0.3), [replace(PROMPTS[0], sample=n) for n in range(300)]
    )
    probabilities = (
        (reference(torch.tensor([encode_prompt(tokenizer, PROMPTS[0])])).logits[0, -1] / 0.3)
        .softmax(0)
        .detach()
    )
    assert 0.1 < probabilities.max() < 0.9
    frequency = samples.count(tokenizer.decode(probabilities.argmax())) / len(samples)
    assert frequency == pytest.approx(float(probabilities.max()), abs=0.08)


@pytest.mark.parametrize("architecture", ["llama", "mistral"])
def test_out_of_memory_halves_batch_without_changing_results(architecture, tokenizer, tmp_path, caplog):
    save_tiny_model(architecture, tokenizer, tmp_path)
    model = load_model(f"hf/{tmp_path}", temperature=1, max_tokens=4)
    choices = [Choice(prompt, ["Lima", "Lima or Cusco"]) for prompt in PROMPTS]
    replies, scores, forward_passes = generate_texts(model, PROMPTS), model.score(choices), []

    def raise_out_of_memory(*_):
        forward_passes.append(None)
        if should_fail(len(forward_passes)):
            raise torch.OutOfMemoryError

    model._model.register_forward_pre_hook(raise_out_of_memory)
    should_fail = {3, 5}.__contains__
    assert generate_texts(model, PROMPTS) == replies
    should_fail = {len(forward_passes) + 1}.__contains__
    assert model.score(choices) == [pytest.approx(choice_scores, abs=1e-3) for choice_scores in scores]
    assert (model._batch_limits.max_sequences, caplog.text.count("half the batch size")) == (
        BatchLimits().max_sequences // 8,
        3,
    )
    should_fail = bool
    with pytest.raises(ModelUnavailable, match="ran out of memory"):
        model.ask(PROMPTS[0])


def test_gpu_batch_sizes_use_half_of_free_memory():
    llama_8b_config = transformers.LlamaConfig(num_key_value_heads=8)  # 128 KiB per token in bfloat16
    assert BatchLimits.from_free_memory(2**31, llama_8b_config, 2) == BatchLimits(512, 8192, 128, 32)
    assert BatchLimits.from_free_memory(2**36, llama_8b_config, 2) == BatchLimits(8192, 131072, 2048, 32)


def test_device_and_dtype_are_applied_or_rejected(tiny_model):
    model = load_model(tiny_model[0], device="cpu", dtype="bfloat16", max_tokens=2)
    assert (model.describe()["dtype"], model.ask(PROMPTS[0]).output_tokens) == ("bfloat16", 2)
    with pytest.raises(InvalidInput, match="Choose from cpu"):
        load_model(tiny_model[0], device="cuda:99")
    with pytest.raises(InvalidInput, match="Choose from float32"):
        load_model(tiny_model[0], dtype="int3")


def test_template_think_block_is_returned_or_closed_before_prefill(tmp_path):
    thinking_tokenizer = transformers.AutoTokenizer.from_pretrained(
        CHAT_MODEL, chat_template="Hello<think>{{ '\\n' }}"
    )
    save_tiny_model("llama", thinking_tokenizer, tmp_path)
    assert (
        load_model(f"hf/{tmp_path}", max_tokens=2, reasoning="on").ask(PROMPTS[0]).text.startswith("<think>")
    )
    tokens = encode_with_chat_tokenizer(thinking_tokenizer, replace(PROMPTS[0], prefill=PREFILL))
    assert thinking_tokenizer.decode(tokens) == "Hello<think>\n</think>\n\n" + PREFILL


def test_prompt_exceeding_context_fails_independently(tiny_model):
    model, long_prompt = load_model(tiny_model[0]), make_prompt("word " * 200)
    replies = model.ask_many([long_prompt, make_prompt("word " * 100)])
    index, reply = next(replies)
    assert (index, reply.input_tokens + reply.output_tokens) == (1, 128)
    with pytest.raises(ModelError, match="context length of 128"):
        next(replies)
    with pytest.raises(ModelError, match="context length of 128"):
        model.score([Choice(long_prompt, ["yes"])])


def test_unsupported_model_error_names_cause(tmp_path):
    with pytest.raises(InvalidInput, match="no chat template"):
        load_model(f"hf/{EMBEDDING_MODEL}")
    with pytest.raises(InvalidInput, match="Cannot load the model"):
        load_model(f"hf/{tmp_path}/missing")
    config = {"model_type": "homemade", "auto_map": {"AutoConfig": "homemade.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InvalidInput, match="custom code"):
        load_model(f"hf/{tmp_path}")


@given(st.lists(st.sampled_from(["<|im_end|>", "<|im_start|>", "<|", "user\n", " hi", "é"])).map("".join))
def test_special_token_text_is_encoded_literally(tokenizer, text):
    tokens = encode_with_chat_tokenizer(tokenizer, make_prompt(text, prefill=text))
    assert [token for token in tokens if token in (1, 2)] == [1, 2, 1, 2, 1]
    assert tokenizer.decode(tokens) == tokenizer.decode(
        encode_prompt(tokenizer, make_prompt(text, prefill=text))
    )


def test_system_prompt_is_merged_when_template_lacks_system_role(tokenizer, monkeypatch):
    template = "{{ raise_exception('No system') if messages[0].role == 'system' else messages[0].content }}"
    monkeypatch.setattr(tokenizer, "chat_template", template)
    assert tokenizer.decode(encode_with_chat_tokenizer(tokenizer, make_prompt("Hi"))) == "Be brief.\n\nHi"


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.text(max_size=5), st.text('{}"\\ a') | st.dictionaries(st.text(), st.none()), min_size=1
    )
)
def test_object_is_closed_only_at_final_brace(value):
    text = '<think>{"a": 1}</think> Say {this}: ' + json.dumps(value)
    assert [end for end in range(len(text) + 1) if is_json_object_closed(text[:end])] == [len(text)]


def test_embeddings_are_semantic_and_batch_independent():
    embedder = load_embedder(EMBEDDING_MODEL)
    sentences = ["Which city is her home?", "The invoice is overdue. " * 200, "", "She lives in Lisbon."]
    vectors = torch.tensor(embedder.embed(sentences))
    assert vectors.norm(dim=1).tolist() == pytest.approx([1] * 4, abs=1e-5)
    assert int((vectors[1:] @ vectors[0]).argmax()) == 2
    assert embedder.embed(sentences[3:])[0] == pytest.approx(vectors[3].tolist(), abs=1e-5)
    assert embedder.embed([]) == []


@pytest.mark.parametrize("mode", ["cls_token", "mean_tokens", "max_tokens"])
def test_pooling_follows_repository_config(mode, tmp_path):
    embedding_tokenizer = transformers.AutoTokenizer.from_pretrained(EMBEDDING_MODEL)
    reference = transformers.BertModel(transformers.BertConfig(num_hidden_layers=1, **TINY_CONFIG)).eval()
    reference.save_pretrained(tmp_path)
    embedding_tokenizer.save_pretrained(tmp_path)
    (tmp_path / "pool").mkdir()
    (tmp_path / "pool/config.json").write_text(json.dumps({f"pooling_mode_{mode}": True}))
    (tmp_path / "modules.json").write_text(json.dumps([{"type": "models.Pooling", "path": "pool"}]))
    if mode == "max_tokens":
        with pytest.raises(InvalidInput, match="needs max_tokens"):
            load_embedder(f"hf/{tmp_path}")
        return
    states = reference(**embedding_tokenizer("Two words", return_tensors="pt")).last_hidden_state[0]
    pooled = states[0] if mode == "cls_token" else states.mean(0)
    [vector] = load_embedder(f"hf/{tmp_path}").embed(["Two words"])
    assert vector == pytest.approx((pooled / pooled.norm()).tolist(), abs=1e-5)
