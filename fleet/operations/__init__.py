"""Long operations that survive a restart of the controller."""
