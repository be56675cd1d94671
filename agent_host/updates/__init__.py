"""The daemon's own updates, which wait for the gaps between work sessions."""
