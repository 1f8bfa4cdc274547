"""The real suite: real facts that changed, with credibility conveyed only by cues."""
