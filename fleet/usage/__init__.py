"""What employees spend, and the keys that they spend it with."""
