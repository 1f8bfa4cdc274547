"""Compute estimates with confidence intervals from graded trials."""
