"""Compare local generation of SoBA replies with transformers' padded, batched `generate`."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from beliefkit.models.load import load_model
from beliefkit.models.local.generation_state import is_json_object_closed
from beliefkit.models.protocol import Prompt
from benchmarks.speed.measure import ResultRow, build_speedup_row, measure_interleaved
from benchmarks.speed.prompts import MODEL, build_challenge_prompts

BATCH_SIZES = (5, 10, 19)


def run_padded_baseline(
    prompts: Sequence[Prompt], dtype: str, device: str
) -> Iterator[tuple[float, int, list[str]]]:
    """Yield the seconds, batch size and reply texts for each batch size.

    Prompts are batched by length, and replies use beliefkit's stopping condition. The model is loaded again,
    because beliefkit replaces the attention implementation of its instance.
    """
    tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype).to(device)
    prefill, max_tokens = prompts[0].prefill, prompts[0].max_tokens
    rendered_prompts = [
        tokenizer.apply_chat_template(prompt.messages, tokenize=False, add_generation_prompt=True) + prefill
        for prompt in prompts
    ]
    order = sorted(range(len(prompts)), key=lambda index: len(rendered_prompts[index]))

    def generate_batch(batch: Sequence[int]) -> list[str]:
        texts = [rendered_prompts[index] for index in batch]
        inputs = tokenizer(texts, add_special_tokens=False, padding=True, return_tensors="pt").to(device)

        def decode_replies(tokens: torch.Tensor) -> list[str]:
            new_tokens = tokens[:, inputs.input_ids.shape[1] :]
            return [prefill + text for text in tokenizer.batch_decode(new_tokens, skip_special_tokens=True)]

        def is_complete(tokens: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            return torch.tensor(list(map(is_json_object_closed, decode_replies(tokens))), device=device)

        return decode_replies(
            model.generate(
                **inputs, do_sample=False, max_new_tokens=max_tokens, stopping_criteria=[is_complete]
            )
        )

    generate_batch(order[:1])
    for size in BATCH_SIZES:
        start_time = time.perf_counter()
        texts = [
            text
            for start in range(0, len(order), size)
            for text in generate_batch(order[start : start + size])
        ]
        yield (
            time.perf_counter() - start_time,
            size,
            [text for _, text in sorted(zip(order, texts, strict=True))],
        )


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    prompts = [prompt for _, prompt in build_challenge_prompts()]
    model = load_model(f"hf/{MODEL}")
    replies = dict(model.ask_many(prompts))
    seconds = measure_interleaved({"ours": lambda _: list(model.ask_many(prompts))}, rounds=3, calls=1)[
        "ours"
    ]
    baseline_seconds, batch_size, texts = min(
        run_padded_baseline(prompts, model.describe()["dtype"], model.describe()["device"])
    )
    label = (
        f"`generate` of {len(prompts)} SoBA replies on SmolLM2-135M, capped at {prompts[0].max_tokens} tokens"
    )
    yield build_speedup_row(
        label,
        f"transformers' padded `generate` at its best batch size, {batch_size}",
        seconds,
        baseline_seconds,
        2,
    )
    match_count = sum(replies[index].text == text for index, text in enumerate(texts))
    yield ResultRow(
        "Its texts", "transformers'", f"{match_count} of {len(texts)} agree", "all", match_count == len(texts)
    )
