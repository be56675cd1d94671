"""Starts a product's release, watches it, and rolls it back.

The image carries its own copy, outside any release, so a broken release cannot break its own
rollback. It therefore imports nothing beyond the standard library.
"""
