"""Customers: adding, locking and deleting."""
