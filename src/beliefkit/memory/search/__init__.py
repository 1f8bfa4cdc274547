"""Term and semantic search over current beliefs."""
