"""Which sites an employee may reach, and the record of what it did reach."""
