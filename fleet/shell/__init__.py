"""Operators' SSH access to computers."""
