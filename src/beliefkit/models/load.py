"""Load a model by name. A back end's libraries are imported only when that back end is used."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Any

from beliefkit.common.errors import InvalidInput, quote_value, require_extra
from beliefkit.common.messages import Message, Parameter
from beliefkit.models.defaults import (
    DEFAULT_TIMEOUT_SECONDS,
    LOCAL_PAIR_ENCODER,
    LOCAL_PAIR_ENCODER_LAYERS,
    LOCAL_TEXT_EMBEDDER,
)
from beliefkit.models.embedding_prefixes import add_prefixes
from beliefkit.models.protocol import DescribedModel, Embedder, PairEncoder
from beliefkit.models.remote.throttle import AdaptiveThrottle


def load_model(
    name: str,
    *,
    base_url: str | None = None,
    api_key_env: str | None = None,
    temperature: float = 0.0,
    max_tokens: int | None = None,
    extra_body: Mapping[str, Any] | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    seed: int = 0,
    device: str | None = None,
    dtype: str | None = None,
    throttle: AdaptiveThrottle | None = None,
    default_max_tokens: int | None = None,
    reasoning: str | None = None,
    template_date: date | None = None,
) -> DescribedModel:
    """Load `hf/REPO_OR_PATH` or `openai/NAME` without calling a server, or raise `InvalidInput`.

    `base_url`, `api_key_env`, `extra_body`, `timeout`, `throttle` and `default_max_tokens` apply to remote
    models. `seed`, `device`, `dtype` and `template_date` apply to local models. `reasoning=None` uses a
    server's default, and disables a local model's reasoning if its chat template allows that.
    """
    if not 0 <= temperature < math.inf:
        raise InvalidInput(Message(Parameter("temperature"), f" must be 0 or more, not {temperature}."))
    if max_tokens is not None and max_tokens < 1:
        raise InvalidInput(Message(Parameter("max_tokens"), f" must be 1 or more, not {max_tokens}."))
    backend, _, model_id = name.partition("/")
    if backend == "openai" and model_id:
        if device or dtype:
            raise InvalidInput(
                Message(
                    f"{quote_value(name)} runs on a server, so omit ",
                    Parameter("device"),
                    " and ",
                    Parameter("dtype"),
                    ".",
                )
            )
        from beliefkit.models.remote.chat import RemoteModel
        from beliefkit.models.remote.endpoint import Endpoint

        endpoint = Endpoint(base_url, api_key_env, timeout, throttle)
        return RemoteModel(
            model_id, endpoint, temperature, max_tokens, extra_body or {}, default_max_tokens, reasoning
        )
    if backend == "hf" and model_id:
        if base_url or extra_body:
            raise InvalidInput(
                Message(
                    f"{quote_value(name)} runs on this machine, so it does not accept ",
                    Parameter("base_url"),
                    " or ",
                    Parameter("extra_body"),
                    ". Omit them, or specify a served model as openai/NAME.",
                )
            )
        with require_extra("local", "A local model"):
            from beliefkit.models.local.chat import LocalModel

        return LocalModel(model_id, temperature, max_tokens, seed, device, dtype, reasoning, template_date)
    raise InvalidInput(
        Message(
            f"Unknown model {quote_value(name)}. Use hf/REPO_OR_PATH (run here), openai/NAME (any "
            "OpenAI-compatible server, with ",
            Parameter("base_url"),
            ") or, in SoBA, simulated/NAME.",
        )
    )


def load_embedder(
    name: str,
    *,
    base_url: str | None = None,
    api_key_env: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
) -> Embedder:
    """Load `hf/REPO_OR_PATH`, `sentence-transformers/NAME` or `openai/NAME`, or raise `InvalidInput`.

    All vectors have unit length, so their dot product is the cosine similarity.
    """
    backend, _, model_id = name.partition("/")
    if backend == "openai" and model_id:
        from beliefkit.models.remote.embedder import RemoteEmbedder
        from beliefkit.models.remote.endpoint import Endpoint

        return add_prefixes(RemoteEmbedder(model_id, Endpoint(base_url, api_key_env, timeout)), name, {})
    if name == LOCAL_TEXT_EMBEDDER:
        with require_extra("text-models", "The local text model"):
            from beliefkit.models.encoders.onnx_embedder import OnnxEmbedder

        return OnnxEmbedder(model_id)
    if backend in ("hf", "sentence-transformers") and model_id:
        with require_extra("local", "A local embedding model"):
            from beliefkit.models.local.embedder import LocalEmbedder

        embedder = LocalEmbedder(name.removeprefix("hf/"))
        return add_prefixes(embedder, name, embedder.prompts)
    raise InvalidInput(
        f"Unknown embedding model {quote_value(name)}. Use hf/REPO_OR_PATH, such as "
        "hf/sentence-transformers/all-MiniLM-L6-v2, or openai/NAME."
    )


def load_pair_encoder() -> PairEncoder:
    """Load the entailment model of the setting `text-models local`, or raise `InvalidInput`."""
    with require_extra("text-models", "The local text model"):
        from beliefkit.models.encoders.deberta import DebertaPairEncoder

    return DebertaPairEncoder(LOCAL_PAIR_ENCODER, LOCAL_PAIR_ENCODER_LAYERS)
