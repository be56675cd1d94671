"""Watching sites and repositories' checks, with no model."""
