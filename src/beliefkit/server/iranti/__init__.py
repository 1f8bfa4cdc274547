"""Iranti-compatible routes and MCP tools. docs/iranti.md lists the differences."""
