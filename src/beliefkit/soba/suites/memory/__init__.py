"""The memory suite, which compares an agent that uses a store with one that uses retrieved notes."""
