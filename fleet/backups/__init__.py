"""Encrypted copies of the controller, and making a controller from one."""
