"""Employees: hiring, their terms, pausing."""
