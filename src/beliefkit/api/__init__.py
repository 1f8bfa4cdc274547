"""The store's interface: `FactStore`, its requests and results, and their HTTP routes. It has no SQL."""
