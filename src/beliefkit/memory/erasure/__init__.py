"""Permanent erasure: plan it, delete the data, and report any remaining occurrences."""
