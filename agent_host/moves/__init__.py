"""Carries the work folder from a move's helper to its new computer."""
