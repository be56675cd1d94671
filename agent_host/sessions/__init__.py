"""Work sessions: one at a time, each in a unit of its own, each ending in one report."""
