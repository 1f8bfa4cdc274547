"""Models hosted on an OpenAI-compatible server."""
