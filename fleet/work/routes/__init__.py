"""The API of work sessions."""
