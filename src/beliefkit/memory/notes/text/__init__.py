"""Parse and compare English sentences, without SQL or a model."""
