"""Work sessions: what wakes an employee, what a session is given, and what it leaves behind."""
