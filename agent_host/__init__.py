"""The daemon on an employee's computer."""
