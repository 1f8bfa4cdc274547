"""Build prompt context from the beliefs relevant to a query, within a token budget."""
