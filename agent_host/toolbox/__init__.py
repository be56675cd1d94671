"""The employee's tools, the daemon's own and the controller's: over MCP and as a command."""
