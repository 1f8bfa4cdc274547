"""Models that run locally through transformers. They require the `local` extra."""
