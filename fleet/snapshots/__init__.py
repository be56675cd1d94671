"""Snapshots of computers: taking them once, their quota, and their retention."""
