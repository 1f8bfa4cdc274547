"""The default text models, and default settings for calls to a model server."""

LOCAL_TEXT_EMBEDDER = "onnx/Xenova/all-MiniLM-L6-v2"
"""The embedding model of the setting `text-models local`."""

LOCAL_PAIR_ENCODER, LOCAL_PAIR_ENCODER_LAYERS = "cross-encoder/nli-deberta-v3-xsmall", 11
"""That setting's entailment model, and the layer whose states the classifier of replacements reads."""

API_KEY_ENV = "OPENAI_API_KEY"

DEFAULT_TIMEOUT_SECONDS = 300.0
"""Time to wait for a server's reply. Reasoning models can take several minutes."""

DEFAULT_REMOTE_MAX_TOKENS = 4096
"""Large enough for reasoning, but still bounds a reply that loops."""

DEFAULT_MODE, DEFAULT_TEMPERATURE, DEFAULT_CONCURRENCY = "generate", 0.0, 8
"""How a benchmark run calls the model under test."""
