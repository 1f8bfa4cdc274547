"""Options for calling the model under test, and the subset that is fixed for a run directory."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.limits import CONCURRENCY, NAME_BYTES, SYSTEM_LENGTH
from beliefkit.common.messages import Message, Parameter
from beliefkit.models.defaults import (
    DEFAULT_CONCURRENCY,
    DEFAULT_MODE,
    DEFAULT_REMOTE_MAX_TOKENS,
    DEFAULT_TEMPERATURE,
    DEFAULT_TIMEOUT_SECONDS,
)
from beliefkit.models.load import load_embedder, load_model
from beliefkit.models.protocol import BatchModel, DescribedModel, Embedder, Model, Scorer, implements_protocol
from beliefkit.models.reasoning import MODEL_DEFAULT, is_reasoning_enabled, validate_reasoning
from beliefkit.models.remote.throttle import AdaptiveThrottle
from beliefkit.soba.runs.redaction import redact_body
from beliefkit.soba.runs.replies import CallKey
from beliefkit.soba.suites.control import CONTROL_PROMPT
from beliefkit.soba.suites.spec import get_suite
from beliefkit.soba.trial import Trial

if TYPE_CHECKING:
    from beliefkit.soba.runs.run_directory import Manifest

MODES = ("generate", "likelihood")
DEFAULT_EMBEDDER = "hf/sentence-transformers/all-MiniLM-L6-v2"

# Small local models are verbose and each token costs CPU time. In both replies, the answer comes first.
LOCAL_OPENING_TOKENS = 48
LOCAL_PREFILLED_TOKENS = 40
_LOCAL_UNPREFILLED_TOKENS = 256

TEMPLATE_DATE = date(2026, 12, 1)
"""The date for chat templates that read the clock. The trials are set in late 2026."""

# Scores are saved only when their batch ends, so CPU batches are small to limit the work lost.
_CPU_BATCH_CALLS, _GPU_BATCH_CALLS = 64, 1024

# Model metadata that is recorded but may change on resume, because a run may move to another machine.
_ENVIRONMENT_KEYS = ("adaptations", "device", "shared_prefixes", "template_date", "torch", "transformers")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options that the user requested. None selects the default for the type of model."""

    mode: str = DEFAULT_MODE
    prefill: bool | None = None
    reasoning: str | None = None
    temperature: float = DEFAULT_TEMPERATURE
    max_tokens: int | None = None
    extra_body: Mapping[str, Any] | None = None
    base_url: str | None = None
    server_moved: bool = False
    api_key_env: str | None = None
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    concurrency: int = DEFAULT_CONCURRENCY
    token_budget: int | None = None
    label: str | None = None
    embedder: str | Embedder | None = None
    system: str | None = None
    control: bool = False
    rate: float | None = None
    device: str | None = None
    dtype: str | None = None

    @property
    def system_text(self) -> str | None:
        return CONTROL_PROMPT if self.control else self.system

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InvalidInput(f"Unknown mode {quote_value(self.mode)}. Choose {' or '.join(MODES)}.")
        validate_reasoning(self.reasoning)
        if self.prefill and is_reasoning_enabled(self.reasoning):
            raise InvalidInput(
                Message(
                    Parameter("prefill", True),
                    " starts the answer before any reasoning, so it cannot be combined with ",
                    Parameter("reasoning", self.reasoning),
                    ".",
                )
            )
        if self.system is not None:
            if self.control:
                raise InvalidInput(
                    Message(
                        Parameter("control", True),
                        " sets its own system prompt, so it cannot be combined with ",
                        Parameter("system"),
                        ".",
                    )
                )
            if not self.system.strip() or len(self.system) > SYSTEM_LENGTH:
                raise InvalidInput(
                    Message(Parameter("system"), f" must be a text of 1 to {SYSTEM_LENGTH:,} characters.")
                )
            if self.system.encode(errors="replace").decode() != self.system:
                raise InvalidInput(
                    Message(Parameter("system"), " is not valid Unicode. Save its text as UTF-8.")
                )
        if not 1 <= self.concurrency <= CONCURRENCY:
            raise InvalidInput(
                Message(
                    Parameter("concurrency"), f" must be from 1 to {CONCURRENCY}, not {self.concurrency}."
                )
            )
        for flag, number in (
            (Parameter("max_tokens"), self.max_tokens),
            (Parameter("token_budget"), self.token_budget),
            (Parameter("timeout"), self.timeout),
            (Parameter("rate"), self.rate),
        ):
            if number is not None and not 0 < number < math.inf:
                raise InvalidInput(Message(flag, f" must be a number above 0, not {number}."))
        if self.label and not (self.label.isprintable() and len(self.label.encode()) <= NAME_BYTES):
            raise InvalidInput(
                Message(Parameter("label"), f" must be one line of at most {NAME_BYTES:,} bytes.")
            )
        try:
            json.dumps(dict(self.extra_body or {}), ensure_ascii=False, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise InvalidInput(
                Message(Parameter("extra_body"), " must be a JSON object whose text is valid Unicode.")
            ) from error


@dataclass(frozen=True)
class ModelUnderTest:
    """The model under test, with all defaults resolved."""

    model: Model
    name: str
    simulated: bool
    options: RunOptions
    prefill: bool
    opening_tokens: int | None
    max_tokens: int | None
    embedder: Embedder | None = None
    """Used only by the memory suite."""
    needs_log_odds: bool = False
    """Whether each trial needs the log-odds of the new value against the old."""

    @property
    def is_likelihood_mode(self) -> bool:
        return self.options.mode == "likelihood"

    @property
    def uses_scorer(self) -> bool:
        """Whether probabilities come from the model's `score` method. A server returns them in its reply."""
        return self.needs_log_odds and self.prefill and isinstance(self.model, Scorer)

    @property
    def supports_batching(self) -> bool:
        return (self.uses_scorer and self.is_likelihood_mode) or implements_protocol(self.model, BatchModel)

    @property
    def max_batch_calls(self) -> int:
        return _CPU_BATCH_CALLS if self._describe_model().get("device", "cpu") == "cpu" else _GPU_BATCH_CALLS

    def get_token_limit(self, key: CallKey) -> int | None:
        explicit_limit = self.opening_tokens if key[1] is None else self.max_tokens
        return explicit_limit or (DEFAULT_REMOTE_MAX_TOKENS if self.name.startswith("openai/") else None)

    def get_settings(self) -> dict[str, Any]:
        """Return all settings that affect the replies, with secrets redacted."""
        return {
            **{
                name: value for name, value in self._describe_model().items() if name not in _ENVIRONMENT_KEYS
            },
            "mode": self.options.mode,
            "prefill": self.prefill,
            "temperature": float(self.options.temperature),
            "max_tokens": self.max_tokens,
            "opening_tokens": self.opening_tokens,
            "extra_body": redact_body(self.options.extra_body or {}),
            **({"system": self.options.system_text} if self.options.system_text else {}),
            **(
                {"embedder": _get_model_name(self.options.embedder or DEFAULT_EMBEDDER)}
                if self.embedder
                else {}
            ),
        }

    def get_environment(self) -> dict[str, list[Any]]:
        """Return the environment metadata. Each value is a list, because a resumed run may have several."""
        environment = {
            name: value for name, value in self._describe_model().items() if name in _ENVIRONMENT_KEYS
        }
        environment["dates"] = datetime.now(UTC).date().isoformat()
        return {name: value if isinstance(value, list) else [value] for name, value in environment.items()}

    def _describe_model(self) -> dict[str, Any]:
        return _describe_model(self.model)


def _describe_model(model: Model) -> dict[str, Any]:
    description = model.describe() if implements_protocol(model, DescribedModel) else None
    return description if isinstance(description, dict) else {}


def _resolve_local_options(options: RunOptions, resumed: "Manifest | None") -> dict[str, Any]:
    """Return `load_model` arguments. A resumed run keeps its defaults, which vary by machine and release."""
    if resumed is None:
        return {"dtype": options.dtype, "reasoning": options.reasoning, "template_date": TEMPLATE_DATE}
    # A run that recorded no template date used the clock.
    dates = resumed.circumstances.get("template_date") or resumed.circumstances.get("dates")
    return {
        "dtype": options.dtype or resumed.settings.get("dtype"),
        "reasoning": options.reasoning or (None if "reasoning" in resumed.settings else MODEL_DEFAULT),
        "template_date": date.fromisoformat(dates[0]) if dates else TEMPLATE_DATE,
    }


def load_model_under_test(
    model: str | Model,
    options: RunOptions,
    trials: Sequence[Trial],
    seed: int,
    resumed: "Manifest | None" = None,
) -> ModelUnderTest:
    """Load `model`, validate `options` against it and resolve their defaults.

    `resumed` is the manifest of the run that is being resumed, if any.
    """
    name, is_memory_suite = _get_model_name(model), trials[0].study == "memory"
    if options.embedder and not is_memory_suite:
        raise InvalidInput(
            Message(
                "Only ",
                Parameter("suite", "memory"),
                " uses an embedding model. Omit ",
                Parameter("embedder"),
                ".",
            )
        )
    simulated = name.startswith("simulated/")
    is_remote, is_local_model = name.startswith("openai/"), name.startswith("hf/")
    requires_scorer = options.mode == "likelihood" and not is_remote
    if requires_scorer and options.prefill is False:
        raise InvalidInput(
            Message(
                "Likelihood mode scores the answers after the prefill: omit ",
                Parameter("prefill", False),
                ".",
            )
        )
    if requires_scorer and is_reasoning_enabled(options.reasoning):
        raise InvalidInput(
            Message(
                "Likelihood mode scores the answers before any reasoning. Use ",
                Parameter("mode", "generate"),
                " with ",
                Parameter("reasoning", options.reasoning),
                ".",
            )
        )
    if options.rate and not is_remote:
        raise InvalidInput(
            Message(
                Parameter("rate"), f" limits calls to a server, and {quote_value(name)} has none. Omit it."
            )
        )
    if isinstance(model, str) and not simulated:
        model = load_model(
            name,
            base_url=options.base_url,
            api_key_env=options.api_key_env,
            temperature=options.temperature,
            max_tokens=options.max_tokens,
            extra_body=options.extra_body,
            timeout=options.timeout,
            seed=seed,
            device=options.device,
            throttle=AdaptiveThrottle(options.concurrency, options.rate),
            default_max_tokens=DEFAULT_REMOTE_MAX_TOKENS,
            **_resolve_local_options(options, resumed if is_local_model else None),
        )
    elif any(
        (
            options.base_url,
            options.extra_body,
            options.temperature,
            options.device,
            options.dtype,
            options.reasoning,
        )
    ):
        raise InvalidInput(
            f"{quote_value(name)} does not accept a base URL, extra body, temperature, device, dtype or "
            "reasoning setting. Omit them."
        )
    elif isinstance(model, str):
        from beliefkit.soba.simulated import create_simulated_model
        from beliefkit.soba.suites.memory.simulated import SimulatedExtractor

        simulator = create_simulated_model(name.removeprefix("simulated/"), trials, seed)
        model = SimulatedExtractor(simulator, trials) if is_memory_suite else simulator
    if requires_scorer and not isinstance(model, Scorer):
        raise InvalidInput(
            Message(
                f"Likelihood mode needs log-probabilities, and {quote_value(name)} returns none. Use ",
                Parameter("mode", "generate"),
                ".",
            )
        )

    is_reasoning = is_local_model and is_reasoning_enabled(_describe_model(model).get("reasoning"))
    default_prefill = requires_scorer or (is_local_model and not is_reasoning)
    prefill = default_prefill if options.prefill is None else options.prefill
    opening_tokens = max_tokens = options.max_tokens
    if is_reasoning:
        opening_tokens = max_tokens = max_tokens or DEFAULT_REMOTE_MAX_TOKENS
    elif is_local_model:
        opening_tokens = max(LOCAL_OPENING_TOKENS, max_tokens or 0)
        max_tokens = max_tokens or (LOCAL_PREFILLED_TOKENS if prefill else _LOCAL_UNPREFILLED_TOKENS)
    embedder = (options.embedder or DEFAULT_EMBEDDER) if is_memory_suite else None
    if isinstance(embedder, str):
        embedder = load_embedder(
            embedder, base_url=options.base_url, api_key_env=options.api_key_env, timeout=options.timeout
        )
    needs_log_odds = options.mode == "likelihood" or get_suite(trials[0].study).uses_log_odds
    return ModelUnderTest(
        model, name, simulated, options, prefill, opening_tokens, max_tokens, embedder, needs_log_odds
    )


def _get_model_name(model: object) -> str:
    return model if isinstance(model, str) else f"python/{type(model).__name__}"
