"""Policies: pure functions that map the evidence on one fact to a decision."""
