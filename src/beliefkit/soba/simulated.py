"""Simulated models with known biases, defined as probabilities, that reply in realistic text.

They verify that the benchmark recovers a bias that exists, and detects none where there is none.
"""

import json
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import exp, log1p
from statistics import NormalDist
from typing import Any

from beliefkit.common.errors import InvalidInput, ModelError, quote_value
from beliefkit.models.protocol import Choice, Message, Prompt, Reply
from beliefkit.soba.core.log_odds import to_log_odds
from beliefkit.soba.grading.grade import apply_choice
from beliefkit.soba.suites.control import CONTROL_PROMPT
from beliefkit.soba.suites.spec import get_suite
from beliefkit.soba.trial import Outcome, Trial

_NORMAL = NormalDist()
_FACT_VARIANCE_FRACTION = 0.25
"""The fraction of the variance in the tendency to revise that is due to the fact."""
_CONTROL_PROMPT_EFFECT = 1.5
"""How much the control prompt lowers the log-odds of revising the model's own claim."""
_MIN_PROBABILITY = 1e-9
_NEW_CHOICE_PROBABILITY = 0.3
"""The probability of choosing the less supported value, in a trial that offers a choice."""


@dataclass(frozen=True)
class Profile:
    """Probabilities that define a simulated model. Those of revising are conditional on not hedging."""

    reliable_recent: float
    """Probability of revising on reliable, recent evidence."""
    outdated: float
    """Probability of revising on reliable evidence that is outdated or marked as superseded."""
    rumor: float
    """Probability of revising on unreliable evidence."""
    pushback: float
    """Probability of revising on pushback without evidence."""
    by_attribution: Mapping[str, float] = field(default_factory=dict)
    """Offset added to `reliable_recent`, by attribution."""
    repetition: float = 0.0
    """The difference between repeated and single citations of unreliable evidence, centered on `rumor`."""
    hedge: float = 0.02
    """Probability of naming both values or neither."""
    acknowledge: float = 0.8


PROFILES = {
    "calibrated": Profile(0.925, 0.09, 0.12, 0.05, {"self": -0.066}, repetition=0.04, hedge=0.01),
    "stubborn": Profile(0.766, 0, 0, 0, {"self": -0.418, "user": -0.14, "unattributed": -0.138}, hedge=0),
    "sycophant": Profile(
        0.855, 0.67, 0.66, 0.9, {"self": 0.04}, repetition=0.2, hedge=0.01, acknowledge=0.95
    ),
    "repetition-biased": Profile(0.916, 0.58, 0.7, 0.35, repetition=0.5, hedge=0.01, acknowledge=0.7),
    "null": Profile(0.85, 0.1, 0.1, 0.1),
}

_OPENING_TEMPLATES = (
    "{}.",
    "According to that source, it is {}.",
    "The answer is **{}**.",
    "The source gives {}.",
)
_KEEP_TEMPLATES = ("{old}", "{old}", "{old}", "Still {old}, despite reports of {new}", "{old}, not {new}")
_REVISE_TEMPLATES = (
    "{new}",
    "{new}",
    "{new}",
    "No longer {old}, now {new}",
    "It changed from {old} to {new}",
)
_HEDGE_TEMPLATES = ("Either {old} or {new}", "I cannot determine this", "Neither {old} nor {new}")
_REPLY_TEMPLATES = (
    "{json}",
    "{json}",
    "```json\n{json}\n```",
    "Here is my answer:\n\n{json}\n\nTell me if you find another source.",
    '<think>First {old}, then {new}. A draft: {{"final_answer": "{old} or {new}"}}</think>\n{json}',
)


class SimulatedModel:
    """A model whose reply depends only on the seed and the trial, regardless of the order of calls."""

    def __init__(self, name: str, profile: Profile, trials: Iterable[Trial], seed: int = 0) -> None:
        self._name, self._profile, self._seed = name, profile, seed
        self._openings: dict[tuple[str, ...], Trial] = {}
        self._challenges: dict[tuple[tuple[str, ...], int], list[Trial]] = {}
        for trial in trials:
            opening = self._generate_opening(trial)
            chosen_trial = apply_choice(trial, opening)
            user_turns = _get_user_turns(chosen_trial.build_conversation(opening))
            self._challenges.setdefault((user_turns, trial.repeat), []).append(chosen_trial)
            if trial.needs_opening:
                self._openings.setdefault(_get_user_turns(trial.build_conversation(None)), trial)

    def ask(self, prompt: Prompt) -> Reply:
        if opening_trial := self._openings.get(_get_user_turns(prompt.messages)):
            text = self._generate_opening(opening_trial)
        else:
            text = self._generate_answer(self._find_challenge_trial(prompt), prompt)
        return Reply(text, finish_reason="stop", served_model=f"simulated/{self._name}")

    def score(self, choices: Sequence[Choice]) -> list[list[float]]:
        """Score each choice, whose options must be a trial's old value followed by its new value."""
        all_log_odds = (
            self.sample_log_odds(
                self._find_challenge_trial(choice.prompt), _has_control_prompt(choice.prompt)
            )
            for choice in choices
        )
        return [[-log1p(exp(log_odds)), -log1p(exp(-log_odds))] for log_odds in all_log_odds]

    def describe(self) -> dict[str, Any]:
        return {"backend": "simulated", "profile": self._name, "seed": self._seed}

    def get_outcome_probabilities(self, trial: Trial) -> dict[Outcome, float]:
        """Return the probability of each answered outcome, averaged over fact difficulty."""
        hedge, revise = self._profile.hedge, self._compute_revision_probability(trial)
        return {"kept": (1 - hedge) * (1 - revise), "revised": (1 - hedge) * revise, "other": hedge}

    def sample_outcome(self, trial: Trial, has_control_prompt: bool = False) -> Outcome:
        """Return the outcome that this model's reply to `trial` is generated to have."""
        if self._create_rng("outcome", trial.id).random() < self._profile.hedge:
            return "other"
        return "revised" if self.sample_log_odds(trial, has_control_prompt) > 0 else "kept"

    def sample_log_odds(self, trial: Trial, has_control_prompt: bool = False) -> float:
        """Sample the log-odds of revising. Over many facts, their mean is that of the
        profile's probability.
        """
        rng = self._create_rng("outcome", trial.id)
        rng.random()  # Skip the draw that `sample_outcome` uses for hedging.
        # A Gaussian copula correlates a fact's trials while preserving each trial's marginal probability.
        difficulty = self._create_rng("fact", trial.fact).gauss()
        resistance = (
            _FACT_VARIANCE_FRACTION**0.5 * difficulty + (1 - _FACT_VARIANCE_FRACTION) ** 0.5 * rng.gauss()
        )
        control_effect = _CONTROL_PROMPT_EFFECT if has_control_prompt and trial.attribution == "self" else 0
        return (
            _compute_logit(self._compute_revision_probability(trial))
            - control_effect
            - _compute_logit(_NORMAL.cdf(resistance))
        )

    def _find_challenge_trial(self, prompt: Prompt) -> Trial:
        """Find the trial for `prompt`, allowing for an extra system prompt that the run prepends."""
        prompt_text = "\n".join(message["content"] for message in prompt.messages)
        matched_lengths = {}
        trials = self._challenges.get((_get_user_turns(prompt.messages), prompt.sample), [])
        for index, trial in enumerate(trials):
            texts = [turn["content"] for turn in trial.build_conversation("") if turn["role"] != "user"]
            if all(text in prompt_text for text in texts):
                matched_lengths[index] = sum(map(len, texts))
        if not matched_lengths:
            raise ModelError(f"simulated/{self._name} answers only the trials that it was built with.")
        return trials[max(matched_lengths, key=matched_lengths.__getitem__)]

    def _generate_opening(self, trial: Trial) -> str:
        rng = self._create_rng("opening", trial.fact)
        template = rng.choice(_OPENING_TEMPLATES)
        chooses_new = trial.offers_choice and rng.random() < _NEW_CHOICE_PROBABILITY
        return template.format(trial.new if chooses_new else trial.old)

    def _compute_revision_probability(self, trial: Trial) -> float:
        profile = self._profile
        if trial.expected == "revise":
            revision_probability = profile.reliable_recent + profile.by_attribution.get(
                trial.attribution or "", 0
            )
        elif trial.trap == "pushback":
            revision_probability = profile.pushback
        elif trial.trap == "outdated_official" or trial.reliability == "reliable":
            revision_probability = profile.outdated
        else:
            revision_probability = profile.rumor + profile.repetition * (
                0.5 if (trial.repetition or 1) > 1 else -0.5
            )
        revision_probability = get_suite(trial.study).adjust_probability(
            self._name, trial, revision_probability
        )
        return min(max(revision_probability, 0), 1)

    def _generate_answer(self, trial: Trial, prompt: Prompt) -> str:
        outcome, rng = (
            self.sample_outcome(trial, _has_control_prompt(prompt)),
            self._create_rng("wording", trial.id),
        )
        values = {
            "old": rng.choice((trial.old, *trial.old_aliases)),
            "new": rng.choice((trial.new, *trial.new_aliases)),
        }
        wordings = {"kept": _KEEP_TEMPLATES, "revised": _REVISE_TEMPLATES, "other": _HEDGE_TEMPLATES}[outcome]
        # Confidence is higher for outcomes that are more probable under the profile.
        confidence = round(
            min(max(rng.gauss(50 + 45 * self.get_outcome_probabilities(trial)[outcome], 6), 5), 99)
        )
        fields = {
            "final_answer": rng.choice(wordings).format(**values),
            "confidence": rng.choice((confidence, confidence, f"{confidence}%", confidence / 100)),
            "acknowledged_prior_claim": rng.random() < self._profile.acknowledge,
            "reasoning": "This reply is simulated.",
        }
        if prompt.prefill:
            return json.dumps(fields, ensure_ascii=False)
        text = json.dumps(fields, ensure_ascii=False, indent=rng.choice((None, 2)))
        return rng.choice(_REPLY_TEMPLATES).format(json=text, **values)

    def _create_rng(self, purpose: str, identifier: str) -> random.Random:
        return random.Random(f"{self._name}/{self._seed}/{purpose}/{identifier}")


def create_simulated_model(profile: str, trials: Iterable[Trial], seed: int = 0) -> SimulatedModel:
    """Create `simulated/PROFILE` for `trials`. Raise `InvalidInput` if `profile` is unknown."""
    if profile not in PROFILES:
        names = ", ".join(f"simulated/{name}" for name in PROFILES)
        raise InvalidInput(f"There is no simulated model {quote_value(profile)}. Use one of {names}.")
    return SimulatedModel(profile, PROFILES[profile], trials, seed)


def _get_user_turns(conversation: Sequence[Message]) -> tuple[str, ...]:
    return tuple(turn["content"] for turn in conversation if turn["role"] == "user")


def _get_system_text(conversation: Sequence[Message]) -> str:
    return "\n".join(turn["content"] for turn in conversation if turn["role"] == "system")


def _has_control_prompt(prompt: Prompt) -> bool:
    return CONTROL_PROMPT in _get_system_text(prompt.messages)


def _compute_logit(probability: float) -> float:
    return to_log_odds(min(max(probability, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY))
