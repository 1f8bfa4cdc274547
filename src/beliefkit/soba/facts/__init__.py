"""The facts that trials are about: synthetic or user-supplied."""

from beliefkit.soba.facts.fact import Fact
from beliefkit.soba.facts.reader import read_facts

__all__ = ["Fact", "read_facts"]
