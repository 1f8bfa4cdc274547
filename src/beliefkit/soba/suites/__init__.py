"""Suites, which generate trials from facts."""
