"""Resumable work on many facts: running steps, learning source records and evaluating facts."""
