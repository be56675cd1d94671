"""Watchers: commands that the controller has run between sessions, with no model access."""
