"""The arbiter: a model that gives a second verdict on a contested fact."""
