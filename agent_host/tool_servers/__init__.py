"""MCP servers that the employee adds on its own computer. The controller keeps the list."""
