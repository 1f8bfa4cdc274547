"""Utilities shared by the store and the benchmarks: errors, limits, parsers, intervals and HTML."""
