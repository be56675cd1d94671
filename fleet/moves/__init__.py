"""Replacing an employee's computer: a move, going back to a snapshot, and quarantine."""
