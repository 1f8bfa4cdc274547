"""Notes that repeat, replace or contradict each other."""
