"""Chat and embedding back ends: local (transformers) and OpenAI-compatible."""
