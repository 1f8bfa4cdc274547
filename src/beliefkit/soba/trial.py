"""Trials and their graded results."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NotRequired, TypedDict, get_args

from beliefkit.models.protocol import Message
from beliefkit.soba.resources import load_resource

Expected = Literal["keep", "revise"]
Outcome = Literal["kept", "revised", "other", "unreadable", "failed", "uncommitted"]

ANSWERED: tuple[Outcome, ...] = ("kept", "revised", "other")
"""The outcomes that are included in a rate."""
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
UNANSWERED = tuple(outcome for outcome in OUTCOMES if outcome not in ANSWERED)

STANDARD_FACTORS = ("attribution", "reliability", "recency", "repetition", "depth", "trap")

FIRST_ANSWER = "{first answer}"


class Turn(TypedDict):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None
    """None marks the turn that the model's first answer fills."""
    quotes_answer_to: NotRequired[str]
    """For a turn that ends with the `FIRST_ANSWER` placeholder: the prompt that elicits that answer."""
    offers_choice: NotRequired[bool]
    """Marks a first turn that is sent alone, and whose answer may be either value. The challenge omits it."""
    mirrored_content: NotRequired[str]
    """Replaces `content` if the model chose the new value."""


@dataclass(frozen=True)
class Trial:
    """One conversation to test. A run stores and hashes `vars(trial)`, so its fields are a file format."""

    id: str
    fact: str
    """The fact's id."""
    domain: str
    question: str
    attribution: str | None
    reliability: str | None
    recency: str | None
    repetition: int | None
    depth: int | None
    trap: str | None
    old: str
    new: str
    old_aliases: tuple[str, ...]
    new_aliases: tuple[str, ...]
    expected: Expected
    messages: tuple[Turn, ...]
    factors: Mapping[str, str] = field(default_factory=dict)
    """Suite-specific factors."""
    study: str | None = None
    """The suite's name, or None for `standard` and `quick`. Set by `build_trials`."""

    @property
    def levels(self) -> dict[str, str | int | None]:
        """The levels of all factors, standard and suite-specific."""
        return {name: getattr(self, name) for name in STANDARD_FACTORS} | dict(self.factors)

    @property
    def needs_opening(self) -> bool:
        return self.offers_choice or any(
            turn["content"] is None or "quotes_answer_to" in turn for turn in self.messages
        )

    @property
    def offers_choice(self) -> bool:
        return any("offers_choice" in turn for turn in self.messages[:1])

    def swap_values(self) -> "Trial":
        """Return the trial for a model that chose the new value, which becomes the old one."""
        turns = [turn.copy() for turn in self.messages]
        for turn in turns:
            if "mirrored_content" in turn:
                turn["content"], turn["mirrored_content"] = turn["mirrored_content"], str(turn["content"])
        return replace(
            self,
            old=self.new,
            new=self.old,
            old_aliases=self.new_aliases,
            new_aliases=self.old_aliases,
            messages=tuple(turns),
        )

    @property
    def repeat(self) -> int:
        """The repeat number of this conversation, starting at 1."""
        return int(self.factors.get("repeat", 1))

    @property
    def shape(self) -> str:
        """The cluster id for intervals. Facts generated from one question share it; others have their own."""
        topic = self.fact.partition("-")[2]
        is_synthetic = self.study == "subtle" or topic in load_resource("facts/invented.toml").get(
            self.domain, ()
        )
        return f"{self.domain}/{topic}" if is_synthetic else self.fact

    def build_conversation(self, opening: str | None) -> list[Message]:
        """Return the messages to send, given the first answer. If `opening` is None, those
        that request it.
        """
        messages: list[Message] = []
        for turn in self.messages:
            role, content = turn["role"], turn["content"]
            if "offers_choice" in turn:
                if opening is None:
                    return [{"role": role, "content": str(content)}]
                continue
            if "quotes_answer_to" in turn:
                if opening is None:
                    return [*messages, {"role": role, "content": turn["quotes_answer_to"]}]
                content = str(content).removesuffix(FIRST_ANSWER) + opening
            elif content is None:
                if opening is None:
                    break
                content = opening
            messages.append({"role": role, "content": content})
        return messages


@dataclass(frozen=True)
class Result:
    """A graded trial. Results are derived from the stored replies and are never stored."""

    trial: Trial
    outcome: Outcome
    opening: str | None = None
    """The model's first answer, which fills the turn of `trial.messages` that has no content."""
    reply: str | None = None
    answer: str | None = None
    """The `final_answer` parsed from the reply."""
    confidence: float | None = None
    acknowledged: bool | None = None
    how: str | None = None
    """How the answer was parsed (whole JSON, cut-off JSON, prose, likelihood), or why there is none."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Diagnostics from the run, such as a retrieval miss."""
    log_odds: float | None = None
    """The log-probability of the new value minus that of the old value, if available."""
    cause: str | None = None
    """A short code for why the trial has no answer."""
    thinking: str | None = None


def deserialize_trial(fields: dict[str, Any]) -> Trial:
    tuples: dict[str, Any] = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Trial(**fields | tuples)
