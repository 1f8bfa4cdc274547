"""Model interfaces. A model must implement `ask`; the other protocols are optional."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypedDict, TypeGuard, TypeVar, runtime_checkable

ProtocolT = TypeVar("ProtocolT")


class Message(TypedDict):
    """One message of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    """A `tool` message is the result of a lookup that the assistant message before it announces."""
    content: str


@dataclass(frozen=True)
class Prompt:
    """The input to `Model.ask`: a conversation and options for the reply."""

    messages: Sequence[Message]
    prefill: str = ""
    """Text that the reply must start with."""
    wants_json: bool = False
    """Whether the reply is one JSON object, so that a back end may stop when the object closes."""
    max_tokens: int | None = None
    """Token limit for this reply, which overrides the model's limit."""
    sample: int = 1
    """Sample number for a repeated prompt. A seeded model returns a different sample for each number."""
    wants_logprobs: bool = False
    """Whether the reply should include `tokens`, if the back end supports log-probabilities."""
    schema: Mapping[str, Any] | None = None
    """JSON schema of the reply, for back ends that support constrained decoding. Omit `prefill` with it."""


@dataclass(frozen=True)
class Token:
    """One token of a reply."""

    text: str
    top_logprobs: Mapping[str, float]
    """Log-probabilities of this token and of the most likely alternatives at its position."""


@dataclass(frozen=True)
class Reply:
    """The output of `Model.ask`. Only `text` is required."""

    text: str
    """The full reply, including the prefill. For a refusal, the refusal message."""
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    served_model: str | None = None
    thinking: str | None = None
    """Reasoning returned separately from `text`. It is included in `output_tokens`."""
    tokens: Sequence[Token] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    """Additional JSON-serializable metadata for a run to record."""


@dataclass(frozen=True)
class Choice:
    """A prompt and the candidate continuations of its prefill."""

    prompt: Prompt
    options: Sequence[str]


class Model(Protocol):
    """A chat model. Any object with a thread-safe `ask` method qualifies."""

    def ask(self, prompt: Prompt) -> Reply:
        """Return the model's reply. This method may be called from several threads.

        Args:
            prompt: The conversation and the options for the reply.

        Returns:
            The reply.

        Raises:
            ModelError: The model produced no reply.
        """


class DescribedModel(Model, Protocol):
    def describe(self) -> dict[str, Any]:
        """Return JSON metadata for a run's record, without secrets. `adaptations` may grow between calls."""


class BatchModel(Protocol):
    def ask_many(self, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Reply]]:
        """Process `prompts` as a batch, and yield `(index, reply)` as each reply finishes."""


@runtime_checkable
class Scorer(Protocol):
    def score(self, choices: Sequence[Choice]) -> list[list[float]]:
        """Return the log-probability of each option of each choice."""


class PromptRenderer(Protocol):
    def render_prompt(self, prompt: Prompt) -> str:
        """Return the text that the model receives for `prompt`, after its chat template is applied."""


class Embedder(Protocol):
    """A text embedding model."""

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """Embed each text.

        Args:
            texts: The texts to embed.

        Returns:
            One vector per text, in the same order.

        Raises:
            ModelError: The model could not embed the texts.
        """


def implements_protocol(model: object, protocol: Callable[..., ProtocolT]) -> TypeGuard[ProtocolT]:
    """Return whether `model` has the protocol's method, comparing parameters to rule out a name clash."""
    [(name, expected_method)] = [item for item in vars(protocol).items() if not item[0].startswith("_")]
    method = getattr(model, name, None)
    return callable(method) and ["self", *inspect.signature(method).parameters] == list(
        inspect.signature(expected_method).parameters
    )


def is_local(model: object) -> bool:
    """Return whether `model.runs_locally` is True, which selects a token limit and a simpler prompt."""
    return getattr(model, "runs_locally", False) is True


class PairEncoder(Protocol):
    """A cross-encoder, which reads two texts together."""

    def encode_pairs(self, pairs: Sequence[tuple[str, str]]) -> Sequence[Sequence[float]]:
        """Return one vector for each of `pairs`."""
