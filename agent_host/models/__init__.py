"""Model calls: what is admitted, what a session may still spend, and the relay itself."""
