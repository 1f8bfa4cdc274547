"""Run a suite on a model, and store the run in a directory."""
