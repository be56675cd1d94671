"""GitHub: the App, its tokens, and which employee is linked to which repository."""
