"""Handlers of the store operations that modify data, one module per operation."""
