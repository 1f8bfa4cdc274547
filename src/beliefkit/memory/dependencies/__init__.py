"""Beliefs that depend on other facts: constraints, premises, and the propagation of changes to both."""
