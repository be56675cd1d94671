"""Plain git for the employee: fetches with a token that it never sees, and approved pushes."""
