"""Signed releases and changes of keys, which the controller stores and carries."""
