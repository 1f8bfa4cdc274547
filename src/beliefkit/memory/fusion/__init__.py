"""Combine conflicting tables into one, in a single call and without a persistent database."""
