"""The HTTP and MCP servers, and the review page."""
