"""The roles suite, which separates where a claim stands in a conversation from who is credited with it."""
