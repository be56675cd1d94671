"""Debian packages, installed for the employee by name."""
