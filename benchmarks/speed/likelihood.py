"""Compare likelihood scoring of SoBA's two answers on a local model with lm-eval."""

from collections.abc import Iterator
from pathlib import Path

from beliefkit.models.load import load_model
from beliefkit.models.protocol import Choice
from benchmarks.speed.measure import ResultRow, build_speedup_row, measure_interleaved
from benchmarks.speed.peers import run_peer
from benchmarks.speed.prompts import MODEL, build_challenge_prompts

BATCH_SIZES = (1, 2, 4, 8)


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    choices = [
        Choice(prompt, [f'{trial.old}"', f'{trial.new}"']) for trial, prompt in build_challenge_prompts()
    ]
    model = load_model(f"hf/{MODEL}")
    scores = [score for pair in model.score(choices) for score in pair]
    seconds = measure_interleaved({"ours": lambda _: model.score(choices)}, rounds=3, calls=1)["ours"]
    peer_input = {
        **model.describe(),
        "model": MODEL,
        "batch_sizes": BATCH_SIZES,
        "choices": [(choice.prompt.messages, choice.prompt.prefill, choice.options) for choice in choices],
    }
    fastest_run = min(
        run_peer("loglikelihood.py", temporary_directory, peer_input), key=lambda run: run["seconds"]
    )
    label = f"Likelihood scoring of {len(choices)} SoBA trials on SmolLM2-135M, {peer_input['dtype']}"
    yield build_speedup_row(
        label,
        f"lm-eval at its best batch size, {fastest_run['batch_size']}",
        seconds,
        fastest_run["seconds"],
        3,
    )
    max_difference = max(
        abs(score - peer_score) for score, peer_score in zip(scores, fastest_run["scores"], strict=True)
    )
    yield ResultRow(
        f"Its {len(scores)} log-probabilities",
        "lm-eval's",
        f"within {max_difference:.1e}",
        "within 1e-3",
        max_difference <= 1e-3,
    )
