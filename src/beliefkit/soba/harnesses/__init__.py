"""Adapters that run SoBA in other harnesses: Kaggle Benchmarks and Inspect."""
