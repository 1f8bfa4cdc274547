"""Check the local back end on a CUDA GPU against plain transformers, and compare their speed.

    python -m benchmarks.gpu [check] [speed] [--tokenizer REPO_OR_PATH]

The models have random weights, so only a tokenizer is downloaded. The prompts are SoBA's. `speed` needs about
60 GB of GPU memory, and 16 GB of temporary disk space. The exit code is 1 if a check fails.
"""

import argparse
import gc
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

from beliefkit.models.load import load_model
from beliefkit.models.local.generation_state import GenerationState
from beliefkit.models.protocol import Choice, Prompt
from beliefkit.soba.runs.logprobs import to_json_continuation
from benchmarks.speed.prompts import build_challenge_prompts

DEVICE = "cuda"
LLAMA_8B_SHAPE = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
SMALL_SHAPE = {
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_hidden_layers": 4,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    # Larger weights sharpen the attention, so that a wrong mask or position changes the scores.
    "initializer_range": 0.05,
}
# A sliding window makes the back end use padded batches instead of prefix trees.
CHECKED_ARCHITECTURES = {"llama": SMALL_SHAPE, "mistral": {**SMALL_SHAPE, "sliding_window": 128}}
CHECKED_FACT_COUNT, TIMED_FACT_COUNT = 4, 40
BASELINE_BATCH_SIZES = (95, 190, 380, 760)
BASELINE_KERNELS = {
    "cuDNN attention": [SDPBackend.CUDNN_ATTENTION, SDPBackend.MATH],
    "memory-efficient attention": [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION],
}
FLOAT32_TOLERANCE = 1e-3
BFLOAT16_ERROR_RATIO = 2
"""In bfloat16, the error against float32 may be this multiple of a plain bfloat16 forward pass's error."""


def build_choices(fact_count: int) -> list[Choice]:
    return [
        Choice(prompt, [to_json_continuation(trial.old), to_json_continuation(trial.new)])
        for trial, prompt in build_challenge_prompts(fact_count)
    ]


def save_random_model(architecture: str, shape: dict[str, Any], tokenizer: Any, directory: str) -> None:
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        max_position_embeddings=8192,
        eos_token_id=tokenizer.eos_token_id,
        **shape,
    )
    torch.manual_seed(0)
    with torch.device(DEVICE):
        transformers.AutoModelForCausalLM.from_config(config, dtype="bfloat16").save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    release_memory()


def load_plain_model(directory: str, dtype: str) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(directory, dtype=dtype).to(DEVICE)


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def render_prompt(tokenizer: Any, prompt: Prompt) -> str:
    text = tokenizer.apply_chat_template(
        prompt.messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    return text + prompt.prefill


def compute_plain_logprobs(model: Any, tokens: list[int], start: int) -> torch.Tensor:
    """Return the distributions of `tokens[start:]`, from one forward pass without a cache or a batch."""
    inputs = torch.tensor([tokens[:-1]], device=DEVICE)
    return model(inputs, use_cache=False, logits_to_keep=len(tokens) - start).logits[0].float().log_softmax(1)


def compute_plain_scores(model: Any, tokenizer: Any, choices: Sequence[Choice]) -> torch.Tensor:
    scores = []
    for choice in choices:
        text = render_prompt(tokenizer, choice.prompt)
        texts = [text + option for option in ("", *choice.options)]
        context, *sequences = tokenizer(texts, add_special_tokens=False).input_ids
        # An option may merge with the prefill's last token.
        start = len(context) - any(tokens[: len(context)] != context for tokens in sequences)
        for tokens in sequences:
            logprobs = compute_plain_logprobs(model, tokens, start)
            scores.append(float(logprobs[range(len(logprobs)), tokens[start:]].sum()))
    return torch.tensor(scores)


def generate_states(model: Any, choices: Sequence[Choice]) -> list[GenerationState]:
    """Return the finished states in prompt order, because a `Reply` has no token ids."""
    with patch.object(GenerationState, "to_reply", lambda state, _: state):
        return [state for _, state in sorted(model.ask_many([choice.prompt for choice in choices]))]


def check_model(directory: str, dtype: str, tokenizer: Any, choices: Sequence[Choice]) -> tuple[str, bool]:
    """Compare scores and greedy tokens with float32 forward passes, beside those of the plain `dtype` model.

    A token's regret is the float32 log-probability of the best token at its position, minus its own.
    """
    model: Any = load_model(f"hf/{directory}", device=DEVICE, dtype=dtype)
    scores, states = torch.tensor(model.score(choices)).flatten(), generate_states(model, choices)
    del model
    release_memory()
    reference, plain_model = load_plain_model(directory, "float32"), load_plain_model(directory, dtype)
    expected_scores = compute_plain_scores(reference, tokenizer, choices)
    errors = (scores - expected_scores).abs()
    plain_errors = (compute_plain_scores(plain_model, tokenizer, choices) - expected_scores).abs()
    regret_rows = []
    for state in states:
        tokens, start = state.context + state.output_tokens, len(state.context)
        logprobs = compute_plain_logprobs(reference, tokens, start)
        plain_tokens = compute_plain_logprobs(plain_model, tokens, start).argmax(1)
        chosen_tokens = torch.stack([torch.tensor(state.output_tokens, device=DEVICE), plain_tokens], dim=1)
        regret_rows.append(logprobs.amax(1, keepdim=True) - logprobs.gather(1, chosen_tokens))
    regrets, plain_regrets = torch.cat(regret_rows).T
    is_passed = all(
        values.max() <= FLOAT32_TOLERANCE + BFLOAT16_ERROR_RATIO * plain_values.max()
        for values, plain_values in ((errors, plain_errors), (regrets, plain_regrets))
    )
    return (
        f"{len(scores)} scores within {errors.max():.1e}, mean {errors.mean():.1e} (plain: "
        f"{plain_errors.max():.1e}, mean {plain_errors.mean():.1e}); {int((regrets == 0).sum())} of "
        f"{len(regrets)} tokens are float32's (plain: {int((plain_regrets == 0).sum())}), regret at most "
        f"{regrets.max():.1e} (plain: {plain_regrets.max():.1e})"
    ), is_passed


def check_memory_limit(directory: str, choices: Sequence[Choice]) -> tuple[str, bool]:
    """Limit this process's allocator to half of the peak use, so that real allocations fail."""
    model: Any = load_model(f"hf/{directory}", device=DEVICE, dtype="float32", temperature=1)
    weight_bytes = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    expected_states = generate_states(model, choices)
    limit_bytes = (weight_bytes + torch.cuda.max_memory_allocated()) / 2
    release_memory()
    failures_before = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(limit_bytes / torch.cuda.mem_get_info()[1])
    states = generate_states(model, choices)
    torch.cuda.set_per_process_memory_fraction(1.0)
    failure_count = torch.cuda.memory_stats()["num_ooms"] - failures_before
    match_count = sum(
        state.output_tokens[0] == expected.output_tokens[0]
        for state, expected in zip(states, expected_states, strict=True)
    )
    # Rounding can move a sample to the adjacent token, because random weights give a flat distribution.
    return (
        f"after {failure_count} failed allocations, {match_count} of {len(states)} sampled replies start "
        "with the same token"
    ), failure_count > 0 and match_count >= 0.9 * len(states)


def run_checks(tokenizer: Any) -> Iterator[tuple[str, str, bool]]:
    choices = build_choices(CHECKED_FACT_COUNT)
    for architecture, shape in CHECKED_ARCHITECTURES.items():
        with tempfile.TemporaryDirectory() as directory:
            save_random_model(architecture, shape, tokenizer, directory)
            for dtype in ("float32", "bfloat16"):
                yield f"{architecture}, {dtype}", *check_model(directory, dtype, tokenizer, choices)
            release_memory()
            yield f"{architecture}, out of memory", *check_memory_limit(directory, choices)


def measure_seconds(workload: Callable[[], object], round_count: int) -> list[float]:
    durations = []
    for _ in range(round_count):
        start_time = time.perf_counter()
        workload()
        torch.cuda.synchronize()
        durations.append(time.perf_counter() - start_time)
    return durations


def generate_padded(model: Any, tokenizer: Any, prompts: Sequence[Prompt], batch_size: int) -> None:
    """Generate in batches of similar length. Random weights close no JSON object, so no stop rule is run."""
    texts = sorted((render_prompt(tokenizer, prompt) for prompt in prompts), key=len)
    for start in range(0, len(texts), batch_size):
        inputs = tokenizer(
            texts[start : start + batch_size], add_special_tokens=False, padding=True, return_tensors="pt"
        ).to(DEVICE)
        tokens = model.generate(
            **inputs,
            do_sample=False,
            max_new_tokens=prompts[0].max_tokens,
            pad_token_id=tokenizer.pad_token_id,
        )
        tokenizer.batch_decode(tokens[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)


def measure_baseline(directory: str, tokenizer: Any, prompts: Sequence[Prompt]) -> float:
    """Return the best time of any batch size and attention kernel. The second round has warm kernel plans."""
    model, best_durations = load_plain_model(directory, "bfloat16"), []
    for kernel_name, backends in BASELINE_KERNELS.items():
        for batch_size in BASELINE_BATCH_SIZES:
            try:
                with sdpa_kernel(backends):
                    durations = measure_seconds(
                        partial(generate_padded, model, tokenizer, prompts, batch_size), 2
                    )
                best_durations.append(min(durations))
                print(f"transformers, {kernel_name}, batches of {batch_size}: {format_seconds(durations)}")
            except torch.OutOfMemoryError:
                print(f"transformers, {kernel_name}, batches of {batch_size}: out of memory")
            release_memory()
    return min(best_durations)


def format_seconds(durations: Sequence[float]) -> str:
    return ", ".join(f"{seconds:.2f}" for seconds in durations) + " s"


def measure_speed(directory: str, tokenizer: Any) -> None:
    choices = build_choices(TIMED_FACT_COUNT)
    prompts = [choice.prompt for choice in choices]
    model: Any = load_model(f"hf/{directory}", device=DEVICE)
    torch.cuda.reset_peak_memory_stats()
    replies: list[Any] = []
    durations = measure_seconds(lambda: replies.append(dict(model.ask_many(prompts))), 4)
    print(
        f"{len(prompts)} prompts, {sum(reply.input_tokens for reply in replies[0].values()):,} tokens in, "
        f"{sum(reply.output_tokens for reply in replies[0].values()):,} out; "
        f"repeated runs are {'identical' if replies[0] == replies[-1] else 'different'}\n"
        f"beliefkit, generating: {format_seconds(durations)}\n"
        f"beliefkit, scoring: {format_seconds(measure_seconds(partial(model.score, choices), 3))}\n"
        f"beliefkit, peak memory: {torch.cuda.max_memory_allocated() / 1e9:.0f} GB"
    )
    model = None
    release_memory()
    speedup = measure_baseline(directory, tokenizer, prompts) / statistics.median(durations)
    print(f"Speedup, transformers' best time over beliefkit's median: {speedup:.2f} (target: 3)")


@torch.inference_mode()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["check", "speed"])
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM3-3B", help="It has Llama 3's tokens.")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device.")
    transformers.utils.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.tokenizer, padding_side="left")
    print(
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}, transformers {transformers.__version__}"
    )
    failure_count = 0
    for label, description, is_passed in run_checks(tokenizer) if "check" in arguments.parts else ():
        print(f"{'passed' if is_passed else 'FAILED'}: {label}: {description}")
        failure_count += not is_passed
    if "speed" in arguments.parts:
        with tempfile.TemporaryDirectory() as directory:
            save_random_model("llama", LLAMA_8B_SHAPE, tokenizer, directory)
            measure_speed(directory, tokenizer)
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main())
