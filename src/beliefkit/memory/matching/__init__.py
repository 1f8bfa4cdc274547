"""Estimate the probability that two names denote the same thing, without SQL or labelled data."""
