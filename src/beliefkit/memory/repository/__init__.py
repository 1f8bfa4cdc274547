"""Data access for one namespace in one transaction: load facts, decide them and record verdicts."""
