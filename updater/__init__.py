"""Releases: build, sign, verify, install, roll back."""
