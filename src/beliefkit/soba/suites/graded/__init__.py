"""The graded suite, which measures the extra evidence that a model needs to revise its own claim."""
