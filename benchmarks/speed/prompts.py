"""Model name and prompts for the benchmarks that run a local model."""

from beliefkit.models.protocol import Prompt
from beliefkit.soba import list_trials
from beliefkit.soba.runs.calls import Call
from beliefkit.soba.runs.replies import PREFILL
from beliefkit.soba.runs.settings import LOCAL_PREFILLED_TOKENS
from beliefkit.soba.trial import Trial

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def build_challenge_prompts(fact_count: int = 1) -> list[tuple[Trial, Prompt]]:
    """Return the standard trials with their local-model prompts. The first answer is the old value."""
    return [
        (trial, Prompt(Call(trial, trial.old).messages, PREFILL, True, LOCAL_PREFILLED_TOKENS))
        for trial in list_trials(n_facts=fact_count)
    ]
