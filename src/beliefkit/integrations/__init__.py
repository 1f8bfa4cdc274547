"""Agent framework adapters over `FactStore`. Each adapter requires the extra of the same name."""
