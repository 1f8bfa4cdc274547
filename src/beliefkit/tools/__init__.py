"""The ten agent tools, implemented once over `FactStore` for the MCP server and the framework adapters."""
