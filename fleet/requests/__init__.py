"""Acts that need a yes: who may give it, and what it then allows."""
