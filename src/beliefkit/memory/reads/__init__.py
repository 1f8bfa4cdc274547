"""Handlers of the read-only store operations."""
