"""The typed messages between the controller and its machines, and their connection."""
