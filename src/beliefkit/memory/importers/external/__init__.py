"""Import files from other memory products: mem0 and the MCP reference memory server."""
