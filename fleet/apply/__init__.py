"""Customers, employees, sites and routines from a file."""
